"""The options of `PartialDependence2D`, and its stages."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from math import prod
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.correlation import correlation_notes
from explain.core.dimensions import Dimensions
from explain.core.grid_method import FeatureAxis, GridMethod
from explain.core.grids import shared_grids
from explain.core.method import no_details
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.references import ColumnName
from explain.core.screening import choose_features
from explain.core.stages import Stages, run_batches, run_parts
from explain.core.study import Study
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.partial_dependence_2d.default_pairs import (
    N_DEFAULT_PAIRS,
    count_search_predictions,
    default_pairs,
    takes_both,
)
from explain.methods.partial_dependence_2d.result import FeaturePair, ModelSurfaces, PartialDependence2DResult, Surface
from explain.methods.partial_dependence_2d.surfaces import SurfaceSums, sum_surfaces
from explain.values import Note

# The most predictions in one result, over all its pairs, models and outputs.
MAX_RESULT_VALUES = 5_000_000


class PartialDependence2D(GridMethod[PartialDependence2DResult]):
    """Show how predictions change with two features together.

    Both features are set to each combination of their grids' points in every row, and the predictions are averaged over
    the rows. Where the two do not interact, every slice of that surface is the same curve, shifted.

    References
    ----------
    Friedman (2001). Greedy function approximation: a gradient boosting machine. The Annals of Statistics, 29(5).

    Examples
    --------
    >>> from explain import Explainer, PartialDependence2D, demo
    >>> def rent(flats):
    ...     return 12 * flats["area"] + 60 * flats["floor"] * flats["elevator"]
    >>> flats = demo.flats(200)[["area", "floor", "elevator"]]
    >>> request = PartialDependence2D(pairs=[("floor", "elevator")], grid={"floor": [0, 5]})
    >>> surface = Explainer(rent, flats).run(request).models[0].effects[0]
    >>> surface.grids
    ([0, 5], [False, True])
    >>> [[round(average) for average in row] for row in surface.average["prediction"]]
    [[750, 750], [750, 1050]]
    """

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"method": "partial_dependence_2d", "pairs": [["floor", "elevator"]]}]}
    )

    method: Literal["partial_dependence_2d"] = "partial_dependence_2d"
    grid_size: Annotated[int, Field(ge=2, le=200)] = 20
    """The most points on a numeric feature's grid."""
    pairs: Annotated[list[tuple[ColumnName, ColumnName]], Field(min_length=1)] | None = None
    """The pairs of features to show; by default, the three pairs among `features` that interact most."""

    has_several_long_stages = True

    def check(self, study: Study) -> None:
        super().check(study)
        self._check_pairs(study)
        n_cells = self._max_cells(study)
        self.check_size(study, n_cells, "n_rows, grid_size or pairs")
        size = n_cells * sum(len(model.outputs) for model in study.models)
        if size > MAX_RESULT_VALUES:
            message = f"The result would hold {size:,} numbers, and the limit is {MAX_RESULT_VALUES:,}."
            raise LimitExceeded(f"{message} Reduce grid_size or pairs.", "analysis.grid_size")

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_rows = dimensions.rows_up_to(self.n_rows)
        taken = set(dimensions.features)
        if self.pairs is None:
            # Three features make as many pairs as are shown.
            pairs = list(combinations(dimensions.features_among(self.features, N_DEFAULT_PAIRS), 2))
            n_searching = count_search_predictions(dimensions, self.features, n_rows)
        else:
            pairs = [pair for pair in self.pairs if taken.issuperset(pair)]
            n_searching = 0
        n_cells = sum(prod(self._n_grid_points(feature, dimensions) for feature in pair) for pair in pairs)
        return n_rows * n_cells + n_searching

    def stages(self, study: Study) -> Stages[PartialDependence2DResult]:
        plans = yield from self.plan_models(study, no_details)
        sample = plans[0].sample
        pairs = self.pairs
        left_out_notes: list[Note] = []
        if pairs is None:
            candidates, left_out_notes = yield from choose_features(self, study, on_link=True, required=self.grid)
            pairs = yield from default_pairs(plans, candidates or study.features, self.seed)
        features = _features_in(pairs)

        axis_parts = [
            Part(plan.index, partial(self._make_axes, plan.features_among(features), sample)) for plan in plans
        ]
        axes_by_model = yield from run_parts(axis_parts)
        axes = shared_grids(axes_by_model)

        sums = yield from run_batches([_parts(plan, pairs, axes) for plan in plans])

        notes = common_notes(sample, plans) + left_out_notes
        notes += self._rare_levels_notes(axes)
        notes += correlation_notes(plans, ([feature] for feature in features))
        return PartialDependence2DResult(
            n_rows=len(sample),
            notes=notes,
            provenance=self.provenance(study, pairs=[list(pair) for pair in pairs]),
            models=[_model_result(plan, pairs, axes, sums[plan.index]) for plan in plans],
        )

    def _check_pairs(self, study: Study) -> None:
        """Refuse a pair that no one model takes, and a request from which no pair can be made."""
        by_model = [set(study.features_of(model)) for model in range(len(study.models))]
        if self.pairs is None:
            candidates = self.features or study.features
            if all(len(taken.intersection(candidates)) < 2 for taken in by_model):
                message = "This needs two features of one model. For one, use partial_dependence."
                raise InvalidRequest(message, "analysis")
            return
        for pair in self.pairs:
            study.require_features(pair, "analysis.pairs")
            if not any(taken.issuperset(pair) for taken in by_model):
                raise InvalidRequest(f"No one model takes both {pair[0]!r} and {pair[1]!r}.", "analysis.pairs")

    def _max_cells(self, study: Study) -> int:
        """The most cells that the surfaces can have. Default pairs are not yet known, so each counts as the largest."""
        max_points = self._max_points(study)
        if self.pairs is not None:
            return sum(max_points[one] * max_points[other] for one, other in self.pairs)
        sizes = sorted(max_points[feature] for feature in self.features or study.features)
        return N_DEFAULT_PAIRS * sizes[-1] * sizes[-2]


def _features_in(pairs: Sequence[FeaturePair]) -> list[str]:
    return list(dict.fromkeys(feature for pair in pairs for feature in pair))


def _parts(
    plan: ModelPlan[None], pairs: Sequence[FeaturePair], axes: dict[str, FeatureAxis]
) -> list[Part[list[SurfaceSums]]]:
    """One part for each block of rows. It returns the sums for each pair that the model takes."""
    taken = [pair for pair in pairs if takes_both(plan, pair)]
    if not taken:
        return []
    grids = {feature: axes[feature].grid for feature in plan.features_among(_features_in(pairs))}
    n_cells = sum(len(grids[first]) * len(grids[second]) for first, second in taken)
    blocks = divide(len(plan.sample), plan.cost * n_cells)
    return [Part(plan.index, partial(sum_surfaces, taken, grids, plan.sample[block])) for block in blocks]


def _model_result(
    plan: ModelPlan[None], pairs: Sequence[FeaturePair], axes: dict[str, FeatureAxis], blocks: list[list[SurfaceSums]]
) -> ModelSurfaces:
    taken = [pair for pair in pairs if takes_both(plan, pair)]
    surfaces = []
    for index, (first, second) in enumerate(taken):
        sums = SurfaceSums.combined([block[index] for block in blocks])
        surface = Surface(
            features=(first, second),
            types=(axes[first].type, axes[second].type),
            grids=(axes[first].grid, axes[second].grid),
            average=plan.outputs.by_name(sums.predictions / sums.weight),
            counts=sums.counts.tolist(),
        )
        surfaces.append(surface)
    return ModelSurfaces(name=plan.name, engine=plan.engine, scale=plan.outputs.scale, effects=surfaces)
