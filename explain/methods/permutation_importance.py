"""How much worse each model predicts when a feature's values are shuffled among the rows."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from explain.analysis.losses import LOSSES, LossName, clip_message, resolve_loss
from explain.analysis.method import Brief, FeatureMethod, together
from explain.analysis.outputs import Outputs
from explain.analysis.parts import Part, Stages, divide
from explain.analysis.result import Entry, Result
from explain.analysis.sampling import Sample, draw_donors
from explain.analysis.shuffles import Receivers, Rises, margins_of_error, shuffled_rises
from explain.analysis.study import Study
from explain.errors import InvalidRequest, LimitExceeded
from explain.values import Ints, Note, Value

MAX_DONORS = 50_000_000
# What one part holds at a time: its rows, times the repeats, times its features.
MAX_PART_CELLS = 1 << 22


class Importance(Value):
    feature: str
    """A column, or the name of a group."""
    permuted_loss: float
    difference: float
    """`permuted_loss` less `baseline_loss`."""
    ratio: float | None
    """`permuted_loss` over `baseline_loss`; null if that is 0."""
    interval: tuple[float, float]
    """A 95% interval for this model's `difference` in the population that the rows come from."""
    repeats: list[float]
    """The loss after each shuffle."""


class ModelImportances(Entry):
    loss: LossName
    baseline_loss: float
    n_repeats: int
    importances: list[Importance]
    """Largest first."""


class PermutationImportanceResult(Result):
    method: Literal["permutation_importance"] = "permutation_importance"
    models: list[ModelImportances]

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "model": model.name,
                "feature": row.feature,
                "loss": model.loss,
                "baseline_loss": model.baseline_loss,
                **row.model_dump(include={"permuted_loss", "difference", "ratio"}),
                "lower": row.interval[0],
                "upper": row.interval[1],
            }
            for model in self.models
            for row in model.importances
        ]


class PermutationImportance(FeatureMethod[PermutationImportanceResult]):
    """Rank features by how much the error grows when each is shuffled. Use rows that the model was not trained on."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "permutation_importance", "loss": "mae"}]})

    method: Literal["permutation_importance"] = "permutation_importance"
    loss: LossName | None = None
    """By default `rmse` for a regressor, `brier` for a classifier, and `one_minus_auc` for decision scores."""
    n_repeats: Annotated[int, Field(ge=1, le=10_000)] = 10
    """How many shuffles."""
    groups: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
    """Named sets of features to shuffle together. Their members are not listed alone unless `features` names them."""

    needs_target = True

    def check(self, study: Study) -> None:
        super().check(study)
        for name, members in self.groups.items():
            study.require_features(members, "analysis.groups")
            if name in self._singles(study.features):
                message = f"The group {name!r} has the name of a feature that is listed too. Rename the group."
                raise InvalidRequest(message, "analysis.groups")
        for name, model in zip(study.names, study.models, strict=True):
            resolve_loss(self.loss, Outputs(model.scale, model.classes, study.roles.class_order), name)
        if (n_donors := self.n_repeats * min(study.table.n_rows, self.n_rows or study.table.n_rows)) > MAX_DONORS:
            message = f"Rows times n_repeats is {n_donors:,}, and the limit is {MAX_DONORS:,}. Reduce either."
            raise LimitExceeded(message, "analysis.n_repeats")
        n_listed = len(self._singles(study.features)) + len(self.groups)
        self.check_size(study, self.n_repeats * n_listed, "n_rows, n_repeats or features")

    def _singles(self, features: list[str]) -> list[str]:
        grouped = {member for members in self.groups.values() for member in members}
        return self.features or [feature for feature in features if feature not in grouped]

    def _listed(self, brief: Brief) -> dict[str, list[str]]:
        return {**{feature: [feature] for feature in brief.takes(self._singles(brief.features))}, **self.groups}

    def _loss(self, brief: Brief) -> LossName:
        return resolve_loss(self.loss, brief.outputs, brief.name)

    def stages(self, study: Study) -> Stages[PermutationImportanceResult]:
        briefs = yield from self.briefs(study)
        sample = briefs[0].sample
        donors = draw_donors(sample.weights, self.n_repeats, self.seed)
        answers = yield from together([self._parts(brief, sample, donors) for brief in briefs])

        models: list[ModelImportances] = []
        notes: list[Note] = []
        for brief, blocks in zip(briefs, answers, strict=True):
            by_features = [reduce(add, blocks[start:][:n]) for start, n in self._runs(brief, sample, len(blocks))]
            models.append(self._table(brief, sample, by_features))
            if any(row.ratio is None for row in models[-1].importances):
                notes.append(brief.note("zero-baseline", "The baseline loss is 0, so there are no ratios."))
            if n_clipped := sum(rises.n_clipped for rises in by_features):
                notes.append(brief.note("log-loss-clipped", clip_message(n_clipped)))
        resolved = {"loss": models[0].loss} if len({model.loss for model in models}) == 1 else {}
        return PermutationImportanceResult(**self.header(study, sample, briefs, notes, resolved), models=models)

    def _row_blocks(self, brief: Brief, sample: Sample) -> list[slice]:
        if LOSSES[self._loss(brief)].needs_all_rows:
            return [slice(0, len(sample))]
        return divide(len(sample), (brief.cost + 15) * self.n_repeats * len(self._listed(brief)))

    def _runs(self, brief: Brief, sample: Sample, n_parts: int) -> list[tuple[int, int]]:
        n_blocks = len(self._row_blocks(brief, sample))
        return [(start, n_blocks) for start in range(0, n_parts, n_blocks)]

    def _parts(self, brief: Brief, sample: Sample, donors: Ints) -> list[Part]:
        """By blocks of rows, which costs an engine nothing extra; by features only where that is not enough."""
        groups, loss, blocks = list(self._listed(brief).values()), self._loss(brief), self._row_blocks(brief, sample)
        cells = len(sample) // len(blocks) * self.n_repeats * len(brief.outputs.names)
        width = max(1, MAX_PART_CELLS // max(cells, 1))
        if LOSSES[loss].needs_all_rows:
            width = min(width, max(1, -(-len(groups) // 4)))
        shared = replace(sample, weights=sample.shares)
        receivers = [Receivers(shared[b], b.start, len(sample), donors[b], sample.rows[donors[b]]) for b in blocks]
        return [
            Part(brief.index, partial(shuffled_rises, groups[start : start + width], loss, block))
            for start in range(0, max(1, len(groups)), width)
            for block in receivers
        ]

    def _table(self, brief: Brief, sample: Sample, by_features: list[Rises]) -> ModelImportances:
        loss, mean = self._loss(brief), max(by_features[0].baseline, 0.0)
        power, names, rows = LOSSES[loss].power, iter(self._listed(brief)), []
        baseline = mean**power
        largest = max((mean + rises.repeats.max(initial=0)) ** power for rises in by_features)
        has_ratios = baseline > 1e-12 * largest  # a perfect fit leaves only rounding
        for rises in by_features if self._listed(brief) else ():
            for repeats, margin in zip(rises.repeats, margins_of_error(rises, sample.shares, power), strict=True):
                permuted = max(mean + repeats.mean(), 0.0) ** power
                difference = permuted - baseline
                rows.append(
                    Importance(
                        feature=next(names),
                        permuted_loss=permuted,
                        difference=difference,
                        ratio=permuted / baseline if has_ratios else None,
                        interval=(difference - margin, difference + margin),
                        repeats=(np.maximum(mean + repeats, 0) ** power).tolist(),
                    )
                )
        rows.sort(key=lambda row: -row.difference)
        return ModelImportances(
            **brief.entry, loss=loss, baseline_loss=baseline, n_repeats=self.n_repeats, importances=rows
        )
