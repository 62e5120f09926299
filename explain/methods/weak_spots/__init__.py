"""Weak spots: the slices of the rows where a model errs most."""

from explain.methods.weak_spots.method import WeakSpots
from explain.methods.weak_spots.plot import WeakSpotsView
from explain.methods.weak_spots.result import WeakSpotsResult

__all__ = ["WeakSpots", "WeakSpotsResult", "WeakSpotsView"]
