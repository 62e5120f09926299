"""The options of `Ale`, and its stages."""

from functools import partial
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.dimensions import Dimensions
from explain.core.grids import MAX_GRID_SIZE, rare_levels_note, shared_grids
from explain.core.method import FeatureMethod
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.sampling import Sample
from explain.core.screening import FeatureLimit, choose_features, taken_features
from explain.core.stages import Stages, run_batches
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.ale.bins import Bins, make_bins
from explain.methods.ale.level_order import LevelOrder
from explain.methods.ale.local_effects import ChangeSums, accumulate, sum_changes
from explain.methods.ale.result import AleResult, LocalEffect, ModelLocalEffects
from explain.values import Note

# A row is predicted at up to three points of each feature's grid, and with the value missing.
PREDICTIONS_PER_FEATURE = 4
# Roughly, the nanoseconds that it takes to add one prediction to the sums.
SUMMING_COST = 15
# Every part spends about this many nanoseconds on each feature's grid, so it gets enough rows to be worth that.
GRID_COST = 3e5
MIN_PART_ROWS = 256
# Its curves are short and cheap, so it covers more features than partial dependence does.
FEATURE_LIMIT = FeatureLimit(max_features=5000, max_series=20_000)

BinsByFeature = dict[str, Bins]


class Ale(FeatureMethod[AleResult]):
    """Show how predictions change with each feature, even where features are correlated (accumulated local effects).

    Each row moves only to the edges of its own bin. The changes in prediction are averaged within each bin, added up
    along the feature, and centred on 0. So the model is never asked about rows far from the data.

    References
    ----------
    Apley and Zhu (2020). Visualizing the effects of predictor variables in black box supervised learning models.
    Journal of the Royal Statistical Society, Series B, 82(4).

    Examples
    --------
    >>> from explain import Ale, Explainer, demo
    >>> result = Explainer(demo.models()["linear"], demo.flats()).run(Ale(features=["area"], n_bins=4))
    >>> area = result.models[0].effects[0]
    >>> area.grid
    [24, 48, 60, 73, 153]
    >>> [round(effect, -1) for effect in area.effect["prediction"]]
    [-500.0, -180.0, -30.0, 140.0, 1190.0]
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "ale", "features": ["area", "district"]}]})

    method: Literal["ale"] = "ale"
    n_bins: Annotated[int, Field(ge=1, le=MAX_GRID_SIZE)] = 20
    """How many bins, with about as many rows in each, divide a numeric feature."""

    def check(self, study: Study) -> None:
        super().check(study)
        n_features = FEATURE_LIMIT.count(study, self.features)
        self.check_size(study, PREDICTIONS_PER_FEATURE * n_features, "n_rows or features")

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_rows = dimensions.rows_up_to(self.n_rows)
        features = FEATURE_LIMIT.expected(dimensions, self.features)
        # A row moves to both edges of its bin, but where values repeat it often lies on one.
        per_row = 1 + sum(max(dimensions.n_distinct([feature], 3) - 1, 1) for feature in features)
        return n_rows * per_row + FEATURE_LIMIT.n_screening_predictions(dimensions, self.features, n_rows)

    def stages(self, study: Study) -> Stages[AleResult]:
        features, left_out_notes = yield from choose_features(self, study, FEATURE_LIMIT)
        plans = yield from self.plan_models(study, partial(self._make_bins, features))
        sample = plans[0].sample
        bins = shared_grids(plan.details for plan in plans)
        for feature, feature_bins in bins.items():
            if not feature_bins.grid:
                message = f"{feature!r} has no finite value. Leave it out of features."
                raise InvalidRequest(message, "analysis.features")

        sums = yield from run_batches([_parts(plan, bins) for plan in plans])

        notes = [_left_out_note(feature, bins[feature]) for feature in bins if bins[feature].outside]
        return AleResult(
            n_rows=len(sample),
            notes=common_notes(sample, plans) + left_out_notes + notes,
            provenance=self.provenance(study),
            models=[_model_result(plan, bins, sums[plan.index]) for plan in plans],
        )

    def _make_bins(self, features: list[str] | None, workspace: Workspace, sample: Sample) -> BinsByFeature:
        taken = taken_features(workspace, features)
        level_order = LevelOrder(workspace, sample)
        return {name: make_bins(workspace, name, sample, self.n_bins, level_order) for name in taken}


def _parts(plan: ModelPlan[BinsByFeature], bins: BinsByFeature) -> list[Part[list[ChangeSums]]]:
    """One part for each block of rows. It returns each feature's summed changes in prediction."""
    features = list(plan.details)
    if not features:
        return []
    cost_per_feature = (plan.cost + SUMMING_COST) * PREDICTIONS_PER_FEATURE
    min_rows = max(MIN_PART_ROWS, int(GRID_COST / cost_per_feature))
    parts = []
    for block in divide(len(plan.sample), cost_per_feature * len(features), min_rows):
        block_bins = {feature: bins[feature][block] for feature in features}
        parts.append(Part(plan.index, partial(sum_changes, block_bins, plan.sample[block])))
    return parts


def _model_result(
    plan: ModelPlan[BinsByFeature], bins: BinsByFeature, blocks: list[list[ChangeSums]]
) -> ModelLocalEffects:
    effects = []
    for index, feature in enumerate(plan.details):
        feature_bins = bins[feature]
        first, *others = (block[index] for block in blocks)
        counts = feature_bins.counts.tolist()
        centring_weights = feature_bins.centring_weights.tolist()
        if feature_bins.has_missing:
            counts.append(feature_bins.missing)
            centring_weights.append(feature_bins.missing)
        effect = LocalEffect(
            feature=feature,
            type=feature_bins.type,
            grid=feature_bins.grid,
            effect=plan.outputs.by_name(accumulate(feature_bins, sum(others, first))),
            counts=counts,
            centring_weights=centring_weights,
            outside=feature_bins.outside,
        )
        effects.append(effect)
    return ModelLocalEffects(name=plan.name, engine=plan.engine, scale=plan.outputs.scale, effects=effects)


def _left_out_note(feature: str, bins: Bins) -> Note:
    if bins.type == "category":
        return rare_levels_note(feature)
    message = f"Values of {feature!r} far from all the others were left out of its curve. Check them for errors."
    return Note(code="wild-values", message=message)
