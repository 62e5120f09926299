import catboost
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Challenger, Explainer, PartialDependence, Performance, adapt
from explain.errors import UnusableModel
from explain.models.model import Model
from explain.models.pipelines.refitting import Refit
from tests.support.predictions import assert_explains, by_class, largest_h2, policies

X, TARGETS = policies()
CATEGORIES = ["region", "zone", "garage"]
NUMBERS = X[["age", "power"]]
SETTINGS = {"iterations": 12, "depth": 1, "learning_rate": 0.3, "thread_count": 1, "allow_writing_files": False}


def fit(kind, target, rows=X, **settings):
    categories = CATEGORIES if rows is X else None
    return kind(**SETTINGS | settings).fit(rows, target, cat_features=categories, verbose=False)


@pytest.mark.parametrize(
    ("loss", "scale", "power"),
    [("RMSE", "response", None), ("Poisson", "log", 1), ("Tweedie:variance_power=1.3", "log", 1.3)],
)
def test_a_regressor_takes_columns_by_name_and_adds_up_before_its_link(loss, scale, power):
    model = fit(catboost.CatBoostRegressor, TARGETS["claims"], loss_function=loss)
    data = X.assign(customer=range(len(X))).iloc[:, ::-1]
    assert_explains(model, data, lambda rows: model.predict(rows[X.columns]), "zone")
    assert largest_h2(model, data) == (pytest.approx(0, abs=1e-12), scale)
    assert Model.of(model).info.deviance_power == power


@pytest.mark.parametrize("target", ["status", "grade"])
def test_a_classifier_gives_probabilities_and_adds_up_in_log_odds(target):
    model = fit(catboost.CatBoostClassifier, TARGETS[target].astype(str))
    assert_explains(model, X, lambda rows: by_class(model.classes_, model.predict_proba(rows)), "garage")
    assert largest_h2(model, X) == (pytest.approx(0, abs=1e-12), "log_odds")


def test_categories_that_are_numbers_are_levels():
    model = fit(catboost.CatBoostRegressor, TARGETS["cost"])
    effect = Explainer(model, X).run(PartialDependence(features=["zone"])).models[0].effects[0]
    assert (effect.type, sorted(effect.grid)) == ("category", [10, 20, 30])


def test_the_plain_class_is_explained_by_its_response_and_not_its_margins():
    counts = catboost.CatBoost(SETTINGS | {"loss_function": "Poisson"}).fit(NUMBERS, TARGETS["claims"], verbose=False)
    assert_explains(counts, NUMBERS, lambda rows: np.exp(counts.predict(rows)))
    lapses = catboost.CatBoost(SETTINGS | {"loss_function": "Logloss"}).fit(NUMBERS, TARGETS["lapsed"], verbose=False)
    assert_explains(lapses, NUMBERS, lambda rows: by_class([0, 1], lapses.predict(rows, "Probability")))


def test_a_poisson_model_that_was_saved_and_loaded_keeps_its_link(tmp_path):
    model = fit(catboost.CatBoostRegressor, TARGETS["claims"], loss_function="Poisson")
    model.save_model(tmp_path / "model.cbm")
    assert_explains(catboost.CatBoostRegressor().load_model(tmp_path / "model.cbm"), X, model.predict)


def test_it_ends_a_pipeline():
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    model = make_pipeline(encoder, catboost.CatBoostClassifier(**SETTINGS, verbose=False)).fit(X, TARGETS["status"])
    assert_explains(model, X, lambda rows: by_class(model.classes_, model.predict_proba(rows)), "region")
    assert largest_h2(model, X) == (pytest.approx(0, abs=1e-12), "log_odds")


def test_one_fitted_on_an_array_takes_hints():
    model = fit(catboost.CatBoostClassifier, TARGETS["lapsed"], NUMBERS.to_numpy())
    adapted = adapt(model, features=["age", "power"], classes=["kept", "lapsed"])
    predict = model.predict_proba
    assert_explains(adapted, X, lambda rows: by_class(["kept", "lapsed"], predict(rows[NUMBERS.columns].to_numpy())))


def test_its_own_threshold_decides_its_labels():
    model = fit(catboost.CatBoostClassifier, TARGETS["lapsed"])
    model.set_probability_threshold(0.3)
    metrics = Explainer(model, X, TARGETS["lapsed"]).run(Performance()).models[0].metrics
    assert metrics["accuracy"] == pytest.approx(np.mean((model.predict_proba(X)[:, 1] > 0.3) == TARGETS["lapsed"]))
    assert Model.of(model).threshold == pytest.approx(0.3)


def test_a_subclass_of_the_regressor_is_a_regressor_with_its_link():
    class Frequency(catboost.CatBoostRegressor):
        pass

    model = fit(Frequency, TARGETS["claims"], loss_function="Poisson")
    assert_explains(model, X, model.predict)
    assert largest_h2(model, X) == (pytest.approx(0, abs=1e-12), "log")


def test_several_targets_and_no_fit_are_refused():
    with pytest.raises(UnusableModel, match="several targets"):
        Explainer(fit(catboost.CatBoostRegressor, TARGETS[["cost", "claims"]], loss_function="MultiRMSE"), X)
    with pytest.raises(UnusableModel, match="not been fitted"):
        Explainer(catboost.CatBoostRegressor(), X)


def test_a_refit_keeps_the_categories_that_fit_was_told_and_the_best_round():
    model = catboost.CatBoostRegressor(**SETTINGS | {"iterations": 200}, early_stopping_rounds=2, verbose=False)
    model.fit(X[:200], TARGETS["cost"][:200], cat_features=CATEGORIES, eval_set=(X[200:], TARGETS["cost"][200:]))
    refitted = Refit(model, seed=0).fit(X[:200], TARGETS["cost"][:200], None)
    assert refitted.get_cat_feature_indices() == model.get_cat_feature_indices()
    assert refitted.tree_count_ == model.tree_count_ < 200
    result = Explainer(model, X, TARGETS["cost"]).run(Challenger(n_splits=2, candidates=[{"learner": "linear"}]))
    assert "black_box" in [contender.role for contender in result.contenders]
