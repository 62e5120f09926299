"""Public files, byte for byte, through a real server."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, mean_absolute_error, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.lecture import TARGET, lecture

ADULT = "age work weight school years marriage job role race sex gain loss hours country income"


@pytest.fixture(scope="module")
def study(server, data_dir):
    return lecture(data_dir)


@pytest.fixture(scope="module")
def models(server, study):
    return [server.upload_model(model, name=name) for name, model in study.models.items()]


def test_the_lectures_test_errors(server, study, models):
    result = server.run("performance", models, server.upload_dataset(study.test), target=TARGET)
    errors = [model_result["metrics"]["rmse"] for model_result in result["models"]]
    assert result["n_rows"] == 409
    assert errors[0] == pytest.approx(3125, rel=0.015)
    assert errors[1:] == pytest.approx([3352, 3448], abs=1)


def test_the_lectures_importance_tables(server, study, models):
    result = server.run("permutation_importance", models, server.upload_dataset(study.train), target=TARGET)
    expected = [
        {"cost": 1.90, "comprate": 1.88, "netcost": 1.62},
        {"state": 1.21, "cost": 1.12, "comprate": 1.05},
        {"state": 1.44, "type": 1.03, "locale": 1.02},
    ]
    for model_result, ratios in zip(result["models"], expected, strict=True):
        assert {row["feature"]: row["ratio"] for row in model_result["importances"][:3]} == pytest.approx(
            ratios, rel=0.04
        )
    assert [model_result["engine"] for model_result in result["models"][:2]] == ["trees", "linear"]


def test_the_lectures_curves(server, study, models):
    analysis = {"method": "partial_dependence", "features": ["netcost"], "grid": {"netcost": [5000, 20_000, 50_000]}}
    model_results = server.run(analysis, models, server.upload_dataset(study.train))["models"]
    forest, net, neighbours = (model_result["effects"][0]["average"]["prediction"] for model_result in model_results)
    assert forest == pytest.approx([14_328, 16_055, 16_579], rel=0.01)
    assert net == pytest.approx([15_147, 16_000, 17_708], abs=1)
    assert neighbours == pytest.approx([16_104, 16_407, 16_997], abs=1)

    for model_result, model in zip(model_results, study.models.values(), strict=True):
        cases = study.train.loc[model_result["ice_rows"], study.features]
        loop = np.transpose([model.predict(cases.assign(netcost=value)) for value in analysis["grid"]["netcost"]])
        np.testing.assert_allclose(model_result["effects"][0]["ice"]["prediction"], loop, rtol=1e-9)


def test_the_lectures_surrogate_tree(server, study, models):
    analysis = {"method": "surrogate_tree", "max_depth": 3, "holdout": 0}
    result = server.run(analysis, models[1], server.upload_dataset(study.labelled))
    assert result["n_rows"] == 1189
    assert result["models"][0]["fidelity"]["r2_train"] >= 0.72


def read_arff(path):
    table = pd.DataFrame(arff.loadarff(path)[0])
    return table.apply(
        lambda column: column.str.decode("ascii").replace("?", np.nan) if column.dtype == object else column
    )


def fit_locally(features, target):
    numbers = list(features.select_dtypes("number").columns)
    text = [name for name in features if name not in numbers]
    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False)
    columns = make_column_transformer((SimpleImputer(), numbers), (encoder, text))
    forest = RandomForestRegressor if pd.api.types.is_numeric_dtype(target) else RandomForestClassifier
    return make_pipeline(columns, forest(8, max_depth=8, random_state=0)).fit(features[::2], target[::2])


@pytest.mark.parametrize(
    ("file", "target", "options", "fields"),
    [
        ("scorecard.csv", "debt", {}, {}),
        ("eucalyptus.csv", "Utility", {}, {}),
        ("eucalyptus.arff", "Utility", None, {}),
        ("AmesHousing.txt", "SalePrice", {"sep": "\t"}, {}),
        ("adult.data", "income", {"names": ADULT.split()}, {"column_names": ADULT.split()}),
        ("penguins_raw.csv", "Species", {}, {}),
        ("titanic3.csv", "survived", {}, {}),
        ("winequality-red.csv", "quality", {"sep": ";"}, {}),
        ("winequality-white.csv", "quality", {"sep": ";"}, {}),
    ],
)
def test_a_public_file_gives_the_metrics_that_its_user_gets_locally(server, data_dir, file, target, options, fields):
    table = read_arff(data_dir / file) if options is None else pd.read_csv(data_dir / file, **options)
    table = table.dropna(subset=target)
    features, truth = table.drop(columns=target), table[target]
    model = fit_locally(features, truth)
    dataset = server.upload_dataset(data_dir / file, **fields)
    result = server.run("performance", server.upload_model(model), dataset, target=target)

    predicted = model.predict(features)
    if hasattr(model, "classes_"):
        errors = model.predict_proba(features) - (truth.to_numpy()[:, None] == model.classes_)
        brier = np.mean(np.sum(errors**2, axis=1)) / (2 if len(model.classes_) == 2 else 1)
        expected = {"accuracy": accuracy_score(truth, predicted), "brier": brier}
    else:
        expected = {"rmse": root_mean_squared_error(truth, predicted), "mae": mean_absolute_error(truth, predicted)}
    assert result["n_rows"] == len(table)
    assert {name: result["models"][0]["metrics"][name] for name in expected} == pytest.approx(expected, rel=1e-9)
