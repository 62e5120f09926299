import pickle

import numpy as np
import pytest
import sklearn

from service.execution.runtimes import Runtimes
from tests.models.files.other_release import CACHE, RELEASES, save_under
from tests.models.files.tampering import members, saved, with_nodes, zipped
from tests.service.server import Server, problem
from tests.support.zoo import houses

# Under a later release these fail to load, fail to predict, or silently predict something else.
ENGINES = {
    "forest": "trees",
    "boosted classes": "trees",
    "histograms": "trees",
    "logistic": "linear",
    "adaboost": "trees",
    "isotonic calibration": "ensemble",
}
EVERY_ROW = {"method": "partial_dependence", "features": ["size"], "grid_size": 2, "ice_rows": list(range(240))}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("runtimes"))
    CACHE.mkdir(parents=True, exist_ok=True)
    server.data_dir.mkdir()
    (server.data_dir / "runtimes").symlink_to(CACHE)
    with server:
        yield server


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folders = {release: tmp_path_factory.mktemp(release) for release in RELEASES}
    for release, folder in folders.items():
        save_under(release, folder, ENGINES)
    return folders


@pytest.fixture(scope="module")
def dataset(server):
    return server.upload_dataset(houses())


def predictions(result):
    return np.column_stack(list(result["predictions"].values()))


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("release", RELEASES)
def test_a_model_from_another_release_predicts_what_it_did_there(server, dataset, folders, release, name):
    model = server.upload_model(folders[release] / f"{name}.model")
    (result,) = server.run(EVERY_ROW, model, dataset)["models"]

    assert model["versions"]["scikit-learn"] == release
    np.testing.assert_allclose(predictions(result), np.load(folders[release] / f"{name}.npy"), rtol=0, atol=1e-9)
    assert result["engine"] == ENGINES[name]


def test_one_job_compares_models_from_three_releases(server, dataset, folders):
    files = [*(folder / "forest.model" for folder in folders.values()), saved("forest")]
    models = [server.upload_model(file) for file in files]
    results = server.run(EVERY_ROW, models, dataset)["models"]

    assert [model["versions"]["scikit-learn"] for model in models] == [*RELEASES, sklearn.__version__]
    for result, folder in zip(results, folders.values(), strict=False):
        np.testing.assert_allclose(predictions(result), np.load(folder / "forest.npy"), rtol=0, atol=1e-9)


def test_a_release_that_is_not_supported_is_refused_naming_both(server):
    files = members(saved("forest"))
    files["schema.json"] = files["schema.json"].replace(sklearn.__version__.encode(), b"1.3.2")
    detail = problem(server.post_file("models", zipped(files)), 422, "unusable-model")["detail"]
    assert "1.3.2" in detail
    assert sklearn.__version__ in detail
    assert "1.3.2" not in Runtimes(CACHE).installed()


def test_bad_files_are_refused_with_the_cause_and_the_service_lives(server):
    files = {
        "explain convert model.pkl model.skops": pickle.dumps([]),
        "cut off": saved("forest")[:5000],
        "out of range": with_nodes(saved("forest"), "left_child", 10**9),
        "its end is missing": saved("lightgbm text")[:3000],
    }
    for cause, data in files.items():
        detail = problem(server.post_file("models", data), 422, "unusable-model")["detail"]
        assert cause in detail
        assert str(server.data_dir) not in detail
    assert server.upload_model(saved("forest"))["task"] == "regression"
