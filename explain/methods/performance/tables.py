"""A `PerformanceResult` as one flat table, and as the tables of a page."""

from collections.abc import Mapping, Sequence
from math import isclose
from typing import Any

from explain.methods.performance.judging import common_metrics
from explain.methods.performance.result import MetricDifference, ModelPerformance, PerformanceResult, Segment
from explain.plotting.scores import CONSTANT, format_difference, format_interval, format_metric, metric_name
from explain.plotting.text_table import TextTable
from explain.stats.intervals import Interval
from explain.wording import capitalized, joined, number

MEANS = ("mean_prediction", "mean_target")
ALL_ROWS = "(all)"


def records(result: PerformanceResult) -> list[dict[str, Any]]:
    """A row for each model and, with `by`, for each of its segments."""
    rows = []
    for model in result.models:
        scope = {} if result.by is None else {"segment": ALL_ROWS, "n_rows": result.n_rows, "is_small": model.is_small}
        baseline = {f"baseline_{name}": value for name, value in model.baseline.items() if name not in MEANS}
        paired = {f"versus_first_{name}": versus for name, versus in model.versus_first.items()}
        differences = {name: versus.difference for name, versus in paired.items()}
        intervals = model.intervals | {name: versus.interval for name, versus in paired.items()}
        rows.append({"model": model.name, **scope, **model.metrics, **baseline, **differences, **_ends(intervals)})
        for segment in model.segments:
            scope = {"segment": segment.label, "n_rows": segment.n_rows, "is_small": segment.is_small}
            rows.append({"model": model.name, **scope, **segment.metrics, **_ends(segment.intervals)})
    return rows


def _ends(intervals: Mapping[str, Interval | None]) -> dict[str, float | None]:
    ends: dict[str, float | None] = {}
    for name, interval in intervals.items():
        ends[f"{name}_lower"], ends[f"{name}_upper"] = interval or (None, None)
    return ends


def page_tables(result: PerformanceResult) -> list[TextTable]:
    tables = [_scores_table(result)]
    if any(model.versus_first for model in result.models):
        tables.append(_differences_table(result.models))
    return tables + [_segments_table(model, result) for model in result.models if model.segments]


def _scores_table(result: PerformanceResult) -> TextTable:
    """A row for each metric, and a column for each model and constant."""
    columns = [*result.models, *constants(result.models)]
    metrics = dict.fromkeys(metric for model in columns for metric in model.metrics)
    rows = [[capitalized(metric_name(metric)), *(_score(model, metric) for model in columns)] for metric in metrics]
    title = "Scores, with 95% intervals" if result.models[0].intervals else "Scores"
    classes = dict.fromkeys(model.mean_output or "" for model in result.models if model.scale == "probability")
    if any(classes):
        title += f", and means for the class {joined(classes)}"
    if result.threshold is not None:
        title += f", at a threshold of {result.threshold:g}"
    return TextTable(title, ["Metric", *map(_with_power, columns)], rows, is_folded=False)


def _score(scored: ModelPerformance | Segment, metric: str) -> str:
    value = format_metric(metric, scored.metrics.get(metric))
    interval = scored.intervals.get(metric)
    return value if interval is None else f"{value} ({format_interval(metric, interval)})"


def _differences_table(models: Sequence[ModelPerformance]) -> TextTable:
    first, *others = models
    rows = []
    for metric in dict.fromkeys(metric for model in others for metric in model.versus_first):
        cells = [_difference(model.versus_first.get(metric), metric) for model in others]
        rows.append([capitalized(metric_name(metric)), *cells])
    title = f"Each score minus that of {first.name}, with 95% intervals"
    return TextTable(title, ["Metric", *(model.name for model in others)], rows)


def _difference(paired: MetricDifference | None, metric: str) -> str:
    if paired is None:
        return number(None)
    text = format_difference(metric, paired.difference)
    if paired.interval is None:
        return text
    return f"{text} ({format_interval(metric, paired.interval, of_difference=True)})"


def _segments_table(model: ModelPerformance, result: PerformanceResult) -> TextTable:
    metrics = [*segment_metrics([model]), *(name for name in MEANS if name in model.metrics)]
    header = [str(result.by), "Rows", *(capitalized(metric_name(metric)) for metric in metrics)]
    rows = []
    for segment in model.segments:
        rows.append([segment_label(segment), f"{segment.n_rows:,}", *(_score(segment, metric) for metric in metrics)])
    return TextTable(f"{model.name}, by {result.by}, with 95% intervals", header, rows)


def segment_metrics(models: Sequence[ModelPerformance]) -> list[str]:
    """The few that tables and charts show for each segment."""
    of_decisions = [name for name in ("precision", "recall") if all(name in model.metrics for model in models)]
    return [*common_metrics(models)[:1], *of_decisions]


def segment_label(segment: Segment) -> str:
    return f"{segment.label} (small)" if segment.is_small else segment.label


def _with_power(model: ModelPerformance) -> str:
    """Tweedie deviances of any power share a row, so a column's name gives its own."""
    if "tweedie_deviance" not in model.metrics:
        return model.name
    return f"{model.name} (power {model.deviance_power:g})"


def constants(models: Sequence[ModelPerformance]) -> list[ModelPerformance]:
    """The baselines, as models. Models share one, unless their baselines differ in some metric."""
    found: list[ModelPerformance] = []
    for model in models:
        if not model.baseline:
            continue
        for index, constant in enumerate(found):
            shared = constant.metrics.keys() & model.baseline.keys()
            if all(_is_same(constant.metrics[metric], model.baseline[metric]) for metric in shared):
                power = model.deviance_power if "tweedie_deviance" in model.baseline else constant.deviance_power
                merged = {"metrics": constant.metrics | model.baseline, "deviance_power": power}
                found[index] = constant.model_copy(update=merged)
                break
        else:
            name = f"{CONSTANT}, as for {model.name}" if found else CONSTANT
            found.append(model.model_copy(update={"name": name, "metrics": model.baseline, "intervals": {}}))
    return found


def _is_same(first: float | None, second: float | None) -> bool:
    """But for rounding, since each model's constant is fitted through its own link."""
    if first is None or second is None:
        return first is second
    return isclose(first, second, rel_tol=1e-5, abs_tol=1e-12)
