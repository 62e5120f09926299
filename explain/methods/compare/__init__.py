"""What changed between two versions of a model, or between two periods of data."""

from explain.methods.compare.method import Compare
from explain.methods.compare.plot import CompareView
from explain.methods.compare.result import CompareResult

__all__ = ["Compare", "CompareResult", "CompareView"]
