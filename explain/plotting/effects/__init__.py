"""How curves of a prediction along one feature are shown: for partial dependence, ALE and a white box's terms."""

from explain.plotting.effects.curves import Curve, CurveSet
from explain.plotting.effects.figures import effect_figure
from explain.plotting.effects.findings import effect_findings, effect_headlines
from explain.plotting.effects.tables import effect_tables

__all__ = ["Curve", "CurveSet", "effect_figure", "effect_findings", "effect_headlines", "effect_tables"]
