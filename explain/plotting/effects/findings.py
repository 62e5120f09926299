"""Sentences about curves, such as "As area goes from 30 to 120, the predicted rent rises by 1,150"."""

from collections.abc import Mapping, Sequence

from explain.plotting.effects.curves import Curve, CurveSet, group_by
from explain.plotting.effects.shapes import Points, Shape, missing_value_shift, shape_of
from explain.plotting.headlines import Concern, Headline
from explain.plotting.selection import ChartSelection, quantity
from explain.wording import apart, chance, joined, points

N_FINDINGS = 3


def effect_findings(curve_set: CurveSet) -> list[str]:
    """One finding for each of the first few features."""
    by_feature = group_by(curve_set.selected(ChartSelection()), lambda curve: curve.feature)
    return [_finding(curve_set, curves) for curves in list(by_feature.values())[:N_FINDINGS]]


def effect_headlines(curve_set: CurveSet) -> list[Headline]:
    """The two extremes of the first feature's largest curve. Its whole shape would be too much for a summary."""
    curves = curve_set.selected(ChartSelection())
    of_first = [curve for curve in curves if curve.feature == curves[0].feature and curve.spread]
    if not of_first:
        return []
    curve = max(of_first, key=lambda one: one.spread)
    lowest = min(curve.values)
    highest = max(curve.values)
    if curve.scale == "probability" and curve.output != "expected_rank":
        low, high = chance(lowest), chance(highest)
    else:
        low, high = apart([lowest, highest], highest - lowest)
    at_low, at_high = points([curve.grid[curve.values.index(value)] for value in (lowest, highest)])
    measured = quantity(curve.output, curve.scale, curve_set.target)
    whose = f" in {curve.model}" if curve_set.has_several_models else ""
    text = (
        f"If only {curve.feature} is changed, the average {measured}{whose} goes from {low} at {at_low} "
        f"to {high} at {at_high}."
    )
    return [Headline(Concern.NEUTRAL, text)] if low != high else []


def _finding(curve_set: CurveSet, curves: Sequence[Curve]) -> str:
    """Of one feature's curves, describes the output that varies most, in each model that has it."""
    largest = max(curves, key=lambda curve: curve.spread)
    if not largest.spread:
        return f"Changing {largest.feature} does not move the average prediction."
    comparable = [curve for curve in curves if curve.output == largest.output and curve.scale == largest.scale]
    measured = quantity(largest.output, largest.scale, curve_set.target)
    opening = f"{_opening(largest)}, the {measured}"
    shapes = {curve.model: shape_of(curve, curve_set) for curve in comparable}
    if curve_set.has_several_models and any(shape.is_long for shape in shapes.values()):
        (first, shape), *others = shapes.items()
        sentences = [f"{opening} in {first} {_whole(shape)}."]
        sentences += [f"In {model}, it {_whole(shape)}." for model, shape in others]
    else:
        sentences = [f"{opening} {joined(_clauses(shapes, curve_set.has_several_models))}."]
    return " ".join(sentences + _on_missing_values(comparable, curve_set.has_several_models))


def _opening(curve: Curve) -> str:
    described = Points.of(curve, are_bins=False)
    if not described.is_ordered:
        return f"Depending on {curve.feature}"
    first, last = points([described.grid[0], described.grid[-1]])
    return f"As {curve.feature} goes from {first} to {last}"


def _whole(shape: Shape) -> str:
    return " ".join(filter(None, [shape.verb, shape.size, shape.extremes]))


def _clauses(shapes: Mapping[str, Shape], names_models: bool) -> list[str]:
    """A clause for each model. It does not repeat the verb or the extremes of the clause before."""
    clauses = []
    previous = Shape(verb="")
    for model, shape in shapes.items():
        phrases = [
            shape.verb if shape.verb != previous.verb else "",
            shape.size,
            f"in {model}" if names_models else "",
            shape.extremes if shape.extremes != previous.extremes else "",
        ]
        clauses.append(" ".join(filter(None, phrases)))
        previous = shape
    return clauses


def _on_missing_values(curves: Sequence[Curve], names_models: bool) -> list[str]:
    """One sentence, or none."""
    shifts = {curve.model: missing_value_shift(curve) for curve in curves}
    clauses = [f"{shift} in {model}" if names_models else shift for model, shift in shifts.items() if shift]
    return [f"Where {curves[0].feature} is missing, it lies {joined(clauses)}."] if clauses else []
