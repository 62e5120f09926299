"""Which pairs of features are shown if the request names none."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from explain.core.dimensions import Dimensions
from explain.core.h_statistic import count_predictions, h_statistics
from explain.core.plan import ModelPlan
from explain.core.sampling import generator
from explain.core.screening import USUAL_LIMIT
from explain.core.stages import Stages
from explain.methods.partial_dependence_2d.result import FeaturePair

N_DEFAULT_PAIRS = 3
# The pairs are sought among this many features, those that interact most, and on this many rows.
N_CANDIDATES = 5
N_SEARCH_ROWS = 128


def default_pairs(plans: Sequence[ModelPlan[None]], features: list[str], seed: int) -> Stages[list[FeaturePair]]:
    """The pairs that interact most, over all models. Where nothing interacts, those with the largest effects."""
    if comb(len(features), 2) <= N_DEFAULT_PAIRS:
        return [pair for pair in combinations(features, 2) if any(takes_both(plan, pair) for plan in plans)]

    sample = plans[0].sample
    chosen = np.sort(generator(seed, "pairs").permutation(len(sample))[:N_SEARCH_ROWS])
    by_model = yield from h_statistics(plans, features, sample[chosen], n_top=N_CANDIDATES, on_link=True)

    scores: dict[FeaturePair, float] = defaultdict(float)
    for model in by_model:
        for statistic in model.pairs:
            first, second = sorted(statistic.features, key=features.index)
            # Dividing by the spread gives each model an equal say, whatever the units of its predictions.
            scores[first, second] += statistic.total_strength / (model.prediction_spread or 1)
    return sorted(scores, key=lambda pair: -scores[pair])[:N_DEFAULT_PAIRS]


def count_search_predictions(dimensions: Dimensions, named: list[str] | None, n_rows: int) -> float:
    """About how many predictions it takes of one model to find the default pairs among the named features."""
    features = USUAL_LIMIT.expected(dimensions, named)
    if comb(len(features), 2) <= N_DEFAULT_PAIRS:
        return 0
    n_screening = USUAL_LIMIT.n_screening_predictions(dimensions, named, n_rows)
    return n_screening + count_predictions(dimensions, features, min(n_rows, N_SEARCH_ROWS), N_CANDIDATES)


def takes_both(plan: ModelPlan[None], pair: FeaturePair) -> bool:
    return len(plan.features_among(pair)) == 2
