"""One model's predictions beside the true outcomes, and every metric of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from explain.methods.performance.means import estimate_means
from explain.methods.performance.result import Intervals
from explain.stats.metrics import MetricEstimates, estimate_class_metrics, estimate_metrics
from explain.stats.ranking import Ranking
from explain.stats.truth import Truth
from explain.values import Floats, Ints


@dataclass(frozen=True)
class ScoredRows:
    predictions: Floats
    """`[row, output]`."""
    classes: Ints | None
    """The position of each row's predicted class; None for a regressor."""
    truth: Truth
    weights: Floats
    positive: int | None
    """The position of the positive class, if there is one."""
    mean_output: int | None
    """The position of the output whose means are among the metrics; None for decision scores."""

    def __getitem__(self, rows: Ints) -> "ScoredRows":
        classes = None if self.classes is None else self.classes[rows]
        return replace(
            self,
            predictions=self.predictions[rows],
            classes=classes,
            truth=self.truth[rows],
            weights=self.weights[rows],
        )

    def ranking(self, output: int) -> Ranking:
        """The rows in order of one class's score."""
        return self._positive_ranking if output == self.positive else self._ranking(output)

    @cached_property
    def _positive_ranking(self) -> Ranking:
        assert self.positive is not None
        return self._ranking(self.positive)

    def _ranking(self, output: int) -> Ranking:
        return Ranking.of(self.predictions[:, output], self.truth.outputs.scale == "probability")

    def estimates(self) -> MetricEstimates:
        estimates = estimate_metrics(self.predictions, self.classes, self.truth, self.weights)
        if self.positive is not None:
            assert self.classes is not None
            is_flagged = self.classes == self.positive
            is_positive = self.truth.classes == self.positive
            estimates |= estimate_class_metrics(self._positive_ranking, is_flagged, is_positive, self.weights)
        if self.mean_output is not None:
            estimates |= estimate_means(self.predictions, self.mean_output, self.truth, self.weights)
        return estimates

    def intervals(self, estimates: MetricEstimates) -> Intervals:
        """Those of its own `estimates`."""
        intervals = {name: None if estimate is None else estimate.interval() for name, estimate in estimates.items()}
        if self.classes is None and np.ptp(self.truth.observed) == 0:
            # Rows that all have one target, such as no claim, show nothing of how much it varies.
            return dict.fromkeys(intervals) | {"mean_prediction": intervals["mean_prediction"]}
        return intervals
