import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from explain import Explainer, Performance, adapt
from explain.errors import UnusableModel
from tests.support.predictions import assert_explains, by_class, largest_h2, policies

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")

X, TARGETS = policies()
NUMBERS = X[["age", "power"]]


@pytest.fixture
def mlflow(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)  # It may start a store of runs in the working directory.
    import mlflow.pyfunc
    import mlflow.sklearn

    return mlflow


def signature(**types):
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    return ModelSignature(Schema([ColSpec(kind, name) for name, kind in types.items()]))


@pytest.mark.parametrize("has_names", [True, False])
def test_a_packaged_classifier_is_explained_by_its_probabilities(has_names, mlflow, tmp_path):
    def training_form(rows):
        return rows[NUMBERS.columns] if has_names else rows[NUMBERS.columns].to_numpy()

    model = LogisticRegression().fit(training_form(X), TARGETS["status"])
    columns = signature(age="double", power="double")
    mlflow.sklearn.save_model(model, tmp_path / "model", signature=columns, pip_requirements=[])
    package = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    for given in (package, package.predict):
        data = X.iloc[:, ::-1]
        assert_explains(given, data, lambda rows: by_class(model.classes_, model.predict_proba(training_form(rows))))
    assert largest_h2(package, X) == (pytest.approx(0, abs=1e-12), "log_odds")
    with pytest.raises(UnusableModel, match="knows its features"):
        adapt(package, features=["power", "age"])


def test_a_python_model_gets_the_columns_and_types_of_its_signature(mlflow, tmp_path):
    class Lapses(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input: pd.DataFrame, params=None):
            age, zone, region = (column for _, column in model_input.items())
            return 1 / (1 + np.exp(1 - age - zone / 30 - (region == "east")))

    columns = signature(age="float", zone="double", region="string")
    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Lapses(), signature=columns, pip_requirements=[])
    package = mlflow.pyfunc.load_model(str(tmp_path / "model"))

    def predict(rows):
        return package.predict(rows.astype({"age": "float32", "zone": "float64", "region": object}))

    assert assert_explains(package, X.iloc[:, ::-1], predict, "zone").name == "Lapses"
    explainer = Explainer(package, X, TARGETS["lapsed"])
    assert explainer.study.features == ["age", "zone", "region"]
    brier = np.mean((predict(X) - TARGETS["lapsed"]) ** 2)
    assert explainer.run(Performance()).models[0].metrics["brier"] == pytest.approx(brier, rel=1e-6)
