"""One model's rates, means and errors in each group."""

from dataclasses import dataclass

import numpy as np

from explain.core.predictions import predict
from explain.core.sampling import Sample
from explain.core.threshold import is_predicted_positive
from explain.core.workspace import Workspace
from explain.methods.fairness.exposure import read_exposures, weighted_by
from explain.methods.fairness.groupings import Grouping
from explain.methods.fairness.result import TargetKind
from explain.stats.intervals import Estimates, mean_intervals, proportion_intervals
from explain.values import Bools, Floats, Ints

# An amount may be negative in this share of the rows, as with refunds.
MAX_NEGATIVE_SHARE = 0.01


@dataclass(frozen=True)
class GroupMetrics:
    by_grouping: list[dict[str, Estimates]]
    prediction_spread: float
    n_unlabelled: int
    """How many rows lack their target."""
    is_per_exposure: bool
    target_kind: TargetKind | None


def select(rows: Ints, positive: int, threshold: float | None, workspace: Workspace) -> Bools:
    """Whether each row is put in the class at the position `positive`.

    The model itself is asked, since its labels need not follow its probabilities, and rounding may decide a tie.
    """
    if threshold is None and workspace.roles.offset is None:
        # The labels alone take half as long.
        is_selected: Bools = workspace.model.predict_classes(workspace.binding.frame(rows)) == positive
        return is_selected
    return is_predicted_positive(predict(rows, threshold is None, workspace), positive, threshold)


def measure_groups(
    sample: Sample,
    groupings: list[Grouping],
    positive: int | None,
    values: Floats,
    is_selected: Bools,
    workspace: Workspace,
) -> GroupMetrics:
    """`values` are the predictions. For a regressor, `positive` is None and `is_selected` is empty."""
    observed = None if workspace.roles.target is None else workspace.truth.observed[sample.rows]
    exposures = read_exposures(sample, workspace)
    sample = weighted_by(exposures, sample)
    if exposures is not None:
        values = values / exposures
        observed = None if observed is None else observed / exposures

    by_grouping = []
    for grouping in groupings:
        groups = _Groups(grouping, sample.weights)
        if positive is None:
            by_grouping.append(_of_regressor(groups, values, observed))
        else:
            means = groups.means(values, (0, 1) if workspace.outputs.scale == "probability" else None)
            by_grouping.append(_of_classifier(groups, is_selected, means, observed, positive))
    spread = np.sqrt(sample.shares @ np.square(values - sample.shares @ values))
    n_unlabelled = 0 if observed is None else int(np.isnan(observed).sum())
    target_kind: TargetKind | None = None
    if observed is not None and positive is None:
        target_kind = _target_kind(observed, sample.weights) if exposures is None else "count"
    return GroupMetrics(by_grouping, float(spread), n_unlabelled, exposures is not None, target_kind)


def _target_kind(observed: Floats, weights: Floats) -> TargetKind:
    """Counts are whole numbers that start at 0. A rate with its exposure as the weight stands for one too."""
    is_known = ~np.isnan(observed)
    targets = observed[is_known]
    if np.count_nonzero(targets < 0) > MAX_NEGATIVE_SHARE * len(targets):
        return "signed"
    readings = (targets, targets * weights[is_known])
    are_whole = any(np.allclose(counts, counts.round(), rtol=0, atol=1e-4) for counts in readings)
    return "count" if are_whole and (targets == 0).any() else "amount"


@dataclass(frozen=True)
class _Groups:
    grouping: Grouping
    weights: Floats

    def among(self, is_included: Bools) -> "_Groups":
        return _Groups(self.grouping, self.weights * is_included)

    def rates(self, is_true: Bools) -> Estimates:
        return proportion_intervals(is_true, self.weights, self.grouping.group_of_row, len(self.grouping))

    def means(self, values: Floats, limits: tuple[float, float] | None = None) -> Estimates:
        found = mean_intervals(values, self.weights, self.grouping.group_of_row, len(self.grouping))
        if limits is None:
            return found
        return Estimates(*(np.clip(numbers, *limits) for numbers in (found.values, found.lower, found.upper)))


def _of_classifier(
    groups: _Groups, is_selected: Bools, mean_predictions: Estimates, observed: Floats | None, positive: int
) -> dict[str, Estimates]:
    if observed is None:
        return {"selection_rate": groups.rates(is_selected), "mean_prediction": mean_predictions}
    labelled = groups.among(~np.isnan(observed))
    is_positive = observed == positive
    return {
        "selection_rate": groups.rates(is_selected),
        "true_positive_rate": labelled.among(is_positive).rates(is_selected),
        "false_positive_rate": labelled.among(~is_positive).rates(is_selected),
        "precision": labelled.among(is_selected).rates(is_positive),
        "mean_prediction": mean_predictions,
        "mean_target": labelled.rates(is_positive),
    }


def _of_regressor(groups: _Groups, predictions: Floats, observed: Floats | None) -> dict[str, Estimates]:
    if observed is None:
        return {"mean_prediction": groups.means(predictions)}
    labelled = groups.among(~np.isnan(observed))
    targets = np.nan_to_num(observed)  # The rows without one have no weight here.
    errors = predictions - targets
    return {
        "mean_prediction": groups.means(predictions),
        "mean_target": labelled.means(targets, (0, np.inf) if targets.min() >= 0 else None),
        "mean_error": labelled.means(errors),
        "mae": labelled.means(np.abs(errors), (0, np.inf)),
    }
