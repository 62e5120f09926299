"""The options of `PartialDependence`, and its stages."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field

from explain.core.by_case import by_case, by_output_and_case
from explain.core.case_data import case_ids, naming_bad_record, new_level_notes, read_cases
from explain.core.cases import MAX_CASES, Cases, Ids, Records, Rows, check_cases, check_records
from explain.core.correlation import correlation_notes
from explain.core.dimensions import Dimensions
from explain.core.grid_method import FeatureAxis, GridMethod
from explain.core.grids import MAX_GRID_SIZE, shared_grids
from explain.core.plan import ModelPlan, common_notes
from explain.core.references import ColumnName
from explain.core.sampling import Sample, generator
from explain.core.screening import USUAL_LIMIT, choose_features, taken_features
from explain.core.stages import Stages, run_concurrently
from explain.core.study import Study
from explain.core.subgroups import Subgroups, make_subgroups
from explain.core.workspace import Workspace
from explain.errors import LimitExceeded
from explain.methods.partial_dependence.curves import CurveSummary, GroupedSample
from explain.methods.partial_dependence.disagreement import disagreement_notes
from explain.methods.partial_dependence.parts import model_curves
from explain.methods.partial_dependence.result import Effect, GroupAverage, ModelEffects, PartialDependenceResult
from explain.values import Cell, Floats, Ints, Note

# The most numbers in one result's ICE curves, over all its features, models and outputs.
# They take 400 MB in the worker that merges them, 1 GB as JSON, and 1.6 GB as the lists that Python users get.
MAX_ICE_POINTS = 50_000_000

USUAL_N_ICE = 50
MIN_AUTO_N_ICE = 5
# `auto` takes fewer ICE curves if the result would hold more numbers than this, which is about 25 MB of JSON.
MAX_AUTO_POINTS = 1_200_000
# Besides its ICE curves, a feature has an average and the two ends of its interval.
N_SUMMARY_CURVES = 3


@dataclass(frozen=True)
class _Details:
    axes: dict[str, FeatureAxis]
    """Of the requested features that the model takes."""
    groups: Subgroups
    """The same for every model. So are the next two."""
    ice: Cases
    ice_ids: list[Cell] | None
    record_notes: list[Note]


class PartialDependence(GridMethod[PartialDependenceResult]):
    """Show how predictions change with each feature: on average (PDP), and for single cases (ICE).

    A case's ICE curve is its prediction as one feature moves along a grid and the others stay as they are. Partial
    dependence is the mean of all rows' curves. Where features are correlated, accumulated local effects are safer.

    References
    ----------
    Friedman (2001). Greedy function approximation: a gradient boosting machine. The Annals of Statistics, 29(5).

    Goldstein, Kapelner, Bleich and Pitkin (2015). Peeking inside the black box: visualizing statistical learning with
    plots of individual conditional expectation. Journal of Computational and Graphical Statistics, 24(1).

    Examples
    --------
    >>> from explain import Explainer, PartialDependence, demo
    >>> request = PartialDependence(features=["area"], grid={"area": [40, 60, 80]}, n_ice=5)
    >>> result = Explainer(demo.models()["linear"], demo.flats()).run(request)
    >>> area = result.models[0].effects[0]
    >>> [round(rent, -1) for rent in area.average["prediction"]]
    [640.0, 900.0, 1160.0]
    >>> len(area.ice["prediction"])
    5
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "partial_dependence", "n_ice": 10}]})

    method: Literal["partial_dependence"] = "partial_dependence"
    grid_size: Annotated[int, Field(ge=2, le=MAX_GRID_SIZE)] = 50
    """The most points on a numeric feature's grid."""
    n_ice: Annotated[int, Field(ge=0, le=MAX_CASES)] | Literal["auto"] = "auto"
    """How many rows, drawn at random, get an ICE curve. `auto` is 50, or fewer with very many features or classes."""
    ice_rows: Rows | None = None
    """The positions of the rows that get an ICE curve, counted from 0, in place of random ones."""
    ids: Ids | None = None
    """The ids of the rows that get an ICE curve, in place of random ones. They are values of `id_column`."""
    records: Records | None = None
    """New cases that get an ICE curve in place of rows, each with a value for every feature."""
    centered: bool = False
    """Whether every curve is shifted to start at 0."""
    by: ColumnName | None = None
    """A column of the dataset that divides the rows into groups, each of which gets its own average curve."""

    prepared_from = ()

    def check(self, study: Study) -> None:
        super().check(study)
        if self.by is not None:
            study.require_columns([self.by], "analysis.by")
        check_cases(study, self.ice_rows, self.ids, self.records, "ice_rows")
        check_records(study, self.records)
        n_points = self._total_points(study)
        self.check_size(study, n_points, "n_rows, grid_size or features")

        chosen = self.records or self.ids or self.ice_rows
        n_cases = len(chosen) if chosen else min(self.resolve_n_ice(study), study.dataset.n_rows)
        size = n_cases * n_points * sum(len(model.outputs) for model in study.models)
        if size > MAX_ICE_POINTS:
            message = f"The ICE curves would hold {size:,} numbers, and the limit is {MAX_ICE_POINTS:,}."
            raise LimitExceeded(f"{message} Reduce n_ice, grid_size or features.", "analysis.n_ice")

    def resolve_n_ice(self, study: Study) -> int:
        """Decide what `auto` means for this study."""
        if self.n_ice != "auto":
            return self.n_ice
        n_per_curve = self._total_points(study) * sum(len(model.outputs) for model in study.models)
        n_fitting = MAX_AUTO_POINTS // n_per_curve - N_SUMMARY_CURVES
        return max(MIN_AUTO_N_ICE, min(n_fitting, USUAL_N_ICE))

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_rows = dimensions.rows_up_to(self.n_rows)
        features = USUAL_LIMIT.expected(dimensions, self.features)
        # One point may be the row's own value, which costs nothing.
        per_row = 1 + sum(self._n_grid_points(feature, dimensions) - 1 for feature in features)
        n_own_cases = len(self.records or self.ids or self.ice_rows or [])
        return (n_rows + n_own_cases) * per_row + USUAL_LIMIT.n_screening_predictions(dimensions, self.features, n_rows)

    def stages(self, study: Study) -> Stages[PartialDependenceResult]:
        features, left_out_notes = yield from choose_features(self, study, required=self.grid)
        n_ice = self.resolve_n_ice(study)
        plans = yield from self.plan_models(study, partial(self._prepare, features, n_ice))
        sample = plans[0].sample
        groups = plans[0].details.groups
        axes = shared_grids(plan.details.axes for plan in plans)
        rows = GroupedSample(sample, groups.group_of_row, len(groups.labels))
        order = self._random_order(sample)

        runs = {}
        for plan in plans:
            grids = {feature: axes[feature].grid for feature in plan.details.axes}
            runs[plan.index] = model_curves(plan, grids, rows, order, plan.details.ice, self.centered)
        curves = yield from run_concurrently(runs)

        notes = common_notes(sample, plans) + left_out_notes + self._fewer_curves_notes(n_ice, len(sample))
        notes += self._rare_levels_notes(axes)
        notes += correlation_notes(plans, ([feature] for feature in axes))
        for plan in plans:
            disagreeing = [feature for feature, summary in curves[plan.index].items() if summary.disagree]
            notes += disagreement_notes(plan, disagreeing)
            notes += plan.named(plan.details.record_notes)
        return PartialDependenceResult(
            n_rows=len(sample),
            notes=notes,
            provenance=self.provenance(study, n_ice=n_ice),
            models=[self._model_result(plan, axes, curves[plan.index]) for plan in plans],
        )

    def _total_points(self, study: Study) -> int:
        """About the most points of all grids together. If features are yet to be chosen, the longest grids count."""
        max_points = self._max_points(study)
        longest_first = sorted((max_points[feature] for feature in self.features or study.features), reverse=True)
        return sum(longest_first[: USUAL_LIMIT.count(study, self.features)])

    def _fewer_curves_notes(self, n_ice: int, n_rows: int) -> list[Note]:
        has_own_cases = self.ice_rows is not None or self.ids or self.records
        if self.n_ice != "auto" or has_own_cases or n_ice >= min(USUAL_N_ICE, n_rows):
            return []
        message = f"To keep the result small, {n_ice} rows have ICE curves, not {USUAL_N_ICE}. Set n_ice for more."
        return [Note(code="fewer-curves", message=message)]

    def _prepare(self, features: list[str] | None, n_ice: int, workspace: Workspace, sample: Sample) -> _Details:
        axes = self._make_axes(taken_features(workspace, features), sample, workspace)
        ice = self._choose_ice_cases(n_ice, workspace, sample)
        new_levels = naming_bad_record(partial(read_cases, workspace), ice).new_levels if self.records else []
        groups = make_subgroups(workspace.dataset, self.by, sample)
        return _Details(axes, groups, ice, case_ids(workspace, ice), new_level_notes(new_levels))

    def _random_order(self, sample: Sample) -> Ints:
        return generator(self.seed, "curves").permutation(len(sample))

    def _choose_ice_cases(self, n_ice: int, workspace: Workspace, sample: Sample) -> Cases:
        if self.records:
            return Cases.of_records(self.records)
        if self.ids:
            return Cases(workspace.row_ids.rows_of(self.ids))
        if self.ice_rows is not None:
            return Cases(workspace.named_rows(self.ice_rows, "ice_rows"))
        # The whole curves of the first shuffled rows are computed in any case.
        return Cases(np.sort(sample.rows[self._random_order(sample)[:n_ice]]))

    def _model_result(
        self, plan: ModelPlan[_Details], axes: dict[str, FeatureAxis], curves: dict[str, CurveSummary]
    ) -> ModelEffects:
        first = next(iter(curves.values()), None)
        return ModelEffects(
            name=plan.name,
            engine=plan.engine,
            scale=plan.outputs.scale,
            ice_rows=plan.details.ice.rows.tolist(),
            ice_ids=plan.details.ice_ids,
            predictions=plan.outputs.by_name(first.ice_predictions) if first else {},
            effects=[self._effect(plan, feature, axes[feature], summary) for feature, summary in curves.items()],
        )

    def _effect(self, plan: ModelPlan[_Details], feature: str, axis: FeatureAxis, curves: CurveSummary) -> Effect:
        by_name = plan.outputs.by_name
        group_weights = np.bincount(plan.details.groups.group_of_row, plan.sample.weights).astype(np.float64)
        average = curves.sums.sum(axis=0) / group_weights.sum()
        half_width = curves.half_width(len(plan.sample))
        return Effect(
            feature=feature,
            type=axis.type,
            grid=axis.grid,
            average=by_name(average),
            interval=by_name(np.stack([average - half_width, average + half_width], axis=1)),
            ice=by_output_and_case(plan.outputs.names, curves.ice),
            ice_values=by_case(curves.ice_values),
            groups=[] if self.by is None else _group_averages(plan, curves.sums, group_weights),
            distribution=axis.distribution,
        )


def _group_averages(plan: ModelPlan[_Details], sums: Floats, group_weights: Floats) -> list[GroupAverage]:
    groups = plan.details.groups
    n_rows = np.bincount(groups.group_of_row)
    return [
        GroupAverage(
            label=label,
            value=groups.values[group],
            n_rows=n_rows[group],
            average=plan.outputs.by_name(sums[group] / group_weights[group]),
        )
        for group, label in enumerate(groups.labels)
    ]
