"""The parts that compare a model's predictions with the target: over all rows, and along each feature."""

from dataclasses import dataclass

import numpy as np

from explain.core.sampling import Sample, at_rows
from explain.core.workspace import Workspace
from explain.methods.calibration.binning import Binning, bin_feature, bin_predictions
from explain.methods.calibration.intervals import BinSums, observed_intervals
from explain.methods.calibration.outcomes import Outcomes, read_outcomes
from explain.methods.calibration.result import CalibrationBin, CalibrationSummary, FeatureCalibration, Miscalibration
from explain.methods.calibration.scan import Run, Scan, Scanner
from explain.methods.calibration.slope import calibration_slope
from explain.values import SMALLEST, Floats

ALL_ROWS = "all"
# A calibrated model is found to be off with at most these chances, which add up to 5%.
OVERALL_LEVEL = 0.01
PREDICTION_LEVEL = 0.015
FEATURES_LEVEL = 0.025
# A miscalibration is severe if it has this share of the weight, and is surely this many times as large as is material.
SEVERE_SHARE = 0.25
SEVERE_TOLERANCES = 3


@dataclass(frozen=True)
class Inputs:
    """What all the parts of one model share."""

    sample: Sample
    predictions: Floats
    """`[row, output]`."""
    positions: list[int]
    """Of the outputs that are covered."""
    n_bins: int
    n_series: int
    """How many outputs are covered over all the models. They share the significance levels."""

    def outcomes(self, workspace: Workspace, position: int) -> Outcomes:
        return read_outcomes(workspace, self.sample, self.predictions, position)

    def scanner(self, outcomes: Outcomes) -> Scanner:
        return Scanner(outcomes, OVERALL_LEVEL / self.n_series)


@dataclass(frozen=True)
class Reliability:
    """One output's calibration, by the size of the prediction."""

    summary: CalibrationSummary
    bins: list[CalibrationBin]
    miscalibrations: list[Miscalibration]


def measure_reliability(inputs: Inputs, workspace: Workspace) -> list[Reliability]:
    """One for each covered output."""
    measured = []
    for position in inputs.positions:
        outcomes = inputs.outcomes(workspace, position)
        scanner = inputs.scanner(outcomes)
        binning = bin_predictions(outcomes.predicted, outcomes.weights, inputs.n_bins)
        bins = _bins(outcomes, binning)
        runs = scanner.scan(binning, PREDICTION_LEVEL / inputs.n_series).runs
        summary = _summary(outcomes, bins, scanner.is_off_overall)
        measured.append(Reliability(summary, bins, [_miscalibration(outcomes, binning, run) for run in runs]))
    return measured


def measure_features(
    inputs: Inputs, features: list[str], n_checked: int, n_kept: int, workspace: Workspace
) -> list[FeatureCalibration]:
    """The worst `n_kept` of these features. They are some of the `n_checked` that share a significance level."""
    binding = workspace.binding
    # Features are binned by the weights that the outcomes have, which take in any exposure.
    weights = inputs.outcomes(workspace, inputs.positions[0]).weights
    binnings = {
        name: bin_feature(at_rows(binding.column(name), inputs.sample.rows), binding.kind(name), weights, inputs.n_bins)
        for name in features
    }

    level = FEATURES_LEVEL / (inputs.n_series * n_checked)
    scans: dict[str, dict[str, Scan]] = {name: {} for name in features}
    for position in inputs.positions:
        outcomes = inputs.outcomes(workspace, position)
        scanner = inputs.scanner(outcomes)
        for name, binning in binnings.items():
            scans[name][outcomes.output] = scanner.scan(binning, level)

    def severity(name: str) -> tuple[bool, float]:
        return any(scan.runs for scan in scans[name].values()), max(scan.z_score for scan in scans[name].values())

    kept = sorted(features, key=severity, reverse=True)[:n_kept]
    bins: dict[str, list[CalibrationBin]] = {name: [] for name in kept}
    found: dict[str, list[Miscalibration]] = {name: [] for name in kept}
    for position in inputs.positions:
        outcomes = inputs.outcomes(workspace, position)
        for name in kept:
            bins[name] += _bins(outcomes, binnings[name])
            found[name] += [_miscalibration(outcomes, binnings[name], run) for run in scans[name][outcomes.output].runs]
    return [
        FeatureCalibration(
            feature=name,
            type=binding.kind(name),
            bins=bins[name],
            miscalibrations=found[name],
            z_scores={output: scan.z_score for output, scan in scans[name].items()},
        )
        for name in kept
    ]


def _bins(outcomes: Outcomes, binning: Binning) -> list[CalibrationBin]:
    sums = BinSums(outcomes, binning.codes.astype(np.int64), len(binning))
    estimates = observed_intervals(outcomes, sums)
    return [
        CalibrationBin(
            label=binning.label(index, index),
            output=outcomes.output,
            bounds=binning.bounds(index, index),
            n_rows=int(sums.n_rows[index]),
            weight=sums.weights[index],
            predicted=sums.predicted[index],
            observed=sums.observed[index],
            interval=estimates.interval(index),
        )
        for index in range(len(binning))
    ]


def _miscalibration(outcomes: Outcomes, binning: Binning, run: Run) -> Miscalibration:
    first, last = run
    is_outside = (binning.codes < first) | (binning.codes > last)
    halves = Binning(is_outside.astype(np.uint8), names=[binning.label(first, last), "the other rows"])
    inside = _bins(outcomes, halves)[0]
    return _judged(outcomes, inside.model_copy(update={"bounds": binning.bounds(first, last)}))


def _judged(outcomes: Outcomes, rows: CalibrationBin) -> Miscalibration:
    lower, upper = rows.interval or (-np.inf, np.inf)
    least_difference = max(lower - rows.predicted, rows.predicted - upper)
    is_far = least_difference > SEVERE_TOLERANCES * outcomes.tolerance(np.array([rows.predicted]))[0]
    return Miscalibration(
        **dict(rows),
        direction="too_high" if rows.predicted > rows.observed else "too_low",
        is_severe=bool(is_far and rows.weight >= SEVERE_SHARE * outcomes.weights.sum()),
    )


def _summary(outcomes: Outcomes, bins: list[CalibrationBin], is_off: bool) -> CalibrationSummary:
    (overall,) = _bins(outcomes, Binning(np.zeros(len(outcomes.weights), dtype=np.uint8), names=[ALL_ROWS]))
    ratio = None
    ratio_interval = None
    if outcomes.least_observed >= 0 and overall.predicted >= SMALLEST:
        ratio = overall.observed / overall.predicted
        if overall.interval:
            ratio_interval = (overall.interval[0] / overall.predicted, overall.interval[1] / overall.predicted)
    slope, slope_interval = calibration_slope(outcomes)
    return CalibrationSummary(
        output=outcomes.output,
        predicted=overall.predicted,
        observed=overall.observed,
        interval=overall.interval,
        tolerance=outcomes.tolerance(np.array([overall.predicted]))[0],
        ratio=ratio,
        ratio_interval=ratio_interval,
        calibration_error=sum(one.weight / overall.weight * abs(one.observed - one.predicted) for one in bins),
        slope=slope,
        slope_interval=slope_interval,
        miscalibration=_judged(outcomes, overall) if is_off else None,
    )
