"""The options of `Performance`, and its stages."""

from functools import partial
from typing import Literal

from pydantic import ConfigDict

from explain.core.method import Method, RowLimit, no_details
from explain.core.parts import Part
from explain.core.plan import ModelPlan, common_notes
from explain.core.predictions import prediction_parts
from explain.core.stages import Stages, run_batches, run_parts
from explain.core.study import Study
from explain.methods.performance.result import ModelPerformance, PerformanceResult
from explain.methods.performance.scoring import Scores, score
from explain.plotting.scores import metric_name
from explain.stats.losses import clipping_message
from explain.values import Note
from explain.wording import joined


class Performance(Method[PerformanceResult]):
    """Score each model against the target. Use rows that it was not trained on.

    A regressor gets RMSE, MAE, R², any deviance that it was fitted under, and quantiles of its residuals. A classifier
    gets AUC, accuracy and a confusion matrix, and log loss and the Brier score if it gives probabilities. With
    `class_order`, ordinal metrics are added. Each score stands beside that of a constant prediction, and the mean
    prediction beside the mean target.

    References
    ----------
    Biecek and Burzykowski (2021). Explanatory Model Analysis, chapter 15: Model-performance measures. Chapman and
    Hall/CRC.

    Examples
    --------
    >>> from explain import Explainer, Performance, demo
    >>> result = Explainer(demo.models()["linear"], demo.flats(), target="rent").run(Performance())
    >>> metrics = result.models[0].metrics
    >>> round(metrics["rmse"]), round(metrics["mae"]), round(metrics["r2"], 2)
    (117, 95, 0.89)
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "performance"}]})

    method: Literal["performance"] = "performance"
    n_rows: RowLimit = None

    needs_target = True
    needs_engine = False

    def stages(self, study: Study) -> Stages[PerformanceResult]:
        plans = yield from self.plan_models(study, no_details)
        sample = plans[0].sample

        predictions = yield from run_batches([prediction_parts(plan, with_classes=True) for plan in plans])

        scoring_parts = [
            Part(plan.index, partial(score, plan.sample, plan.outputs.positive, predictions[plan.index]))
            for plan in plans
        ]
        scores = yield from run_parts(scoring_parts)

        notes = common_notes(sample, plans)
        for plan in plans:
            notes += _notes(plan, scores[plan.index])
        return PerformanceResult(
            n_rows=len(sample),
            notes=notes,
            provenance=self.provenance(study),
            models=[_model_result(plan, scores[plan.index]) for plan in plans],
        )


def _model_result(plan: ModelPlan[None], scores: Scores) -> ModelPerformance:
    return ModelPerformance(
        name=plan.name,
        engine=plan.engine,
        scale=plan.outputs.scale,
        metrics=scores.metrics,
        baseline=scores.baseline,
        versus_baseline=scores.versus_baseline,
        means=scores.means,
        mean_output=scores.mean_output,
        deviance_power=plan.outputs.deviance_power,
        residuals=scores.residuals,
        confusion_matrix=scores.confusion_matrix,
    )


def _notes(plan: ModelPlan[None], scores: Scores) -> list[Note]:
    notes = []
    undefined = [name for name, value in scores.metrics.items() if value is None]
    deviances = [name for name in undefined if name.endswith("_deviance")]
    for name in deviances:
        message = f"The {metric_name(name)} cannot be computed, since {scores.deviance_fault}."
        notes.append(plan.note("undefined-metric", message))
        undefined.remove(name)
    if undefined:
        message = f"All rows have the same target, so {joined(map(metric_name, undefined))} cannot be computed."
        notes.append(plan.note("undefined-metric", message))
    if scores.n_clipped:
        notes.append(plan.note("log-loss-clipped", clipping_message(scores.n_clipped, len(plan.sample), "predictions")))
    return notes
