"""Shapley values from their definition: a loop over all subsets of the features."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd


def by_definition(predict, cases, background, weights=None, players=None):
    """`[case, player, output]`. `players` has the features of each, and by default each feature is one."""
    players = players or {feature: [feature] for feature in cases.columns}
    names = list(players)
    n = len(names)
    subsets = [frozenset(subset) for size in range(n + 1) for subset in combinations(names, size)]
    subset_of, case_of, row_of = np.indices((len(subsets), len(cases), len(background))).reshape(3, -1)
    both = pd.concat([cases, background])
    mixed = {}
    for name in names:
        is_own = np.array([name in subset for subset in subsets])[subset_of]
        for feature in players[name]:
            mixed[feature] = both[feature].iloc[np.where(is_own, case_of, len(cases) + row_of)].reset_index(drop=True)
    predictions = predict(pd.DataFrame(mixed)[cases.columns]).reshape(len(subsets), len(cases), len(background), -1)
    value_of = dict(zip(subsets, np.average(predictions, axis=2, weights=weights), strict=True))
    contributions = [
        sum(
            factorial(len(s)) * factorial(n - len(s) - 1) * (value_of[s | {name}] - value_of[s])
            for s in subsets
            if name not in s
        )
        for name in names
    ]
    return np.stack(contributions, axis=1) / factorial(n)


def on_scale(predictions, scale):
    if scale == "log_odds" and predictions.shape[1] == 1:
        return np.log(predictions / (1 - predictions))
    if scale == "log_odds":
        logarithms = np.log(predictions)
        return (logarithms - logarithms.mean(axis=1, keepdims=True)) * (2 if predictions.shape[1] == 2 else 1)
    return np.log(predictions) if scale == "log" else predictions
