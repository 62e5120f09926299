"""Testing the proposed slices on the confirming rows, and leaving out those that repeat another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from explain.methods.weak_spots.columns import Slice
from explain.methods.weak_spots.contrasts import ScoredRows
from explain.methods.weak_spots.row_errors import Score
from explain.methods.weak_spots.search import Candidate
from explain.methods.weak_spots.split import Split
from explain.values import Bools, Floats

# The chance of confirming any slice of pure noise. It is shared equally among all that are tried (Bonferroni).
ALPHA = 0.025
# A slice's mean loss must be at least this many times the rest's. In a large table, far less would be significant.
MIN_LOSS_RATIO = 1.15
# A slice within a listed one must have this many times the mean loss of that one's other rows.
MIN_INNER_LOSS_RATIO = 2
MIN_CONFIRMING_ROWS = 10
# In standard errors: what a condition must add, and what a slice must add to those that it overlaps.
MIN_CONDITION_Z = 1.645
MIN_ADDED_Z = 2.5
# Two slices are near copies if they share this much of the rows that either has.
MAX_OVERLAP = 0.5
# A slice lies within another if that holds this share of its rows.
WITHIN = 0.5


@dataclass(frozen=True)
class Confirmed:
    rules: Slice
    score: Score
    z_score: float
    """Of that score, against the other confirming rows."""
    has_high_loss: bool
    """If not, only its bias was confirmed."""
    inside: Bools
    """For each confirming row."""

    @property
    def features(self) -> set[str]:
        return {rule.column.name for rule in self.rules}


def confirm(
    candidates: Sequence[Candidate], loss_score: Score, losses: Floats, split: Split, n_models: int
) -> list[Confirmed]:
    """The slices that pass. `loss_score` is what is tested, and `losses` are the same without any cap."""
    critical_z = NormalDist().inv_cdf(1 - ALPHA / (len(candidates) * n_models))
    tested_loss = ScoredRows.of(split.confirming, loss_score.values, split.weights)
    plain_loss = ScoredRows.of(split.confirming, losses, split.weights)

    def tested(rules: Slice, score: Score) -> Confirmed | None:
        inside = tested_loss.members(rules)
        if np.count_nonzero(inside) < MIN_CONFIRMING_ROWS:
            return None
        z_score = ScoredRows.of(split.confirming, score.values, split.weights).z_score(inside, ~inside)
        is_material = plain_loss.mean(inside) >= MIN_LOSS_RATIO * plain_loss.mean(~inside)
        has_high_loss = is_material and tested_loss.z_score(inside, ~inside) >= critical_z
        is_confirmed = z_score >= critical_z and (has_high_loss or score.is_of_bias)
        return Confirmed(rules, score, z_score, has_high_loss, inside) if is_confirmed else None

    passed = []
    for candidate in candidates:
        # Only a slice that passes as it was proposed is simplified, so that is no second chance.
        if tested(candidate.rules, candidate.score) is None:
            continue
        scored = ScoredRows.of(split.confirming, candidate.score.values, split.weights)
        rules = scored.without_stray_levels(candidate.rules, MIN_CONDITION_Z)
        simpler = tested(scored.simplified(rules, MIN_CONDITION_Z), candidate.score)
        if simpler is not None:
            passed.append(simpler)
    return _without_repeats(passed, plain_loss, split)


def _without_repeats(passed: Sequence[Confirmed], plain_loss: ScoredRows, split: Split) -> list[Confirmed]:
    """Faults come first, so that a slice that is merely hard never displaces one."""

    def priority(found: Confirmed) -> tuple[bool, bool, float]:
        return found.has_high_loss, found.score.is_of_fault, found.z_score

    kept: list[Confirmed] = []
    for found in sorted(passed, key=priority, reverse=True):
        if any(_is_near_copy(found, other) for other in kept):
            continue
        # A fault is news even within a slice that is hard.
        rivals = [other.inside for other in kept if other.score.is_of_fault or not found.score.is_of_fault]
        scored = ScoredRows.of(split.confirming, found.score.values, split.weights)
        news = _beside(found, rivals, scored, plain_loss) if rivals else found
        if news is not None:
            kept.append(news)
    return kept


def _beside(found: Confirmed, rivals: Sequence[Bools], scored: ScoredRows, plain_loss: ScoredRows) -> Confirmed | None:
    """What a slice adds to those that are listed already, if anything."""
    inside = found.inside
    around = [other for other in rivals if np.count_nonzero(inside & other) >= WITHIN * np.count_nonzero(inside)]
    for other in around:
        own = inside & other
        others = ~inside & other
        is_much_worse = plain_loss.mean(own) >= MIN_INNER_LOSS_RATIO * plain_loss.mean(others)
        if not is_much_worse or scored.z_score(own, others) < MIN_ADDED_Z:
            return None
    if around:
        return found

    is_free = ~np.any(rivals, axis=0)
    own = inside & is_free
    others = ~inside & is_free
    if scored.z_score(own, others) < MIN_ADDED_Z:
        return None
    if plain_loss.mean(own) >= MIN_LOSS_RATIO * plain_loss.mean(others):
        return found
    return replace(found, has_high_loss=False) if found.score.is_of_bias else None


def _is_near_copy(found: Confirmed, other: Confirmed) -> bool:
    n_shared = np.count_nonzero(found.inside & other.inside)
    if found.features == other.features:
        return bool(n_shared >= WITHIN * min(np.count_nonzero(found.inside), np.count_nonzero(other.inside)))
    return bool(n_shared >= MAX_OVERLAP * np.count_nonzero(found.inside | other.inside))
