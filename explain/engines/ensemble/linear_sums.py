"""A sum of many linear models of the same columns, as in bagging, run as one member.

Without a link, the sum is itself a linear model. In a sum of logistic models, the odds factorise:

    exp(-margin) = exp(-(the terms of the columns that stay)) * exp(-(the terms of the donor's columns))

So a variant takes a product and a division for each model, and no exponential.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import uint64

from explain.compiled import kernel
from explain.engines.base import Engine, Swap
from explain.engines.converters import dense
from explain.engines.ensemble.members import Member
from explain.engines.linear import LinearEngine
from explain.models import links
from explain.values import Floats, Ints

# Beyond this, a factor could overflow although the product would not.
MAX_EXPONENT = 700.0


class LogisticSumEngine(Engine):
    """Its margin is the sum of the sigmoids of the margins of `linear`."""

    name = "linear"
    link = links.IDENTITY
    n_margins = 1

    def __init__(self, linear: LinearEngine) -> None:
        self.linear = linear
        self.cost = float(linear.n_margins)

    def margins_cost(self) -> float:
        return self.linear.cost * self.linear.n_margins

    def encode(self, inputs: Any) -> Floats:
        return dense(inputs)

    def margins(self, cases: Floats) -> Floats:
        return _sum_of_sigmoids(self.linear.margins(cases))

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        own_margins = self.linear.margins(cases)
        own_sums = _sum_of_sigmoids(own_margins)
        varied = []
        for swap in swaps:
            added = self.linear.contribution(donors, swap.columns)
            removed = self.linear.contribution(cases, swap.columns)
            staying = own_margins - removed
            picks = np.ascontiguousarray(np.atleast_2d(swap.picks), np.int64)
            if max(np.abs(added).max(initial=0), np.abs(staying).max(initial=0)) <= MAX_EXPONENT:
                sums = _sums_from_odds(np.exp(-staying, order="C"), np.exp(-added.T, order="C"), picks)
            else:
                terms = zip(staying.T, added.T, strict=True)
                sums = np.sum([links.sigmoid(rest[:, None] + new[picks]) for rest, new in terms], axis=0)
            is_same = (donors[:, swap.columns][picks] == cases[:, None, swap.columns]).all(axis=2)
            varied.append(np.where(is_same, own_sums, sums)[..., None])
        return varied


def merged(members: Sequence[Member]) -> Sequence[Member]:
    """One member whose output is the sum of theirs, if they are all linear or all logistic. Otherwise the same."""
    engines = [each.engine for each in members if isinstance(each.engine, LinearEngine) and each.encoding]
    link = members[0].engine.link
    is_known = link is links.IDENTITY or link is links.SHARE
    if not is_known or len(engines) < len(members) or any(engine.link is not link for engine in engines):
        return members

    used = np.unique(np.concatenate([member.sources for member in members]))
    by_member = np.zeros((len(members), len(used), engines[0].n_margins))
    for coefficients, member, each in zip(by_member, members, engines, strict=True):
        np.add.at(coefficients, np.searchsorted(used, member.sources), each.coefficients)
    intercepts = np.array([np.broadcast_to(each.intercepts, each.n_margins) for each in engines])
    engine: Engine
    if link is links.IDENTITY:
        engine = LinearEngine(by_member.sum(axis=0), intercepts.sum(axis=0), link)
    else:
        engine = LogisticSumEngine(LinearEngine(by_member[..., 0].T, intercepts[:, 0], links.IDENTITY))
    engine.tolerance = max(each.tolerance for each in engines)
    example = np.sum([member.example for member in members], axis=0)
    return [Member(engine, lambda inputs: dense(inputs)[:, used], used, example, members[0].encoding)]


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache."""
    _sums_from_odds(np.ones((1, 1)), np.ones((1, 1)), np.zeros((1, 1), np.int64))


def _sum_of_sigmoids(margins: Floats) -> Floats:
    return np.asarray(links.sigmoid(margins).sum(axis=1, keepdims=True))


@kernel
def _sums_from_odds(of_cases: Floats, of_donors: Floats, picks: Ints) -> Floats:
    """`[case, variant]`, from `[case, model]` and `[model, donor]`. `picks` has a row for each case, or one for all."""
    n_models = len(of_donors)
    n_variants = picks.shape[1]
    sums = np.zeros((len(of_cases), n_variants))
    of_variants = np.empty((n_models, n_variants))
    for case in range(len(of_cases)):
        if case < len(picks):
            for model in range(n_models):
                for variant in range(n_variants):
                    of_variants[model, variant] = of_donors[model, uint64(picks[case, variant])]
        for model in range(n_models):
            odds = of_cases[case, model]
            for variant in range(n_variants):
                sums[case, variant] += 1 / (1 + odds * of_variants[model, variant])
    return sums
