"""Beam search for the slice whose mean score stands out most, among conditions on bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from explain.methods.weak_spots.columns import Bins, Slice
from explain.methods.weak_spots.histograms import COST, NET_QUALITY, best_conditions
from explain.values import Floats

# How many slices of each length are given a further condition.
BEAM_WIDTH = 16
# Of more features than this, only those that do best alone are combined.
MAX_COMBINED_FEATURES = 64
N_POLISHING_PASSES = 2


class Step(NamedTuple):
    """A condition on the bins of one feature."""

    feature: int
    shape: int
    mask: int
    cost: float


@dataclass(frozen=True)
class Path:
    steps: tuple[Step, ...]
    net_quality: float
    """Its quality, less the costs of its conditions."""


class Beam:
    """The search rows in bins, ready for any score."""

    def __init__(self, bins: Sequence[Bins], weights: Floats, min_rows: int, n_features: int | None = None) -> None:
        self._bins = bins
        self._codes = np.ascontiguousarray(np.array([feature.codes for feature in bins]).T)
        self._n_bins = np.array([len(feature.labels) + 1 for feature in bins], dtype=np.int64)
        self._is_ordered = np.array([feature.is_ordered for feature in bins])
        self._weights = weights
        self._squared_weights = np.square(weights)
        self._min_rows = min_rows
        # The best of this many useless features gains about so much by chance.
        self._feature_cost = 2 * log(n_features or len(bins))

    def best_slice(self, scores: Floats, max_conditions: int) -> tuple[Slice, float]:
        """The best slice and its net quality, for scores with a mean of 0 and a variance of 1. It may have no rule."""
        weighted_scores = self._weights * scores
        if len(self._bins) > MAX_COMBINED_FEATURES:
            return self._narrowed(weighted_scores).best_slice(scores, max_conditions)

        best = Path((), -np.inf)
        beam = [Path((), 0)]
        for _ in range(max_conditions):
            beam = self._extended([path.steps for path in beam], weighted_scores, BEAM_WIDTH)
            if not beam:
                break
            polished = self._polished(beam[0], weighted_scores)
            beam[0] = polished
            if polished.net_quality > best.net_quality:
                best = polished
        return tuple(self._bins[step.feature].rule(step.mask) for step in best.steps), best.net_quality

    def _narrowed(self, weighted_scores: Floats) -> "Beam":
        _, merits = self._conditions([()], weighted_scores)
        qualities = merits[0, :, :, NET_QUALITY].max(axis=1)
        kept = np.sort(np.argsort(-qualities, kind="stable")[:MAX_COMBINED_FEATURES])
        return Beam([self._bins[feature] for feature in kept], self._weights, self._min_rows, len(self._bins))

    def _polished(self, path: Path, weighted_scores: Floats) -> Path:
        """Each condition was chosen before the later ones. So try to replace it, given all the others."""
        if len(path.steps) < 2:
            return path
        for _ in range(N_POLISHING_PASSES):
            before = path
            for _ in path.steps:
                # The first step is taken off and its replacement goes last, so each step has its turn.
                replaced = self._extended([path.steps[1:]], weighted_scores, 1)
                path = replaced[0] if replaced else path
            if path.net_quality <= before.net_quality + 1e-9:
                break
        return path

    def _extended(self, parents: Sequence[tuple[Step, ...]], weighted_scores: Floats, count: int) -> list[Path]:
        """The best slices with one more condition. No two have the same shapes on the same features."""
        masks, merits = self._conditions(parents, weighted_scores)
        costs = np.array([sum(step.cost for step in steps) + self._feature_cost for steps in parents])
        qualities = merits[..., NET_QUALITY] - costs[:, None, None]
        paths: dict[frozenset[tuple[int, int]], Path] = {}
        for position in np.argsort(-qualities, axis=None, kind="stable"):
            parent, feature, shape = at = tuple(map(int, np.unravel_index(position, qualities.shape)))
            if len(paths) == count or qualities[at] == -np.inf:
                break
            cost = float(merits[at][COST]) + self._feature_cost
            steps = (*parents[parent], Step(feature, shape, int(masks[at]), cost))
            key = frozenset((step.feature, step.shape) for step in steps)
            paths.setdefault(key, Path(steps, float(qualities[at])))
        return list(paths.values())

    def _conditions(self, parents: Sequence[tuple[Step, ...]], weighted_scores: Floats) -> tuple[np.ndarray, Floats]:
        features = np.array([[step.feature for step in steps] for steps in parents], dtype=np.int64)
        masks = np.array([[step.mask for step in steps] for steps in parents], dtype=np.uint64)
        return best_conditions(
            self._codes,
            self._n_bins,
            self._is_ordered,
            weighted_scores,
            self._squared_weights,
            features,
            masks,
            self._min_rows,
        )
