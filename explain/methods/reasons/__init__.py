"""Reasons: the few features that most move each case's prediction, in words."""

from explain.methods.reasons.method import Reasons
from explain.methods.reasons.plot import ReasonsView
from explain.methods.reasons.result import ReasonsResult

__all__ = ["Reasons", "ReasonsResult", "ReasonsView"]
