"""XGBoost forgets the `feature_weights` that `fit` was given."""

import numpy as np
import pytest
import xgboost

from explain.models.adapters.base import CannotRefit
from explain.models.pipelines.refitting import Refit

ROWS = np.random.default_rng(0).normal(size=(100, 6))
TARGET = 5 * ROWS[:, 0] + ROWS[:, 1]
WEIGHTS = np.array([20.0, 1, 1, 1, 1, 1])


@pytest.mark.filterwarnings("ignore:.*feature_weights.*deprecated")
@pytest.mark.parametrize("unit", ["tree", "level", "node"])
def test_feature_weights_are_kept_or_the_refit_is_refused(unit):
    settings = {"learning_rate": 0.02, "max_depth": 2, "n_jobs": 1, "random_state": 0, f"colsample_by{unit}": 0.5}
    Refit(xgboost.XGBRegressor(**settings).fit(ROWS, TARGET), seed=0)

    model = xgboost.XGBRegressor(**settings).fit(ROWS, TARGET, feature_weights=WEIGHTS)
    with pytest.raises(CannotRefit, match=r"set_params\(feature_weights"):
        Refit(model, seed=0)

    refit = Refit(model.set_params(feature_weights=WEIGHTS), seed=0).fit(ROWS, TARGET, None)
    np.testing.assert_allclose(refit.predict(ROWS), model.predict(ROWS))


@pytest.mark.filterwarnings("ignore:`XGBRFRegressor` is deprecated")  # from XGBoost 3.4
def test_a_forest_whose_trees_share_their_draws_is_not_refused():
    forest = xgboost.XGBRFRegressor(max_depth=1, colsample_bytree=0.2, tree_method="approx", n_jobs=1)
    Refit(forest.fit(ROWS, TARGET), seed=0)
