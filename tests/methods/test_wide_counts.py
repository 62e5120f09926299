"""Counting the predictions of a request takes steps in proportion to the features."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from explain import Explainer, PermutationImportance
from explain.core.dimensions import Dimensions


class CountingList(list):
    n_passes = 0

    def __iter__(self):
        self.n_passes += 1
        return super().__iter__()


def test_importance_does_not_pass_over_all_features_for_each_one():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 30))).add_prefix("x")
    study = Explainer(Ridge().fit(X, X["x0"]), X, X["x0"]).study
    features = CountingList(X.columns)
    count = PermutationImportance(n_repeats=2).n_predictions(Dimensions(study, len(X), features))
    assert count == 20 * (1 + 30 * 2)
    assert features.n_passes < 5
