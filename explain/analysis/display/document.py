"""The page of any result. Importing this imports the views."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from explain.analysis.display.choice import Choice
from explain.views.page import Page, Section
from explain.wording import counted, joined

if TYPE_CHECKING:
    from explain.analysis.result import Result


def page_of(result: "Result") -> Page:
    target, names = result.provenance.target, [model.name for model in result.models]
    summary = [joined(names), counted(result.n_rows, "row")]
    summary += [f"weighted by {weights}" for weights in [result.provenance.weights] if weights is not None]
    findings = set(result.findings())
    return Page(
        title=result.heading + f": {target}" * (target is not None),
        summary=" · ".join(filter(None, summary)),
        sections=[
            Section(
                one.heading,
                [finding for finding in one.findings() if finding in findings],
                [f for f in one.figures(Choice()) if f.panels],
                one.listings(),
            )
            for one in result.chapters()
        ],
        notes=[note.message for note in result.notes],
        recipe=_recipe(result),
    )


def _recipe(result: "Result") -> dict[str, str]:
    made = result.provenance
    roles = {
        "Target": made.target,
        "Weights": made.weights,
        "Class order": made.class_order and _json(made.class_order),
    }
    recipe = {"Analysis": _json(made.options)} | {name: role for name, role in roles.items() if role}
    recipe["Dataset"] = f"hash {made.dataset_hash}"
    for entry, model in zip(result.models, made.models, strict=False):
        recipe[f"Model {entry.name}"] = f"{model.estimator}; hash {model.hash}; {_versions(model.versions)}".strip("; ")
    return recipe | {"Software": _versions(made.versions)}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _versions(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())
