"""The HTML page of any result."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from explain.core.provenance import Provenance
from explain.core.where import where_text
from explain.plotting.page import Page, Section
from explain.plotting.selection import ChartSelection
from explain.plotting.view import View
from explain.values import Note
from explain.wording import capitalized, counted, joined


def page_of(
    view: View[Any], model_names: Sequence[str], n_rows: int, notes: Sequence[Note], provenance: Provenance
) -> Page:
    """Gather what the page shows from a result's view and its common fields."""
    labels = view.labels()
    subtitle = [joined(model_names)] if model_names else []
    subtitle.append(counted(n_rows, "row"))
    if provenance.weights is not None:
        subtitle.append(f"weighted by {labels.get(provenance.weights, provenance.weights)}")
    if provenance.where is not None:
        subtitle.append(f"where {where_text(provenance.where, labels)}")
    target = provenance.target
    usual_title = view.heading if target is None else f"{view.heading}: {labels.get(target, target)}"
    return Page(
        title=view.title() or usual_title,
        subtitle=" · ".join(subtitle),
        summary=view.summary(),
        sections=_sections(view),
        notes=[note.message for note in notes],
        provenance=_provenance_lines(provenance, model_names),
    )


def _sections(whole: View[Any]) -> list[Section]:
    """A report leaves out some of its sections' findings, and may have a section of one kind for each model."""
    kept_findings = set(whole.findings())
    n_with_heading = Counter(view.heading for view in whole.sections())
    sections = []
    for view in whole.sections():
        title = view.heading
        if n_with_heading[title] > 1:
            title += f": {joined(model.name for model in view.result.models)}"
        findings = [finding for finding in view.findings() if finding in kept_findings]
        figures = [figure for figure in view.figures(ChartSelection()) if figure.panels]
        sections.append(Section(title, findings, figures, view.page_tables()))
    return sections


def _provenance_lines(provenance: Provenance, model_names: Sequence[str]) -> dict[str, str]:
    """What is needed to repeat the analysis, by label."""
    lines = {"Analysis": _json(provenance.options)}
    for role, value in provenance.given.items():
        label = capitalized(role.replace("_", " "))
        lines[label] = value if isinstance(value, str) else _json(value)
    lines["Dataset"] = f"hash {provenance.dataset_hash}"
    if provenance.reference_hash:
        lines["Reference table"] = f"hash {provenance.reference_hash}"
    for name, model in zip(model_names, provenance.models, strict=False):
        facts = [model.estimator, f"hash {model.hash}", _versions(model.versions)]
        lines[f"Model {name}"] = "; ".join(filter(None, facts))
    lines["Software"] = _versions(provenance.versions)
    return lines


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _versions(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())
