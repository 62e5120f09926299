"""The HTML page of any result."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from explain.core.provenance import Provenance
from explain.plotting.page import Page, Section
from explain.plotting.selection import ChartSelection
from explain.plotting.view import View
from explain.values import Note
from explain.wording import capitalized, counted, joined


def page_of(
    view: View[Any], model_names: Sequence[str], n_rows: int, notes: Sequence[Note], provenance: Provenance
) -> Page:
    """Gather what the page shows from a result's view and its common fields."""
    summary = [joined(model_names)] if model_names else []
    summary.append(counted(n_rows, "row"))
    if provenance.weights is not None:
        summary.append(f"weighted by {provenance.weights}")
    findings = set(view.findings())
    return Page(
        title=view.heading if provenance.target is None else f"{view.heading}: {provenance.target}",
        summary=" · ".join(summary),
        sections=[_section(section, findings) for section in view.sections()],
        notes=[note.message for note in notes],
        provenance=_provenance_lines(provenance, model_names),
    )


def _section(view: View[Any], kept_findings: set[str]) -> Section:
    """A report leaves out some of its sections' findings, so only those in `kept_findings` are shown."""
    findings = [finding for finding in view.findings() if finding in kept_findings]
    figures = [figure for figure in view.figures(ChartSelection()) if figure.panels]
    return Section(view.heading, findings, figures, view.page_tables())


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
