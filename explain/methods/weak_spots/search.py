"""Proposing slices from the search rows alone.

Each round finds the best slice for one score, and then takes that slice's mean off its rows. The next round so finds
something else, which may be a worse slice within it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from explain.methods.weak_spots.beam import Beam
from explain.methods.weak_spots.columns import Bins, Slice
from explain.methods.weak_spots.contrasts import ROUNDING, ScoredRows
from explain.methods.weak_spots.row_errors import Score
from explain.methods.weak_spots.split import Split
from explain.methods.weak_spots.thresholds import refined

# A slice needs this many search rows, and so about 50 in all.
MIN_SEARCH_ROWS = 20
# A condition must keep out rows that score lower by this many standard errors. It was the best of many.
MIN_CONDITION_Z = 2.5
# Where the excess loss has its own search, that of the plain loss adds only slices that are hard. A few will do.
MAX_HARD_SLICES = 3


@dataclass(frozen=True)
class Candidate:
    rules: Slice
    score: Score
    """The one for which it was found."""


def propose(
    bins: Sequence[Bins], scores: Sequence[Score], split: Split, max_conditions: int, most: int
) -> list[Candidate]:
    """At most `most` slices. The scores, of which the first is the loss, take turns until none beats chance."""
    beam = Beam(bins, split.weights[split.search], MIN_SEARCH_ROWS)
    searches = deque(_rounds(beam, score, split, max_conditions) for score in scores)
    if any(score.is_of_fault and not score.is_of_bias for score in scores):
        searches[0] = islice(searches[0], MAX_HARD_SLICES)
    candidates: list[Candidate] = []
    while searches and len(candidates) < most:
        search = searches.popleft()
        candidate = next(search, None)
        if candidate is not None:
            candidates.append(candidate)
            searches.append(search)
    return candidates


def _rounds(beam: Beam, score: Score, split: Split, max_conditions: int) -> Iterator[Candidate]:
    weights = split.weights[split.search]
    scores = score.values[split.search]
    rounding = ROUNDING * np.abs(scores).max()
    scores = scores - np.average(scores, weights=weights)
    # The slice with the highest loss is always worth one test, which matters in a small table.
    min_quality = 0 if score.is_of_fault else -np.inf
    while True:
        spread = np.linalg.norm(weights * scores) / np.linalg.norm(weights)
        if spread <= rounding:
            return
        scored = ScoredRows(split.search, scores / spread, weights)
        rules, quality = beam.best_slice(scored.scores, max_conditions)
        if quality <= min_quality:
            return
        min_quality = 0

        rules = refined(scored.simplified(rules, MIN_CONDITION_Z), scored.scores, weights, MIN_SEARCH_ROWS)
        yield Candidate(rules, score)
        inside = scored.members(rules)
        scores = scores - spread * np.where(inside, scored.mean(inside), scored.mean(~inside))
