"""Which lines are drawn for a set of curves, in which colours and in which panels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from explain.plotting.effects.curves import Curve, CurveSet, group_by
from explain.plotting.effects.findings import N_FINDINGS
from explain.plotting.panels.vega import Series
from explain.plotting.selection import MAX_SERIES, quantity
from explain.wording import capitalized


@dataclass(frozen=True)
class Trace:
    """One line of a panel, or one column of a table. Traces with the same feature, subtitle and axis share a panel."""

    curve: Curve
    series: Series
    """Its label and colour."""
    subtitle: str
    axis: str
    """The title of the axis along which its values are measured."""


def make_traces(curve_set: CurveSet, curves: Sequence[Curve]) -> list[Trace]:
    """Colour tells apart the groups if there are any, or else the classes if there are several, or else the models."""
    output_positions = {output: position for position, output in enumerate(drawn_outputs(curves))}
    n_models = len({curve.model for curve in curves})
    has_several_classes = len({(curve.model, curve.output) for curve in curves}) > n_models

    traces = []
    for curve in curves:
        if curve.output not in output_positions:
            continue
        subtitle = curve.model if curve_set.has_several_models else ""
        axis = _axis_title(curve_set, curve.scale, curve.output)
        if curve.groups:
            for position, (label, values) in enumerate(curve.groups):
                traces.append(Trace(replace(curve, values=values), Series(label, position), subtitle, axis))
        elif has_several_classes:
            series = Series(curve.output, output_positions[curve.output])
            traces.append(Trace(curve, series, subtitle, _axis_title(curve_set, curve.scale, None)))
        else:
            traces.append(Trace(curve, Series(curve.model, curve.place), "", axis))
    return traces


def drawn_outputs(curves: Sequence[Curve]) -> list[str]:
    """The curves' outputs, in their order. Of more classes than there are colours, those that vary most.

    The class of which a finding speaks comes first, even if it varies with that one feature alone.
    """
    by_feature = list(group_by(curves, lambda curve: curve.feature).values())
    in_findings = {max(own, key=lambda curve: curve.spread).output for own in by_feature[:N_FINDINGS]}
    by_output = group_by(curves, lambda curve: curve.output)
    ranked = sorted(by_output, key=lambda output: -sum(curve.spread for curve in by_output[output]))
    ranked.sort(key=lambda output: output not in in_findings)
    return [output for output in by_output if output in ranked[:MAX_SERIES]]


def group_by_panel(traces: Iterable[Trace]) -> list[list[Trace]]:
    return list(group_by(traces, lambda trace: (trace.curve.feature, trace.subtitle, trace.axis)).values())


def _axis_title(curve_set: CurveSet, scale: str, output: str | None) -> str:
    measured = quantity(output, scale, curve_set.target)
    return f"Change in {measured}" if curve_set.is_relative else capitalized(measured)
