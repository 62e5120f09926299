"""The figure of ROC, precision-recall and gains curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from explain.methods.performance.result import Curve, LiftCurve, ModelPerformance
from explain.plotting.chart import Figure
from explain.plotting.panels.lines import Line, curves
from explain.plotting.panels.vega import Series, Spec, span
from explain.plotting.scores import GREY
from explain.plotting.selection import of_many

# Past this many, classes' colours would reach the grey of a random order.
MAX_CLASSES = GREY
PERCENT = (0, 100)
RANDOM = Series("A random order", GREY)

C = TypeVar("C", bound=Curve)


@dataclass(frozen=True)
class _Drawn:
    """One line of each panel: a model's curves for one output."""

    model: ModelPerformance
    output: str
    series: Series

    def among(self, of_model: Sequence[C]) -> C:
        return next(curve for curve in of_model if curve.output == self.output)


def curve_figures(
    models: Sequence[tuple[int, ModelPerformance]], output: str | None, target: str | None
) -> list[Figure]:
    """Models with a single curve share a figure. One with a curve for each class has its own."""
    by_output: dict[str, list[_Drawn]] = {}
    figures = []
    for position, model in models:
        outputs = [curve.output for curve in model.curves.lift if output in (None, curve.output)]
        if len(outputs) == 1:
            by_output.setdefault(outputs[0], []).append(_Drawn(model, outputs[0], Series(model.name, position)))
        elif outputs:
            figures.append(_classes_figure(model, target))
    return [_models_figure(drawn, target) for drawn in by_output.values()] + figures


def _models_figure(drawn: Sequence[_Drawn], target: str | None) -> Figure:
    if not drawn[0].model.curves.roc:
        return _regressors_figure(drawn, target)
    caption = (
        "Rows are picked in order of the prediction, highest first. Recall is the share of the class that is found, "
        "and precision the share of the picked rows that are of it. Higher is better in each panel."
    )
    return _figure(f"How well the rows where {target} is {drawn[0].output} are found", caption, drawn)


def _classes_figure(model: ModelPerformance, target: str | None) -> Figure:
    """The commonest classes, each against the rest."""
    lifts = model.curves.lift
    commonest = sorted(lifts, key=lambda curve: -curve.mean_target[-1])[:MAX_CLASSES]
    outputs = [curve.output for curve in lifts if curve in commonest]
    drawn = [_Drawn(model, output, Series(output, position)) for position, output in enumerate(outputs)]
    caption = (
        "For each class, rows are picked in order of its prediction, highest first. Higher is better in each panel."
    )
    caption += of_many(len(outputs), len(lifts), "classes, the commonest")
    return _figure(f"How well {model.name} finds each {target}", caption, drawn)


def _figure(title: str, caption: str, drawn: Sequence[_Drawn]) -> Figure:
    roc_lines = []
    precision_lines = []
    for one in drawn:
        roc = one.among(one.model.curves.roc)
        roc_lines.append(_from_origin(roc.false_positive_rate, roc.true_positive_rate, one.series))
        curve = one.among(one.model.curves.precision_recall)
        precision_lines.append(_as_steps(curve.recall, curve.precision, one.series))
    lifts = [(one.among(one.model.curves.lift), one.series) for one in drawn]
    if len({one.output for one in drawn}) == 1:
        prevalence = 100 * lifts[0][0].mean_target[-1]
        precision_lines.append(Line(PERCENT, [prevalence, prevalence], RANDOM))
    panels = [
        curves("ROC", [*roc_lines, _diagonal()], ("Other rows picked by mistake (%)", "Recall (%)"), PERCENT),
        curves("Precision and recall", precision_lines, ("Recall (%)", "Precision (%)"), PERCENT),
        _gains_panel(lifts, "Recall (%)"),
    ]
    return Figure(title, caption, panels, [*(one.series for one in drawn), RANDOM])


def _regressors_figure(drawn: Sequence[_Drawn], target: str | None) -> Figure:
    lifts = [(one.among(one.model.curves.lift), one.series) for one in drawn]
    first = lifts[0][0]
    lines = [Line(_percent(curve.share), curve.mean_target, series) for curve, series in lifts]
    lines.append(Line(PERCENT, [first.mean_target[-1]] * 2, RANDOM))
    per_exposure = " per unit of exposure" if first.is_per_exposure else ""
    mean = f"Mean {target} per exposure" if first.is_per_exposure else f"Mean {target}"
    domain = span([value for line in lines for value in line.values])
    panels = [curves("Lift", lines, (_picked(first), mean), domain)]
    if all(curve.gain is not None for curve, _ in lifts):
        panels.append(_gains_panel(lifts, f"Share of all {target} (%)"))
    caption = (
        f"Rows are picked in order of the prediction{per_exposure}, highest first. The curves show the actual {target} "
        "of all rows picked so far. The further above a random order, the better."
    )
    return Figure(f"How well rows are ranked by {target}", caption, panels, [*(one.series for one in drawn), RANDOM])


def _gains_panel(lifts: Sequence[tuple[LiftCurve, Series]], y_title: str) -> Spec:
    lines = [_from_origin(curve.share, curve.gain or [], series) for curve, series in lifts]
    return curves("Gains", [*lines, _diagonal()], (_picked(lifts[0][0]), y_title), PERCENT)


def _picked(curve: LiftCurve) -> str:
    return "Exposure picked (%)" if curve.is_per_exposure else "Rows picked (%)"


def _from_origin(across: Sequence[float], up: Sequence[float], series: Series) -> Line:
    return Line(_percent([0, *across]), _percent([0, *up]), series)


def _as_steps(recalls: Sequence[float], precisions: Sequence[float], series: Series) -> Line:
    """A straight line between two distant points would promise precisions that no threshold gives."""
    grid = []
    values = []
    for start, end, precision in zip([0, *recalls], recalls, precisions, strict=False):
        if end > start:
            grid += [start, end]
            values += [precision, precision]
    return Line(_percent(grid), _percent(values), series)


def _diagonal() -> Line:
    return Line(PERCENT, PERCENT, RANDOM)


def _percent(shares: Sequence[float]) -> list[float]:
    return [100 * share for share in shares]
