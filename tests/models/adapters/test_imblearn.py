import numpy as np
import pytest
import sklearn
import skops.io
from imblearn import combine, ensemble, over_sampling, under_sampling
from imblearn.pipeline import make_pipeline
from imblearn.utils.testing import all_estimators
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from explain.models.files.probe import saved_release
from explain.models.files.schema import allowed
from explain.models.pipelines.refitting import Refit
from explain.models.single_thread import quietly
from tests.support.third_party import assert_curves_match, csv_table, fitted, loans, reloaded

ROWS, _, DEFAULTED = loans()
X = ROWS[["amount", "share", "term"]]


def refitted(refit, rows, target):
    with quietly():
        return refit.fit(rows, target, None)


def test_every_estimator_is_listed():
    assert [name for name, kind in all_estimators() if ("ObjectNode", kind.__module__, name) not in allowed()] == []


@pytest.mark.parametrize(
    ("model", "engine", "link"),
    [
        (make_pipeline(StandardScaler(), over_sampling.SMOTE(), LogisticRegression()), "linear", "logit"),
        (make_pipeline(combine.SMOTEENN(), under_sampling.TomekLinks(), LogisticRegression()), "linear", "logit"),
        (ensemble.BalancedRandomForestClassifier(4), "trees", "identity"),
        (ensemble.BalancedBaggingClassifier(n_estimators=3, max_features=2), "trees", "identity"),
        (ensemble.RUSBoostClassifier(n_estimators=4), "trees", "logit"),
        (ensemble.EasyEnsembleClassifier(2), "ensemble", "identity"),
    ],
    ids=["smote", "two samplers", "forest", "bagging", "boosting", "easy"],
)
def test_a_model_runs_on_the_engine_of_its_parent(model, engine, link, tmp_path):
    seeds = {name: 0 for name in model.get_params() if name.endswith("random_state")}
    model = fitted(clone(model).set_params(**seeds), X, DEFAULTED)
    loaded = reloaded(model, tmp_path)
    assert loaded.info.link == link
    assert not loaded.has_user_code
    assert_curves_match(model, loaded, csv_table(X, tmp_path), X, engine)


def test_a_refit_runs_the_samplers_and_takes_no_weights(tmp_path):
    model = fitted(make_pipeline(over_sampling.SMOTE(), LogisticRegression()), X, DEFAULTED)
    refit = Refit(reloaded(model, tmp_path, skops.io.dumps).estimator, seed=5)
    found = refitted(refit, X[:100], DEFAULTED[:100]).predict_proba(X)
    resampled = over_sampling.SMOTE(random_state=5).fit_resample(X[:100], DEFAULTED[:100])
    np.testing.assert_allclose(found, LogisticRegression().fit(*resampled).predict_proba(X))
    assert refit.weight_keywords == []


def test_a_sampler_of_categories_is_refitted_on_a_table_without_categoricals(tmp_path):
    rows = ROWS[["amount", "branch"]]
    encoder = make_column_transformer((OneHotEncoder(), ["branch"]), remainder="passthrough")
    model = make_pipeline(over_sampling.SMOTENC("auto", random_state=0), encoder, LogisticRegression())
    fitted(model, rows.astype({"branch": "category"}), DEFAULTED)
    loaded = reloaded(model, tmp_path)
    assert_curves_match(model, loaded, csv_table(rows, tmp_path), rows, "linear")
    again = refitted(Refit(loaded.estimator, seed=0), rows, DEFAULTED)
    np.testing.assert_allclose(again.predict_proba(rows), model.predict_proba(rows))


def test_a_pipeline_names_the_scikit_learn_that_it_extends(tmp_path):
    model = make_pipeline(under_sampling.RandomUnderSampler(), XGBClassifier(n_estimators=2, n_jobs=1))
    reloaded(fitted(model, X, DEFAULTED), tmp_path)
    assert saved_release(tmp_path / "model.skops") == sklearn.__version__
