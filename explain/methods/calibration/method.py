"""The options of `Calibration`, and its stages."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field

from explain.core.method import FeatureMethod, RowLimit
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.predictions import concatenate, prediction_parts
from explain.core.sampling import Sample
from explain.core.screening import FeatureLimit, taken_features
from explain.core.stages import Stages, run_batches, run_both, run_parts
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.calibration.measuring import Inputs, Reliability, measure_features, measure_reliability
from explain.methods.calibration.outcomes import has_exposure
from explain.methods.calibration.ranking import worst_first
from explain.methods.calibration.result import CalibrationResult, FeatureCalibration, ModelCalibration
from explain.stats.grids import commonest
from explain.values import Floats, Note

MAX_BINS = 50
MAX_CLASSES = 100
# Every feature is checked. This only limits how many the result holds.
FEATURE_LIMIT = FeatureLimit(max_features=100, max_series=1000)
# Roughly, the nanoseconds that one output takes along one feature: for each row, and whatever the rows.
ROW_COST = 50
FEATURE_COST = 2e5
# Each part is sent all the predictions and prepares its own residuals, which fewer features would not repay.
MIN_PART_FEATURES = 8


@dataclass(frozen=True)
class Details:
    features: list[str]
    """Those of the request that the model takes."""
    class_weights: Floats
    """The weight of each class's rows; empty for a regressor."""
    is_per_exposure: bool


class Calibration(FeatureMethod[CalibrationResult]):
    """Compare actual with predicted, by the prediction's deciles and along each feature. Use held-out rows.

    Each bin has its mean prediction, and its mean target with a 95% interval. Counts with an offset are compared as
    rates per unit of exposure. The findings say where a model is too high or too low, but only if that is material and
    beyond noise, allowing for all the bins and features that were checked.

    References
    ----------
    Van Calster, McLernon, van Smeden, Wynants and Steyerberg (2019). Calibration: the Achilles heel of predictive
    analytics. BMC Medicine, 17.

    Examples
    --------
    >>> from explain import Calibration, Explainer, demo
    >>> result = Explainer(demo.models()["linear"], demo.flats(), target="rent").run(Calibration(n_bins=3))
    >>> [(round(one.predicted), round(one.observed)) for one in result.models[0].bins]
    [(576, 580), (904, 884), (1299, 1319)]
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "calibration"}]})

    method: Literal["calibration"] = "calibration"
    n_rows: RowLimit = None
    n_bins: Annotated[int, Field(ge=1, le=MAX_BINS)] = 10
    """How many bins of about equal weight divide the predictions, and each number or date."""

    needs_target = True
    needs_engine = False

    def check(self, study: Study) -> None:
        super().check(study)
        for name, model in zip(study.names, study.models, strict=True):
            if model.scale == "score":
                raise InvalidRequest(
                    f"{name!r} gives decision scores, which cannot be compared with how often a class occurs. "
                    "Give a model with probabilities, such as this one inside CalibratedClassifierCV.",
                    "model_ids",
                )

    def stages(self, study: Study) -> Stages[CalibrationResult]:
        plans = yield from self.plan_models(study, self._details)
        sample = plans[0].sample

        predictions = yield from run_batches([prediction_parts(plan, with_classes=False) for plan in plans])

        positions = [_covered_outputs(plan) for plan in plans]
        n_series = sum(map(len, positions))
        n_kept = FEATURE_LIMIT.count(study, self.features)
        reliability_parts = []
        feature_parts = []
        for plan in plans:
            values = concatenate(predictions[plan.index]).values
            inputs = Inputs(sample, values, positions[plan.index], self.n_bins, n_series)
            reliability_parts.append(Part(plan.index, partial(measure_reliability, inputs)))
            feature_parts.append(_feature_parts(plan, inputs, n_kept))
        reliabilities, effects = yield from run_both(run_parts(reliability_parts), run_batches(feature_parts))

        models = [_model_result(plan, reliabilities[plan.index], effects[plan.index], n_kept) for plan in plans]
        notes = common_notes(sample, plans)
        for plan in plans:
            notes += _notes(plan, models[plan.index])
        return CalibrationResult(n_rows=len(sample), notes=notes, provenance=self.provenance(study), models=models)

    def _details(self, workspace: Workspace, sample: Sample) -> Details:
        classes = workspace.outputs.classes
        class_weights = np.zeros(0)
        if classes:
            observed = workspace.truth[sample.rows].classes
            class_weights = np.bincount(observed, sample.weights, len(classes)).astype(np.float64)
        return Details(taken_features(workspace, self.features), class_weights, has_exposure(workspace))


def _covered_outputs(plan: ModelPlan[Details]) -> list[int]:
    """The positions of a regressor's one output, of the positive of two classes, or of the commonest of more."""
    weights = plan.details.class_weights.copy()
    positive = plan.outputs.positive
    if len(weights) <= 2:
        return [max(len(weights) - 1, 0) if positive is None else positive]
    if positive is not None:
        weights[positive] = np.inf
    return [int(position) for position in commonest(weights, MAX_CLASSES)]


def _feature_parts(plan: ModelPlan[Details], inputs: Inputs, n_kept: int) -> list[Part[list[FeatureCalibration]]]:
    """One part for each block of features."""
    features = plan.details.features
    cost = len(inputs.positions) * (FEATURE_COST + ROW_COST * len(inputs.sample))
    # Each part describes the worst of its own features, so small blocks would describe many that are then dropped.
    least = MIN_PART_FEATURES if len(features) <= n_kept else 5 * n_kept
    return [
        Part(plan.index, partial(measure_features, inputs, features[block], len(features), n_kept))
        for block in divide(len(features), cost, least)
    ]


def _model_result(
    plan: ModelPlan[Details], reliabilities: list[Reliability], blocks: list[list[FeatureCalibration]], n_kept: int
) -> ModelCalibration:
    outputs = [reliability.summary.output for reliability in reliabilities]
    effects = worst_first((effect for block in blocks for effect in block), outputs)
    worst = {effect.feature: effect for effect in effects[:n_kept]}
    return ModelCalibration(
        name=plan.name,
        engine=plan.engine,
        scale=plan.outputs.scale,
        is_per_exposure=plan.details.is_per_exposure,
        summaries=[reliability.summary for reliability in reliabilities],
        bins=[one for reliability in reliabilities for one in reliability.bins],
        miscalibrations=[one for reliability in reliabilities for one in reliability.miscalibrations],
        effects=[worst[feature] for feature in plan.details.features if feature in worst],
        n_features_checked=len(plan.details.features),
    )


def _notes(plan: ModelPlan[Details], model: ModelCalibration) -> list[Note]:
    notes = []
    if len(model.effects) < model.n_features_checked:
        message = (
            f"All {model.n_features_checked:,} features were checked, and the result holds the {len(model.effects):,} "
            "along which the model is most clearly off. Name any others in features to see them."
        )
        notes.append(plan.note("worst-features-kept", message))
    n_classes = len(plan.details.class_weights)
    if n_classes > MAX_CLASSES:
        message = (
            f"Only the {MAX_CLASSES} commonest of the {n_classes:,} classes are covered. "
            "Name another as positive_class to cover it."
        )
        notes.append(plan.note("classes-left-out", message))
    return notes
