"""Fairness: how a model's predictions and errors differ between groups, and which features carry the gaps."""

from explain.methods.fairness.method import Fairness
from explain.methods.fairness.plot import FairnessView
from explain.methods.fairness.result import FairnessResult

__all__ = ["Fairness", "FairnessResult", "FairnessView"]
