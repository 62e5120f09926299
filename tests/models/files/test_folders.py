"""Folders that the real MLflow writes, against what MLflow itself predicts from them."""

import gc
import json
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Client, Explainer, PartialDependence, read_table
from explain.errors import LimitExceeded, UnusableModel
from explain.models.files.folders import pack_folder
from explain.models.files.load import load_model
from explain.models.files.probe import saved_release
from explain.models.files.save import convert
from explain.models.hints import ModelHints
from service.cli import main
from tests.service.server import problem
from tests.support.oracle import assert_close, ice, stacked

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(80, 3)).round(1), columns=["floor area", "age", "noise"])
Y = 3 * X["floor area"] - X["age"] ** 2
ROWS = [0, 1, 2, 3]
CURVES = PartialDependence(features=["age"], ice_rows=ROWS, grid_size=5)


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.chdir(tmp_path_factory.mktemp("runs"))  # It may start a store of runs in the working directory.
        import mlflow

        yield mlflow


@pytest.fixture
def save(mlflow, tmp_path):
    def save(flavour, model, rows=X, **options):
        folder = tmp_path / "rents"
        signature = None if rows is None else mlflow.models.infer_signature(rows)
        getattr(mlflow, flavour).save_model(model, str(folder), signature=signature, pip_requirements=[], **options)
        return folder

    return save


def zipped(folder):
    return Path(shutil.make_archive(folder.parent / "zipped", "zip", folder.parent, folder.name))


def assert_as_in_mlflow(result, mlflow, folder, rows=X):
    package = mlflow.pyfunc.load_model(str(folder))
    [effect] = result["effects"]
    expected = ice(lambda frame: package.predict(frame), rows.iloc[ROWS], "age", effect["grid"])
    assert_close(stacked(effect["ice"]), expected, 1e-5)


def explained(path, data=X.iloc[:, ::-1]):
    return Explainer(load_model(path), data).run(CURVES).models[0].model_dump()


def _lightgbm_booster(rows):
    settings = {"verbose": -1, "min_data_in_leaf": 2, "min_data_in_bin": 1, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(rows, Y), 5)


def _lightgbm_estimator():
    return lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1, n_jobs=1).fit(X, Y)


def _catboost():
    from catboost import CatBoostRegressor

    return CatBoostRegressor(5, depth=3, verbose=0, thread_count=1, allow_writing_files=False).fit(X, Y)


def _onnx():
    """Its weights are large enough for MLflow to put them in a second file."""
    from onnx import TensorProto, helper, numpy_helper

    weights = np.random.default_rng(1).normal(size=(4, 200)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["X", "first"], ["sums"]),
            helper.make_node("Relu", ["sums"], ["hidden"]),
            helper.make_node("MatMul", ["hidden", "second"], ["rent"]),
        ],
        "network",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, 3])],
        [helper.make_tensor_value_info("rent", TensorProto.FLOAT, [None, 1])],
        [numpy_helper.from_array(weights[:3], "first"), numpy_helper.from_array(weights[3:].T, "second")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


LIGHTGBM_TYPES = ["collections.OrderedDict", "lightgbm.basic.Booster", "lightgbm.sklearn.LGBMRegressor"]
SKOPS = {"serialization_format": "skops"}
FOLDERS = {
    "sklearn": ("sklearn", lambda: Ridge().fit(X, Y), SKOPS, "linear"),
    "xgboost": ("xgboost", lambda: xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(X.to_numpy(), Y), {}, "trees"),
    "xgboost-booster": (
        "xgboost",
        lambda: xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 5),
        {"model_format": "json"},
        "trees",
    ),
    "lightgbm": ("lightgbm", _lightgbm_estimator, SKOPS | {"skops_trusted_types": LIGHTGBM_TYPES}, "trees"),
    "lightgbm-booster": ("lightgbm", lambda: _lightgbm_booster(X), {}, "trees"),
    "lightgbm-unnamed": ("lightgbm", lambda: _lightgbm_booster(X.to_numpy()), {}, "trees"),
    "catboost": ("catboost", _catboost, {}, "trees"),
    "onnx": ("onnx", _onnx, {"onnx_execution_providers": ["CPUExecutionProvider"]}, "predict"),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_and_its_zips_predict_as_in_mlflow(name, mlflow, save, tmp_path):
    flavour, fit, options, engine = FOLDERS[name]
    folder = save(flavour, fit(), **options)
    result = explained(folder)
    assert result["engine"] == engine
    assert_as_in_mlflow(result, mlflow, folder)

    with (tmp_path / "packed").open("wb") as file:
        pack_folder(folder, file)
    assert len(ZipFile(tmp_path / "packed").namelist()) == 2
    for path in (zipped(folder), tmp_path / "packed"):
        assert load_model(path).info == load_model(folder).info
        assert saved_release(path) == saved_release(folder)


def test_a_csv_file_gets_the_types_of_the_signature(mlflow, save, tmp_path):
    # Values in odd tenths lie on the thresholds between those in training, so float32's rounding decides their leaves.
    training = ((X * 5).round() / 5).astype(np.float32)
    booster = _lightgbm_booster(training)
    folder = save("lightgbm", booster, training)
    rows = pd.DataFrame(dict.fromkeys(X, np.arange(-20, 20) / 10))
    rows.to_csv(tmp_path / "rows.csv", index=False)

    method = PartialDependence(features=["noise"], ice_rows=list(range(40)), grid={"noise": [0]})
    result = Explainer(load_model(folder), read_table(tmp_path / "rows.csv")[0]).run(method)
    expected = mlflow.pyfunc.load_model(str(folder)).predict(rows.assign(noise=0).astype(np.float32))
    assert not np.allclose(booster.predict(rows.assign(noise=0)), expected)
    assert_close(stacked(result.models[0].effects[0].ice).ravel(), expected, 1e-6)


def test_a_pipeline_may_read_fewer_columns_than_its_signature_lists(mlflow, save):
    rows = X.assign(zone=["007", "010"] * 40)
    steps = make_column_transformer((OneHotEncoder(), ["zone"]), ("passthrough", ["age"]))
    trusted = {"skops_trusted_types": ["sklearn.compose._column_transformer._RemainderColsList"]}  # before 1.7
    folder = save("sklearn", make_pipeline(steps, Ridge()).fit(rows, Y), rows.iloc[:, ::-1], **SKOPS, **trusted)
    assert_as_in_mlflow(explained(folder, rows[["zone", "age"]]), mlflow, folder, rows)


@pytest.mark.parametrize("rows", [None, X.to_numpy(), pd.DataFrame(X.to_numpy())], ids=["none", "tensor", "positions"])
def test_a_signature_without_names_leaves_them_to_the_hint(rows, save):
    folder = save("sklearn", Ridge().fit(X.to_numpy(), Y), rows, **SKOPS)
    assert load_model(folder).info.features is None
    assert load_model(folder, ModelHints(features=list(X))).info.features == list(X)


@pytest.mark.parametrize(
    ("training", "rows", "message"),
    [
        (X, X.iloc[:, ::-1], "takes columns by position"),
        (X, X.rename(columns={"age": "years"}), "'age', which its signature lacks"),
        (X.to_numpy(), X.assign(rent=Y), "takes 3 features, but its signature has 4"),
    ],
)
def test_a_signature_that_contradicts_its_model_is_refused(training, rows, message, save):
    with pytest.raises(UnusableModel, match=message):
        load_model(save("lightgbm", _lightgbm_booster(training), rows))


@pytest.mark.parametrize("serialization", ["pickle", "cloudpickle"])
def test_a_pickled_folder_is_converted_with_its_signature(serialization, save, tmp_path):
    model = LinearRegression().fit(X.to_numpy(), Y)
    folder = save("sklearn", model, serialization_format=serialization)
    converted = tmp_path / "model.skops"
    for source in (folder, zipped(folder)):
        for call in (load_model, saved_release):
            with pytest.raises(UnusableModel, match="explain convert FOLDER"):
                call(source)
        convert(source, converted)
        loaded = load_model(converted)
        assert loaded.info.features == list(X)
        assert_close(loaded.predict(X).ravel(), model.predict(X.to_numpy()))
    assert isinstance(skops.io.load(converted), LinearRegression)


def edit(folder, old, new):
    text = (folder / "MLmodel").read_text()
    assert old in text
    (folder / "MLmodel").write_text(text.replace(old, new))


def test_a_pickle_is_not_loaded_under_another_name(save):
    folder = save("sklearn", Ridge().fit(X, Y), serialization_format="pickle")
    edit(folder, "serialization_format: pickle", "serialization_format: skops")
    with pytest.raises(UnusableModel, match="This is a pickle"):
        load_model(folder)


def test_the_release_is_the_one_that_saved_the_folder(save):
    import sklearn

    folder = save("sklearn", Ridge().fit(X, Y), **SKOPS)
    edit(folder, f"sklearn_version: {sklearn.__version__}", "sklearn_version: 1.5.2")
    assert saved_release(zipped(folder)) == "1.5.2"
    edit(folder, "sklearn_version: 1.5.2", "")
    assert saved_release(zipped(folder)) == sklearn.__version__


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("data: model.lgb", "data: ../outside.lgb", "leads out of"),
        ("data: model.lgb", "data: {outside}", "leads out of"),
        ("data: model.lgb", "data: absent.lgb", "no file 'absent.lgb'"),
        ("data: model.lgb", "data: [a]", "damaged"),
        ("data: model.lgb", "data: conda.yaml", "This is not a skops file"),
        ("loader_module: mlflow.lightgbm", "loader_module: our.loader", "'our.loader', and a folder's code is never"),
        ("flavors:", "others:", "lists no flavours"),
        ("flavors:", "flavors: [", "MLmodel is not valid YAML in line"),
        ('"age"', '"noise"', "names a column twice"),
    ],
)
def test_a_bad_manifest_is_refused(old, new, message, save, tmp_path):
    folder = save("lightgbm", _lightgbm_booster(X))
    outside = shutil.copy(folder / "model.lgb", tmp_path / "outside.lgb")
    edit(folder, old, new.format(outside=outside))
    for source in (folder, zipped(folder)):
        with pytest.raises(UnusableModel, match=message):
            load_model(source)


def test_a_link_out_of_the_folder_is_not_followed(save, tmp_path):
    folder = save("lightgbm", _lightgbm_booster(X))
    (folder / "model.lgb").symlink_to((folder / "model.lgb").rename(tmp_path / "outside.lgb"))
    with pytest.raises(UnusableModel, match="leads out of"):
        load_model(folder)


def test_a_folder_cannot_hold_a_model_behind_a_url(save):
    folder = save("lightgbm", _lightgbm_booster(X))
    description = {"url": "", "protocol": "mlflow", "features": list(X)}
    (folder / "model.lgb").write_text(json.dumps(description))
    with pytest.raises(UnusableModel, match="Give that file alone"):
        load_model(zipped(folder))


def test_onnx_weights_are_not_read_from_outside_the_folder(save):
    import onnx

    folder = save("onnx", _onnx())
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    [location] = [entry for entry in model.graph.initializer[0].external_data if entry.key == "location"]
    (folder / location.value).rename(folder.parent / "weights")
    location.value = "../weights"
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(UnusableModel, match="leads out of"):
        load_model(folder)


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({"a/MLmodel": "", "b/MLmodel": ""}, UnusableModel, "several models"),
        ({"MLmodel": ""}, UnusableModel, "lists no flavours"),
        ({"MLmodel": "#" * (5 << 20)}, LimitExceeded, "larger than 4 MB"),
        ({"MLmodel": "- a\n" * 11_000}, LimitExceeded, "10,000 keys"),
    ],
    ids=["several", "empty", "large", "long"],
)
def test_a_bad_zip_is_refused(members, error, message, tmp_path):
    with ZipFile(tmp_path / "model.zip", "w", ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    with pytest.raises(error, match=message):
        saved_release(tmp_path / "model.zip")


def test_every_interface_takes_a_folder_and_a_table_in_parts(mlflow, save, server, tmp_path, capfd):
    folder = save("lightgbm", _lightgbm_booster(X.to_numpy()))
    parts = tmp_path / "flats"
    X.iloc[:, ::-1].assign(half=np.repeat([1, 2], 40)).to_parquet(parts, partition_cols=["half"])

    results = []
    with Client(server.url) as client:
        model = client.upload_model(folder)
        dataset = client.upload_dataset(parts)
        assert (model.name, dataset.name, dataset.hash) == ("rents", "flats", read_table(parts)[0].info.hash)
        results.append(client.run(CURVES, model, dataset).model_dump())

    content = zipped(folder).read_bytes()
    problem(server.post_file("models", content[: len(content) // 2]), 422, "unusable-model")
    results.append(server.run(CURVES.model_dump(), server.upload_model(content), server.upload_dataset(zipped(parts))))

    capfd.readouterr()
    options = ["--features", "age", "--ice-rows", "0,1,2,3", "--grid-size", "5", "--json"]
    assert main(["partial-dependence", str(folder), str(parts), *options]) == 0
    gc.unfreeze()
    results.append(json.loads(capfd.readouterr().out))

    for result in results:
        assert_as_in_mlflow(result["models"][0], mlflow, folder)
        assert result["models"][0]["engine"] == "trees"
