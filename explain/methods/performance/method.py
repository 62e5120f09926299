"""The options of `Performance`, and its stages."""

from functools import partial
from typing import Literal

from pydantic import ConfigDict

from explain.core.method import Method, RowLimit, no_details
from explain.core.parts import Part
from explain.core.plan import common_notes
from explain.core.predictions import prediction_parts
from explain.core.references import ColumnName
from explain.core.stages import Stages, run_batches, run_parts
from explain.core.study import Study
from explain.core.threshold import Threshold, check_threshold
from explain.methods.performance.notes import model_notes, segment_notes
from explain.methods.performance.result import PerformanceResult
from explain.methods.performance.scoring import Predicted, score


class Performance(Method[PerformanceResult]):
    """Score each model against the target. Use rows that it was not trained on.

    A regressor gets RMSE, MAE, R², any deviance that it was fitted under, quantiles of its residuals, and a lift curve.
    A classifier gets AUC, accuracy, a confusion matrix, and ROC, precision-recall and lift curves; log loss and the
    Brier score if it gives probabilities; and average precision, KS, precision and recall for the positive class. With
    `class_order`, ordinal metrics are added.

    Each score has a 95% interval, and stands beside that of a constant prediction. Each further model is compared with
    the first, on the same rows.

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
    >>> lower, upper = result.models[0].intervals["rmse"]
    >>> lower < metrics["rmse"] < upper
    True
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "performance"}]})

    method: Literal["performance"] = "performance"
    n_rows: RowLimit = None
    by: ColumnName | None = None
    """A column of the dataset that divides the rows into segments, each scored by itself. It need not be a feature."""
    threshold: Threshold = None

    needs_target = True
    needs_engine = False

    def check(self, study: Study) -> None:
        super().check(study)
        if self.by is not None:
            study.require_columns([self.by], "analysis.by")
        check_threshold(self.threshold, study)

    def stages(self, study: Study) -> Stages[PerformanceResult]:
        plans = yield from self.plan_models(study, no_details)
        sample = plans[0].sample

        blocks = yield from run_batches([prediction_parts(plan, with_classes=True) for plan in plans])
        predicted = [Predicted(plan.outputs, blocks[plan.index]) for plan in plans]

        parts = []
        for plan in plans:
            first = predicted[0] if plan.index else None
            parts.append(Part(plan.index, partial(score, plan, predicted[plan.index], first, self.by, self.threshold)))
        scores = yield from run_parts(parts)

        notes = common_notes(sample, plans)
        for plan in plans:
            notes += model_notes(plan, scores[plan.index])
        return PerformanceResult(
            n_rows=len(sample),
            notes=notes + segment_notes(scores[0].model),
            provenance=self.provenance(study),
            models=[entry.model for entry in scores],
            by=self.by,
            threshold=self.threshold,
        )
