"""A report's notes, gathered from its sections."""

from collections import defaultdict
from collections.abc import Sequence

from explain.core.study import Study
from explain.methods.report.result import SectionResult
from explain.methods.report.sections import Failure
from explain.plotting.view import heading_of
from explain.values import Note
from explain.wording import joined


def failure_notes(failures: Sequence[Failure]) -> list[Note]:
    return [
        Note(code="section-failed", message=f"{failure.heading} could not be computed. {failure.error}")
        for failure in failures
    ]


def section_notes(sections: Sequence[SectionResult], study: Study, n_rows: int) -> list[Note]:
    """The sections' own notes, with one on correlated features and one on sampling in place of many."""
    found = [note for section in sections for note in section.notes]
    notes = [note for note in found if note.code not in ("sampled", "tied-features")]
    # Each section names the correlations among its own features, and the first looks at the most.
    notes += [note for note in found if note.code == "tied-features"][:1]
    if study.roles.target is None:
        message = (
            "Without a target, performance, calibration, weak spots and importance are left out. "
            "Features are ranked by their effects."
        )
        notes.append(Note(code="no-target", message=message))
    return notes + _sampling_notes(sections, n_rows)


def _sampling_notes(sections: Sequence[SectionResult], n_rows: int) -> list[Note]:
    """One note, if some sections drew fewer than the report's `n_rows`."""
    headings_by_size = defaultdict(list)
    for section in sections:
        if section.n_rows < n_rows and any(note.code == "sampled" for note in section.notes):
            headings_by_size[section.n_rows].append(f"“{heading_of(type(section))}”")
    sentences = [
        f"For {joined(dict.fromkeys(headings))}, a random sample of {size:,} rows was used."
        for size, headings in headings_by_size.items()
    ]
    return [Note(code="sampled", message=" ".join(sentences))] if sentences else []
