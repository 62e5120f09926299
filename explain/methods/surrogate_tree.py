"""A small tree that imitates each model's predictions."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from explain.analysis.method import Brief, FeatureMethod, together
from explain.analysis.metrics import r_squared
from explain.analysis.outputs import TIE, Outputs
from explain.analysis.parts import Part, Stages, divide
from explain.analysis.readings import read_tree
from explain.analysis.result import Entry, Result
from explain.analysis.sampling import Sample, generator
from explain.analysis.study import Study
from explain.analysis.workspace import Workspace
from explain.errors import InvalidRequest
from explain.values import Bools, Floats, Ints, Note, Value
from explain.whitebox.features import Design, Feature
from explain.whitebox.rules import Node, Rule, Share, shares
from explain.whitebox.tree import Growth, fit_tree

LEAST_CURVE_DEPTH = 8
TRUSTED_R2 = 0.6


class Fidelity(Value):
    """How closely a surrogate follows the model. This says nothing of how well either predicts the target."""

    r2_train: float | None
    """The share of the variance of the model's predictions that it reproduces, on the rows that it was fitted on."""
    r2_holdout: float | None
    """The same on the held-out rows."""
    agreement: float | None
    """The share of held-out rows, or else of all, to which both give the same class. Null without classes."""


class DepthFidelity(Fidelity):
    depth: int
    n_leaves: int


class ModelSurrogateTree(Entry):
    fidelity: Fidelity
    tree: Node
    rules: list[Rule]
    """One for each leaf, from left to right."""
    importances: list[Share]
    """Each feature's share of the variance that the tree reproduces, largest first."""
    depth_curve: list[DepthFidelity]
    """What a shallower or deeper tree would reach."""


class SurrogateTreeResult(Result):
    method: Literal["surrogate_tree"] = "surrogate_tree"
    models: list[ModelSurrogateTree]

    def records(self) -> list[dict[str, Any]]:
        return [
            {"model": model.name, "rule": rule.text, "output": output, "value": value, "n_rows": rule.n_rows}
            | model.fidelity.model_dump()
            for model in self.models
            for rule in model.rules
            for output, value in rule.value.items()
        ]


class SurrogateTree(FeatureMethod[SurrogateTreeResult]):
    """Imitate each model with a small tree, given as rules in words, and say how faithful it is."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "surrogate_tree", "max_depth": 3}]})

    method: Literal["surrogate_tree"] = "surrogate_tree"
    max_depth: Annotated[int, Field(ge=1, le=12)] = 3
    """The most splits on the way to a leaf."""
    min_leaf: Annotated[int, Field(ge=1, le=10**9)] = 7
    """The fewest rows in a leaf."""
    holdout: Annotated[float, Field(ge=0, le=0.9)] = 0.25
    """The share of rows that is kept back to measure fidelity."""

    def check(self, study: Study) -> None:
        super().check(study)
        for index, name in enumerate(study.names):
            if self.features and not set(self.features) & set(study.features_of(index)):
                raise InvalidRequest(f"{name!r} takes none of these features. Add one of its own.", "analysis.features")

    def stages(self, study: Study) -> Stages[SurrogateTreeResult]:
        briefs = yield from self.briefs(study)
        sample = briefs[0].sample
        blocks = yield from together(
            [
                [Part(b.index, partial(_predict, sample.rows[rows])) for rows in divide(len(sample), 10 * b.cost, 2048)]
                for b in briefs
            ]
        )
        imitations = yield [
            Part(b.index, partial(self._imitate, b.takes(self.features or b.features), sample, blocks[b.index]))
            for b in briefs
        ]
        models = [ModelSurrogateTree(**b.entry, **fields) for b, fields in zip(briefs, imitations, strict=True)]
        notes = [note for b in briefs if (note := self._caution(b, models[b.index]))]
        return SurrogateTreeResult(**self.header(study, sample, briefs, notes), models=models)

    def _imitate(self, names: list[str], sample: Sample, blocks: list[Floats], workspace: Workspace) -> dict[str, Any]:
        binding, outputs, predictions = workspace.binding, workspace.outputs, np.concatenate(blocks)
        columns = {name: binding.column(name).take(sample.rows) for name in names}
        design = Design.of((Feature.of(name, column, binding.kind(name)), column) for name, column in columns.items())
        is_held = generator(self.seed, "holdout").permutation(len(sample)) < int(self.holdout * len(sample))

        growth = Growth(max(self.max_depth + 2, LEAST_CURVE_DEPTH), min_split=2, min_leaf=self.min_leaf, cp=0)
        deepest = fit_tree(design, predictions, sample.weights * ~is_held, growth)
        trees = {depth: deepest.cut(depth) for depth in range(1, growth.max_depth + 1)}
        fidelities = {
            depth: fidelity(tree.predict(design.values), predictions, sample.weights, is_held, outputs)
            for depth, tree in trees.items()
        }
        reading = read_tree(trees[self.max_depth], design.features, outputs)
        return {
            "fidelity": fidelities[self.max_depth],
            "tree": reading.root(),
            "rules": reading.rules(),
            "importances": shares(names, reading.tree.gains(len(names))),
            "depth_curve": [
                DepthFidelity(depth=depth, n_leaves=tree.n_leaves, **fidelities[depth].model_dump())
                for depth, tree in trees.items()
            ],
        }

    def _caution(self, brief: Brief, model: ModelSurrogateTree) -> Note | None:
        if (r2 := _judged(model.fidelity)) is None:
            return brief.note("undefined-fidelity", "The predictions are the same in all rows, so there is no R².")
        if r2 < TRUSTED_R2:
            enough = next((at.depth for at in model.depth_curve if (_judged(at) or 0) >= TRUSTED_R2), None)
            advice = f"At max_depth {enough} it reaches {TRUSTED_R2:.0%}." if enough else "Use partial dependence."
            message = f"The tree reproduces only {max(r2, 0):.0%} of the variance of the predictions."
            return brief.note("poor-surrogate", f"{message} Do not read its rules as the model's. {advice}")
        if self.holdout and model.fidelity.r2_holdout is None:
            return brief.note("undefined-fidelity", "The held-out rows are too few or too alike to give an R².")
        return None


def _judged(fidelity: Fidelity) -> float | None:
    return fidelity.r2_train if fidelity.r2_holdout is None else fidelity.r2_holdout


def _predict(rows: Ints, workspace: Workspace) -> Floats:
    return workspace.bound.predict(workspace.bound.rows(rows))


def fidelity(imitated: Floats, predictions: Floats, weights: Floats, is_held: Bools, outputs: Outputs) -> Fidelity:
    def r2(rows: Bools) -> float | None:
        varies = rows.any() and np.ptp(predictions[rows], axis=0).max() > TIE / 100 * np.abs(predictions).max()
        return r_squared(imitated[rows], predictions[rows], weights[rows]) if varies else None

    agreement = None
    if outputs.classes or outputs.class_order:
        choose, rows = outputs.choices if outputs.classes else outputs.nearest_ranks, is_held | (not is_held.any())
        agreement = float(np.average(choose(imitated[rows]) == choose(predictions[rows]), weights=weights[rows]))
    return Fidelity(r2_train=r2(~is_held), r2_holdout=r2(is_held), agreement=agreement)
