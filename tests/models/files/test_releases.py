import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn

from explain.errors import UnusableModel
from explain.models.files.probe import OtherRelease, saved_release
from explain.models.files.save import convert
from service.execution.runtimes import Runtimes
from tests.models.files.other_release import CACHE, RELEASES, predictions_under, run_under, save_under
from tests.models.files.tampering import members, saved, zipped
from tests.support.zoo import ZOO


def stamped(release, padding=0):
    files = members(saved("least squares"))
    schema = files["schema.json"].replace(sklearn.__version__.encode(), release.encode())
    return zipped(files | {"schema.json": b" " * padding + schema})


def test_the_probe_finds_the_release_of_skops_files_only(stored):
    assert saved_release(stored(saved("forest"))) == sklearn.__version__
    for name in ("xgboost json", "xgboost regressor", "lightgbm text"):
        assert saved_release(stored(saved(name))) is None


def test_the_probe_finds_a_stamp_that_straddles_two_reads(stored):
    start = members(stamped("1.6.1"))["schema.json"].index(b'"_sklearn_version"')
    for overhang in (5, 40, 150):
        assert saved_release(stored(stamped("1.6.1", padding=2**18 - start - overhang))) == "1.6.1"


@pytest.mark.parametrize("stamp", ["1.8.dev0", "../1.7.2", "1.7.2 --pre", "1.7.*", ""])
def test_a_stamp_that_is_not_a_plain_release_is_refused(stored, tmp_path, stamp):
    with pytest.raises(UnusableModel, match="not a published release"):
        saved_release(stored(stamped(stamp)))
    with pytest.raises(UnusableModel, match="not a published release"):
        Runtimes(tmp_path).path_for(stamp)


def test_the_api_process_can_probe_without_importing_a_numerical_library():
    code = "import sys, service.execution.runtimes; sys.exit(bool({'numpy', 'sklearn', 'skops'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_file_from_another_release_is_not_loaded(load):
    with pytest.raises(OtherRelease, match=f"1.6.1, and this is {sklearn.__version__}") as refusal:
        load(stamped("1.6.1"))
    assert refusal.value.release == "1.6.1"


def test_a_pickle_from_another_release_is_not_restamped(tmp_path):
    code = "import sys, joblib, sklearn.linear_model as models; joblib.dump(models.Ridge(), sys.argv[1])"
    run_under(RELEASES[0], "-c", code, tmp_path / "model.pkl")
    with pytest.raises(OtherRelease) as refusal:
        convert(tmp_path / "model.pkl", tmp_path / "model.skops")
    assert refusal.value.release == RELEASES[0]
    assert not (tmp_path / "model.skops").exists()


@pytest.mark.parametrize("release", [*RELEASES, *(pytest.param(r, marks=pytest.mark.slow) for r in ("1.6.1", "1.8.0"))])
def test_the_zoo_predicts_on_a_runtime_what_it_did_under_that_release(tmp_path, release):
    names = [entry.name for entry in ZOO if not entry.name.startswith(("categorical", "onnx"))]
    if release.startswith("1.5."):
        names = [name for name in names if name != "category encoders"]  # The library needs 1.6.
    save_under(release, tmp_path, names)
    assert saved_release(tmp_path / "forest.model") == release
    for name, predictions in predictions_under(release, tmp_path, names).items():
        np.testing.assert_allclose(predictions, np.load(tmp_path / f"{name}.npy"), atol=1e-6, err_msg=name)


def test_the_installed_release_needs_no_runtime(tmp_path):
    runtimes = Runtimes(tmp_path, prepared=[])
    assert runtimes.path_for(None) is runtimes.path_for(sklearn.__version__) is None
    assert runtimes.installed() == [sklearn.__version__]


@pytest.mark.parametrize("release", ["1.4.2", "0.24.2", "2.0.0", "1.5.99"])
def test_a_release_that_cannot_be_had_is_refused_naming_both(tmp_path, monkeypatch, release):
    monkeypatch.setenv("UV_OFFLINE", "1")
    runtimes = Runtimes(tmp_path, prepared=[])
    with pytest.raises(UnusableModel, match=f"{release}.*{sklearn.__version__}"):
        runtimes.path_for(release)
    assert [path for path in tmp_path.glob("*/*") if path.is_dir()] == []


def test_a_prepared_runtime_is_used_where_it_lies(tmp_path):
    path = Runtimes(CACHE, prepared=[]).path_for(RELEASES[0])
    runtimes = Runtimes(tmp_path, prepared=[CACHE])
    assert runtimes.path_for(RELEASES[0]) == path
    assert RELEASES[0] in runtimes.installed()
    assert list(tmp_path.iterdir()) == []


def test_those_who_ask_at_once_share_one_whole_compiled_runtime(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.uv]\noverride-dependencies = ["scikit-learn>=1.8"]')
    monkeypatch.chdir(tmp_path)  # a project around the server must not change the release

    def ask(_):
        path = Runtimes(tmp_path, prepared=[]).path_for(RELEASES[1])
        return path, path.stat().st_ino, len(list(path.rglob("*.pyc")))

    with ThreadPoolExecutor(4) as threads:
        ((path, _, n_compiled),) = set(threads.map(ask, range(4)))
    assert n_compiled == len(list(path.rglob("*.py"))) > 0
    assert (path / f"scikit_learn-{RELEASES[1]}.dist-info").is_dir()
