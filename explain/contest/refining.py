"""Fitting white boxes, and judging and improving them without a look at any test row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from explain.contest.arena import Arena
from explain.contest.candidates import Candidate, Refinement
from explain.contest.scores import Predictions, deciding_score
from explain.contest.splits import Split
from explain.contest.task import LOSSES
from explain.values import Bools, Value
from explain.whitebox.box import WhiteBox
from explain.whitebox.features import Design, Feature
from explain.whitebox.recipe import Encoding, Missing, TooFewRows, TreeSettings

# A smaller gain, as a share of the score, is as likely to be luck.
LEAST_GAIN = 0.001
MAX_LEFT_OUT = 40
_LEADING_NUMBER = re.compile(r"\s*(-?\d+(\.\d+)?)")


class Step(Value):
    change: str
    score: float | None
    """The deciding metric with this change, cross-validated. Null if it could not be fitted."""
    kept: bool


@dataclass(frozen=True)
class Refined:
    candidate: Candidate
    merit: float
    """Its cross-validated score, turned so that higher is better."""
    steps: list[Step]


def fit_white_box(arena: Arena, candidate: Candidate, design: Design, train: Bools) -> WhiteBox:
    if arena.task.is_regression_for(candidate.learner):
        return candidate.recipe.regress(design, arena.numbers, arena.weights * train)
    return candidate.recipe.classify(design, arena.classes, arena.weights * train, arena.task.kind == "ordinal")


def predict_with_white_box(arena: Arena, box: WhiteBox, design: Design, test: Bools) -> Predictions:
    return Predictions.of(arena, box.predict(design.values[:, test]), box.classes)


def refine(arena: Arena, candidate: Candidate, folds: list[Split]) -> Refined:
    """Try each change in turn, on top of those that were kept."""
    sign, merit = -1 if arena.terms.metric in LOSSES else 1, _merit(arena, candidate, folds)
    if not candidate.refine:
        return Refined(candidate, merit, [])

    def step(words: str, merit: float, kept: bool) -> Step:
        return Step(change=words, score=sign * merit if np.isfinite(merit) else None, kept=kept)

    steps = [step("as given", merit, True)]
    for change in candidate.refinements or list(_usual_refinements(arena, candidate)):
        changed = candidate.refined(change)
        trial = _merit(arena, changed, folds) if set(arena.names) - set(changed.exclude) else -np.inf
        steps.append(step(change.words, trial, bool(trial - LEAST_GAIN * abs(trial) > merit)))
        if steps[-1].kept:
            candidate, merit = changed, trial
    return Refined(candidate, merit, steps)


def _merit(arena: Arena, candidate: Candidate, folds: list[Split]) -> float:
    design, scores = arena.design_for(candidate), []
    for train, test in folds:
        try:
            box = fit_white_box(arena, candidate, design, train)
        except TooFewRows:
            continue
        scores.append(deciding_score(arena, predict_with_white_box(arena, box, design, test), test))
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) * (-1 if arena.terms.metric in LOSSES else 1) if defined else -np.inf


def _usual_refinements(arena: Arena, candidate: Candidate) -> Iterator[Refinement]:
    features, is_tree = arena.design_for(candidate).features, isinstance(candidate.recipe.settings, TreeSettings)
    if any(feature.has_gaps for feature in features):
        ways = [way for way in get_args(Missing) if way != candidate.missing and (is_tree or way != "keep")]
        yield from (Refinement(missing=way) for way in ways)
    if is_tree and any(feature.n_codes > 3 for feature in features):
        yield from (Refinement(encoding=way) for way in get_args(Encoding) if way != candidate.encoding)
    setting, values = ("cp", (0.003, 0.001)) if is_tree else ("penalty", (10, 100))
    if setting not in candidate.params:
        yield from (Refinement(params={setting: value}) for value in values)
    yield from (Refinement(recode={f.name: numbers}) for f in features if (numbers := _leading_numbers(f)))
    # Columns of many levels overfit most, so they go first.
    for feature in sorted(features, key=lambda feature: -feature.n_codes)[:MAX_LEFT_OUT]:
        yield Refinement(exclude=[feature.name])


def _leading_numbers(feature: Feature) -> dict[str, float] | None:
    """For levels such as `18-24` or `3 rooms`."""
    if feature.n_codes <= 3 or feature.has_others:
        return None
    found = {str(level): _LEADING_NUMBER.match(str(level)[:30]) for level in feature.levels or []}
    return {level: float(match[1]) for level, match in found.items() if match} if all(found.values()) else None
