"""The figures of a `CalibrationResult`: a reliability diagram, and actual against predicted along features."""

from collections.abc import Sequence

from explain.methods.calibration.ranking import worst_first
from explain.methods.calibration.result import CalibrationBin, CalibrationResult, FeatureCalibration, ModelCalibration
from explain.plotting.chart import Figure
from explain.plotting.panels.reliability import Point, reliability
from explain.plotting.panels.rows import Mark, Row, dots, extent
from explain.plotting.panels.vega import Series, Spec
from explain.plotting.selection import MAX_SERIES, ChartSelection, of_many
from explain.wording import capitalized, joined

MAX_FEATURES = 6
# Each model has panels of its own, so several models get fewer features.
MAX_FEATURES_OF_SEVERAL = 3
# The first position whose mark is a dark grey cross, so that it looks like no model.
PREDICTED = Series("Predicted", 62)

# Each model with its position in the result, which sets its colour.
SelectedModels = Sequence[tuple[int, ModelCalibration]]


def reliability_figure(result: CalibrationResult, selection: ChartSelection) -> Figure:
    """A panel for each output, with a line for each model."""
    models = selection.among(result.models)
    errors: dict[str, float] = {}
    for _, model in models:
        outputs = _outputs(result, model, selection)
        for summary in model.summaries:
            if summary.output in outputs:
                errors[summary.output] = max(summary.calibration_error, errors.get(summary.output, 0))
    worst = sorted(errors, key=lambda output: -errors[output])[:MAX_SERIES]
    panels = [_reliability_panel(result, models, output) for output in errors if output in worst]
    caption = (
        "Rows are grouped by their prediction. On the diagonal, the model is right on average; above it, the model "
        "predicts too little, and below it too much. Vertical lines are 95% intervals."
    )
    caption += of_many(len(worst), len(errors), "classes, those that are furthest off")
    series = [Series(model.name, position) for position, model in models]
    return Figure("Actual against predicted", caption, panels, series, "both")


def feature_figures(result: CalibrationResult, selection: ChartSelection) -> list[Figure]:
    """For each model, a panel for each of its worst features."""
    models = selection.among(result.models)
    most = MAX_FEATURES if len(models) == 1 else MAX_FEATURES_OF_SEVERAL
    figures = []
    for position, model in models:
        outputs = _outputs(result, model, selection)
        effects = {effect.feature: effect for effect in worst_first(model.effects, outputs)} if outputs else {}
        shown = selection.top(effects, most)
        actual = Series("Actual", position)
        panels = [panel for name in shown for panel in _feature_panels(result, model, effects[name], outputs, actual)]
        caption = (
            "Lines are 95% intervals, so about one prediction in twenty lies outside its line by chance alone. "
            "Grey bars show where the rows lie."
        )
        which = "features" if selection.features else "features, those with the clearest differences"
        caption += of_many(len(shown), model.n_features_checked, which)
        title = "Actual against predicted, by feature" + (f": {model.name}" if len(result.models) > 1 else "")
        figures.append(Figure(title, caption, panels, [actual, PREDICTED], "point"))
    return figures


def _outputs(result: CalibrationResult, model: ModelCalibration, selection: ChartSelection) -> list[str]:
    return selection.outputs([summary.output for summary in model.summaries], result.provenance.positive_class)


def _measure(result: CalibrationResult, model: ModelCalibration, output: str) -> str:
    """What the means are of."""
    target = result.provenance.target
    if model.scale == "probability":
        return f"share where {target} is {output} (%)"
    return f"mean {target} per unit of exposure" if model.is_per_exposure else f"mean {target}"


def _point(model: ModelCalibration, one: CalibrationBin) -> Point:
    """Probabilities are drawn as percentages."""
    unit = 100 if model.scale == "probability" else 1
    interval = (unit * one.interval[0], unit * one.interval[1]) if one.interval else None
    return Point(unit * one.predicted, unit * one.observed, interval)


def _reliability_panel(result: CalibrationResult, models: SelectedModels, output: str) -> Spec:
    lines = {}
    for position, model in models:
        points = [_point(model, one) for one in model.bins if one.output == output]
        if points:
            lines[Series(model.name, position)] = points
    first = result.models[next(iter(lines)).position]
    measure = _measure(result, first, output)
    target = str(result.provenance.target)
    title = f"{target} is {output}" if first.scale == "probability" else target
    return reliability(title, lines, (f"Predicted {measure}", f"Actual {measure}"))


def _feature_panels(
    result: CalibrationResult, model: ModelCalibration, effect: FeatureCalibration, outputs: list[str], actual: Series
) -> list[Spec]:
    """Of several classes, the one that is most clearly off along this feature."""
    off = {found.output for found in effect.miscalibrations}
    output = max(outputs, key=lambda name: (name in off, effect.z_scores[name]))
    rows = []
    for one in effect.bins:
        if one.output == output:
            point = _point(model, one)
            marks = [Mark(point.observed, actual, point.interval), Mark(point.predicted, PREDICTED)]
            rows.append(Row(one.label, marks, weight=one.weight))
    axis = capitalized(_measure(result, model, output))
    return dots(effect.feature, rows, axis, extent(rows), subtitle=_verdict(effect, output))


def _verdict(effect: FeatureCalibration, output: str) -> str:
    """Such as `Predictions are too high for 18 to 25; too low for 60 to 79`."""
    labels: dict[str, list[str]] = {}
    for found in effect.miscalibrations:
        if found.output == output:
            labels.setdefault(found.direction.replace("_", " "), []).append(found.label)
    clauses = [f"{direction} for {joined(of_direction)}" for direction, of_direction in labels.items()]
    return f"Predictions are {'; '.join(clauses)}" if clauses else "No bin clearly stands out"
