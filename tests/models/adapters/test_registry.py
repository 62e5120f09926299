import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from explain import Explainer, PartialDependence
from explain.models.adapters import registry
from explain.models.adapters.estimator import EstimatorAdapter
from explain.models.adapters.sklearn.trees import read_trees
from explain.models.model import Model
from tests.models.binding.people import NUMBERS, people

ROOT = Path(__file__).parents[3]
LIBRARY_NAME = re.compile(
    r"xgb|lightgbm|lgbm|catboost|statsmodels|patsy|optbinning|mlflow|onnx|\bebm|interpretml|interpret-core",
    re.IGNORECASE,
)
# The challenger's learner of that name, and the class of its `params`.
CHALLENGER_OPTION = re.compile(r'"xgboost"|`xgboost`|\bXGBoostSettings\b')

FRAME, SPEND = people()
X = FRAME[NUMBERS]


def test_only_the_adapters_name_a_model_library():
    paths = [path for package in ("explain", "service") for path in (ROOT / package).rglob("*")]
    sources = [path for path in paths if path.suffix in (".py", ".toml")]
    naming = []
    for path in sources:
        text = path.read_text()
        if path.is_relative_to(ROOT / "explain/methods/challenger"):
            text = CHALLENGER_OPTION.sub("", text)
        if LIBRARY_NAME.search(text):
            naming.append(path)
    adapters = ROOT / "explain/models/adapters"
    assert adapters / "registry.py" in naming
    assert [path for path in naming if not path.is_relative_to(adapters)] == []


def test_importing_the_adapters_loads_none_of_their_libraries():
    libraries = {"sklearn", "scipy", "skops", "numba", "xgboost", "lightgbm"}
    libraries |= {"catboost", "statsmodels", "patsy", "interpret", "optbinning", "mlflow", "onnx", "onnxruntime"}
    code = f"import sys, explain.models.adapters.registry; print(*{libraries} & set(sys.modules))"
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert child.stdout.split() == []


class NewTree(RegressorMixin, BaseEstimator):
    """An estimator of a library that has no adapter."""

    __module__ = "newlibrary.trees"

    def fit(self, rows, target):
        self.tree_ = DecisionTreeRegressor(max_depth=3, random_state=0).fit(rows, target)
        self.n_features_in_ = self.tree_.n_features_in_
        return self

    def predict(self, rows):
        return self.tree_.predict(rows)


class NewAdapter(EstimatorAdapter):
    package = "newlibrary"

    def read_trees(self, inputs):
        return read_trees(self.model.tree_)


def test_registering_an_adapter_gives_a_pipeline_of_a_new_library_its_engine(monkeypatch):
    pipeline = make_pipeline(StandardScaler(), NewTree()).fit(X, SPEND)
    method = PartialDependence(features=["age"])
    before = Explainer(pipeline, X).run(method).models[0]
    monkeypatch.setitem(registry.BY_PACKAGE, NewAdapter.package, NewAdapter)
    after = Explainer(pipeline, X).run(method).models[0]

    assert (before.engine, after.engine) == ("predict", "trees")
    assert after.effects[0].average["prediction"] == pytest.approx(before.effects[0].average["prediction"])


class Doubling(xgboost.XGBRegressor):
    def predict(self, rows):
        return 2 * super().predict(rows)


def test_a_subclass_runs_on_one_thread_but_is_not_read_as_its_parent():
    estimator = Doubling(n_estimators=3, n_jobs=2).fit(X, SPEND)
    model = Model.of(estimator)
    assert '"nthread":"1"' in model.estimator.get_booster().save_config()
    assert type(model.adapter) is EstimatorAdapter
    np.testing.assert_array_equal(model.predict(X)[:, 0], estimator.predict(X))


def test_the_versions_cover_the_libraries_of_an_ensembles_members():
    members = [("tree", DecisionTreeRegressor()), ("booster", xgboost.XGBRegressor(n_estimators=2))]
    assert list(Model.of(VotingRegressor(members).fit(X, SPEND)).info.versions) == ["scikit-learn", "xgboost"]
