"""The deviance that a regressor was fitted under, as its settings state it."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn import compose, ensemble, linear_model, model_selection, neural_network, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from explain.models.files.save import dump_model
from explain.models.model import Model
from tests.support.releases import IS_SKLEARN_1_5
from tests.support.zoo import NUMBERS, houses

POISSON = linear_model.PoissonRegressor()
GAMMA = linear_model.GammaRegressor()
FEW = {"n_estimators": 2, "n_jobs": 1}

POWERS = [
    (POISSON, 1),
    (GAMMA, 2),
    (linear_model.TweedieRegressor(power=1.3), 1.3),
    (linear_model.TweedieRegressor(power=0, link="log"), None),
    (linear_model.Ridge(), None),
    (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=2), 1),
    (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=2), 2),
    (ensemble.HistGradientBoostingRegressor(max_iter=2), None),
    (tree.DecisionTreeRegressor(criterion="poisson", max_depth=2), 1),
    (ensemble.RandomForestRegressor(2, criterion="poisson", max_depth=2), 1),
    (xgb.XGBRegressor(objective="count:poisson", **FEW), 1),
    (xgb.XGBRegressor(objective="reg:gamma", **FEW), 2),
    (xgb.XGBRegressor(objective="reg:tweedie", tweedie_variance_power=1.3, **FEW), 1.3),
    (xgb.XGBRegressor(objective="survival:cox", **FEW), None),
    (lgb.LGBMRegressor(objective="poisson", verbose=-1, **FEW), 1),
    (lgb.LGBMRegressor(objective="gamma", verbose=-1, **FEW), 2),
    (lgb.LGBMRegressor(objective="tweedie", tweedie_variance_power=1.3, verbose=-1, **FEW), 1.3),
    (lgb.LGBMRegressor(verbose=-1, **FEW), None),
    (model_selection.GridSearchCV(make_pipeline(StandardScaler(), GAMMA), {}, cv=2), 2),
    (ensemble.BaggingRegressor(POISSON, 2), 1),
    (ensemble.VotingRegressor([("poisson", POISSON), ("gamma", GAMMA)]), None),
    (ensemble.StackingRegressor([("poisson", POISSON)], GAMMA, cv=2), 2),
    (compose.TransformedTargetRegressor(POISSON, func=np.sqrt, inverse_func=np.square), None),
]
if not IS_SKLEARN_1_5:
    POWERS.append((neural_network.MLPRegressor(loss="poisson", hidden_layer_sizes=2, max_iter=2), 1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("estimator", "power"), POWERS, ids=lambda value: type(value).__name__)
def test_a_model_knows_its_deviance_live_and_from_a_file(estimator, power, load):
    table = houses()
    estimator.fit(table[NUMBERS] / table[NUMBERS].std(), 1 + table["visits"])
    forms = [estimator]
    if isinstance(estimator, xgb.XGBModel):
        forms.append(estimator.get_booster())
    if isinstance(estimator, lgb.LGBMModel):
        forms.append(estimator.booster_)
    for form in forms:
        assert Model.of(form).info.deviance_power == power
        assert load(dump_model(form)).info.deviance_power == power
