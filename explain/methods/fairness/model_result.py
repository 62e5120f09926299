"""Putting one model's metrics and gaps together as its result."""

from collections.abc import Iterator

import numpy as np

from explain.core.plan import ModelPlan
from explain.core.scales import scale_name
from explain.methods.fairness.disparities import differences_from, ratios_to
from explain.methods.fairness.group_metrics import GroupMetrics
from explain.methods.fairness.groupings import Grouping
from explain.methods.fairness.result import OFFSET_TERM, OTHER_FEATURES, FairnessGroup, ModelFairness
from explain.methods.shap.gap_plan import MAX_PLAYERS
from explain.methods.shap.gaps import Gap
from explain.models.info import ModelInfo
from explain.stats.intervals import Estimates
from explain.values import Note


class Contributions:
    """Lists the same features for every group: all of them, or of very many those that carry most."""

    def __init__(self, features: list[str], groupings: list[Grouping], gaps: list[list[Gap]], has_offset: bool) -> None:
        self._features = features
        self._has_offset = has_offset
        self._gaps = [gap for of_grouping in gaps for gap in of_grouping]
        sizes = [size for grouping in groupings for size in np.delete(grouping.n_rows, grouping.largest)]
        # A small group's contributions are large by chance, so they count for less.
        strengths = np.zeros(len(features))
        for gap, size in zip(self._gaps, sizes, strict=True):
            strengths = np.maximum(strengths, np.abs(gap.contributions) * np.sqrt(size))
        self._listed = np.sort(np.argsort(-strengths, kind="stable")[:MAX_PLAYERS])
        self._has_rest = len(features) > MAX_PLAYERS or any(gap.rest for gap in self._gaps)

    @property
    def are_exact(self) -> bool:
        return all(gap.standard_errors is None for gap in self._gaps)

    @property
    def no_gap(self) -> Gap:
        """The largest group's, to itself."""
        return Gap(0.0, 0.0, np.zeros(len(self._features)), None, 0.0, 0.0)

    def total(self, gap: Gap) -> float:
        """What `values` add up to. A gap between rates leaves out what the exposures add."""
        return gap.total if self._has_offset else gap.total - gap.offset

    def values(self, gap: Gap) -> dict[str, float]:
        values = {self._features[position]: float(gap.contributions[position]) for position in self._listed}
        if self._has_rest:
            values[OTHER_FEATURES] = gap.rest + float(np.delete(gap.contributions, self._listed).sum())
        if self._has_offset:
            values[OFFSET_TERM] = gap.offset
        return values

    def standard_errors(self, gap: Gap) -> dict[str, float] | None:
        if gap.standard_errors is None:
            return None
        return {self._features[position]: float(gap.standard_errors[position]) for position in self._listed}

    def notes(self) -> list[Note]:
        notes = []
        if not self.are_exact:
            message = (
                "The features' contributions are estimated from random pairs of rows, and have standard errors. They "
                "still add up to each gap, which is over all the rows. Raise n_pairs for more precise ones."
            )
            notes.append(Note(code="contributions-sampled", message=message))
        if len(self._features) > MAX_PLAYERS:
            message = (
                f"Contributions are listed for the {MAX_PLAYERS} of {len(self._features):,} features that carry most. "
                f"The rest count together, as {OTHER_FEATURES}."
            )
            if any(gap.n_left_out for gap in self._gaps):
                message += (
                    f" So does a listed one, which then shows 0, where it is not among the {MAX_PLAYERS} strongest."
                )
            notes.append(Note(code="contributions-merged", message=message))
        return notes


def model_result(
    plan: ModelPlan[None],
    model: ModelInfo,
    groupings: list[Grouping],
    measured: GroupMetrics,
    gaps: list[list[Gap]],
    contributions: Contributions,
    on_link: bool,
) -> ModelFairness:
    # Errors and decision scores lie on both sides of 0, so their ratios would mean nothing.
    signed = {"mean_error", "mean_prediction"} if plan.outputs.scale == "score" else {"mean_error"}
    groups: list[FairnessGroup] = []
    for grouping, metrics, own_gaps in zip(groupings, measured.by_grouping, gaps, strict=True):
        groups += _groups(grouping, metrics, signed, own_gaps, contributions)
    return ModelFairness(
        name=plan.name,
        engine=plan.engine,
        scale=scale_name(model, on_link),
        prediction_scale=plan.outputs.scale,
        output=plan.outputs.names[plan.outputs.positive or 0],
        n_outputs=len(model.outputs),
        prediction_spread=measured.prediction_spread,
        is_per_exposure=measured.is_per_exposure,
        target_kind=measured.target_kind,
        unused_columns=[column for column in groupings[-1].columns if column not in plan.features],
        exact=contributions.are_exact,
        groups=groups,
    )


def _groups(
    grouping: Grouping, metrics: dict[str, Estimates], signed: set[str], gaps: list[Gap], contributions: Contributions
) -> Iterator[FairnessGroup]:
    largest = grouping.largest
    ratios = {name: ratios_to(found, largest) for name, found in metrics.items() if name not in signed}
    differences = {name: differences_from(found, largest) for name, found in metrics.items()}
    for group, gap in enumerate([*gaps[:largest], contributions.no_gap, *gaps[largest:]]):
        yield FairnessGroup(
            label=grouping.label(group),
            levels=dict(zip(grouping.columns, grouping.levels[group], strict=True)),
            n_rows=int(grouping.n_rows[group]),
            weight=float(grouping.weights[group]),
            n_effective_rows=float(grouping.n_effective_rows[group]),
            is_largest=group == largest,
            is_small=bool(grouping.is_small[group]),
            metrics={name: found.value(group) for name, found in metrics.items()},
            intervals={name: found.interval(group) for name, found in metrics.items()},
            ratios={name: found.value(group) for name, found in ratios.items()},
            ratio_intervals={name: found.interval(group) for name, found in ratios.items()},
            differences={name: found.value(group) for name, found in differences.items()},
            difference_intervals={name: found.interval(group) for name, found in differences.items()},
            gap=contributions.total(gap),
            contributions=contributions.values(gap),
            standard_errors=contributions.standard_errors(gap),
        )
