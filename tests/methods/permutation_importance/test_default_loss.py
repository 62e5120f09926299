"""The default loss follows the model, and deviances equal a loop over scikit-learn's."""

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from explain import Explainer, PermutationImportance
from explain.errors import InvalidRequest
from explain.plotting.selection import ChartSelection
from explain.plotting.view import view_of
from tests.support.books import FEATURES, loans, policies

POLICIES = policies()
FEW = policies(50, seed=1)
LOANS = loans()


def insurer(estimator, target="frequency"):
    return estimator.fit(POLICIES[FEATURES], POLICIES[target], sample_weight=POLICIES["exposure"])


def importance(models, table, roles, **options):
    return Explainer(models, table, **roles).run(PermutationImportance(**options))


def reasons(result):
    return [note.message for note in result.notes if note.code == "default-loss"]


def pair_deviances(model, feature, target, power, factors):
    """`[receiver, donor]`, from the deviance's definition."""
    y = FEW[[target]].to_numpy()
    m = np.column_stack([model.predict(FEW[FEATURES].assign(**{feature: value})) * factors for value in FEW[feature]])
    if power == 1:
        return 2 * (y * np.log(np.where(y > 0, y, 1) / m) - y + m)
    if power == 2:
        return 2 * (np.log(m / y) + y / m - 1)
    terms = y ** (2 - power) / (1 - power) / (2 - power) - y * m ** (1 - power) / (1 - power)
    return 2 * (terms + m ** (2 - power) / (2 - power))


@pytest.mark.parametrize("offset", [None, "log_exposure"])
@pytest.mark.parametrize(
    ("estimator", "target", "loss", "power"),
    [
        (PoissonRegressor(alpha=0), "frequency", "poisson_deviance", 1),
        (GammaRegressor(alpha=0), "severity", "gamma_deviance", 2),
        (TweedieRegressor(power=1.4, alpha=0), "frequency", "tweedie_deviance", 1.4),
        (HistGradientBoostingRegressor(loss="gamma", max_iter=5), "severity", "gamma_deviance", 2),
        (lightgbm.LGBMRegressor(objective="tweedie", n_estimators=5, verbose=-1), "frequency", "tweedie_deviance", 1.5),
    ],
)
def test_the_default_is_the_exact_deviance_of_a_loop_over_all_pairs(estimator, target, loss, power, offset):
    model = insurer(estimator, target)
    result = importance(model, FEW, {"target": target, "weights": "exposure", "offset": offset})
    [found] = result.models
    assert (found.loss, found.deviance_power, found.n_repeats) == (loss, power, "exact")
    assert "which it was fitted under" in reasons(result)[0]

    factors = FEW["exposure"].to_numpy() if offset else 1
    shares = (FEW["exposure"] / FEW["exposure"].sum()).to_numpy()
    predictions = model.predict(FEW[FEATURES]) * factors
    baseline = mean_tweedie_deviance(FEW[target], predictions, sample_weight=shares, power=power)
    assert found.baseline_loss == pytest.approx(baseline)
    for row in found.importances:
        losses = pair_deviances(model, row.feature, target, power, factors)
        permuted = shares @ losses @ shares
        influence = losses @ shares + shares @ losses - 2 * permuted - (losses.diagonal() - baseline)
        assert row.permuted_loss == pytest.approx(permuted, rel=1e-9)
        assert row.interval[1] - row.difference == pytest.approx(1.959964 * np.linalg.norm(shares * influence))


def test_a_glm_is_exact_on_many_rows_and_a_poisson_forest_keeps_its_deviance():
    forest = insurer(RandomForestRegressor(3, criterion="poisson", max_depth=4, random_state=0))
    result = importance([insurer(PoissonRegressor()), forest], policies(10_000), {"target": "frequency"})
    assert [(model.loss, model.n_repeats) for model in result.models] == [("poisson_deviance", "exact")] * 2


def test_targets_outside_the_domain_change_the_default_and_refuse_a_request():
    model = insurer(GammaRegressor(), "severity")
    result = importance(model, FEW, {"target": "claims"})
    assert result.models[0].loss == "rmse"
    assert f"0 or less in {(FEW['claims'] == 0).sum()} of the rows" in reasons(result)[0]
    with pytest.raises(InvalidRequest, match="0 or less"):
        importance(model, FEW, {"target": "claims"}, loss="gamma_deviance")


@pytest.mark.parametrize("n_repeats", ["exact", 5])
def test_shuffled_predictions_outside_the_domain_do_so_too(n_repeats):
    model = insurer(TweedieRegressor(power=1))
    model.set_params(link="identity", alpha=9).fit(POLICIES[FEATURES], POLICIES["frequency"] + 9)
    model.coef_[:] = [5, -5, 0]
    table = FEW.assign(weak=FEW["strong"])  # So only shuffling takes a prediction below 0.
    result = importance({"glm": model}, table, {"target": "frequency"}, n_repeats=n_repeats)
    assert (
        result.models == importance({"glm": model}, table, {"target": "frequency"}, **result.provenance.options).models
    )
    assert result.models[0].loss == "rmse"
    assert "predictions are 0 or less" in reasons(result)[0]
    with pytest.raises(InvalidRequest, match="predictions are 0 or less"):
        importance(model, table, {"target": "frequency"}, loss="poisson_deviance", n_repeats=n_repeats)


def test_the_tweedie_deviance_needs_a_model_with_a_power():
    with pytest.raises(InvalidRequest, match="takes its power"):
        importance(insurer(Ridge()), FEW, {"target": "frequency"}, loss="tweedie_deviance")


def test_class_weights_turn_the_default_to_auc_for_that_model_alone():
    weights = {"plain": None, "weighted": "balanced"}
    models = {
        name: LogisticRegression(class_weight=weights[name]).fit(LOANS[FEATURES], LOANS["status"]) for name in weights
    }
    result = importance(models, LOANS, {"target": "status"})
    assert [model.loss for model in result.models] == ["brier", "one_minus_auc"]
    share = (LOANS["status"] == "bad").mean()
    [reason] = reasons(result)
    assert reason.startswith("weighted: ")
    assert reason.endswith(f"against {share * (1 - share):.4f}.")
    assert "shuffling strong lowers its AUC from" in result.findings()[1]
    exact = importance(models, LOANS, {"target": "status"}, n_repeats="exact")
    assert exact.models == importance(models, LOANS, {"target": "status"}, n_repeats=10).models
    assert "not-exact" in [note.code for note in exact.notes]


def test_deviances_of_unlike_powers_share_no_axis():
    models = {str(power): insurer(TweedieRegressor(power=power)) for power in (1.2, 1.8)}
    [figure] = view_of(importance(models, FEW, {"target": "frequency"})).figures(ChartSelection())
    assert ["power 1.2" in str(panel) for panel in figure.panels] == [True, False]
