"""Against `mlflow models serve` and MLServer, each installed in an environment of its own and bound to loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from uv import find_uv_bin

from explain import Explainer, RemoteModel
from explain.errors import PredictionFailed
from tests.support.served import FEATURES, ICE, assert_ice, flats

pytestmark = pytest.mark.slow

TABLE = flats().assign(
    age=lambda table: np.where(table.index % 7, table.index / 3, np.nan),
    city=lambda table: table["city"].where(table.index % 11 > 0),
    new=lambda table: table.index % 2 == 0,
    built=pd.date_range("2020-01-01", periods=120, freq="37h"),
)
COLUMNS = [*FEATURES, "age", "new"]
BANDS = ["cheap", "dear"]

SAVE_FOR_MLFLOW = """
import joblib, mlflow.pyfunc, mlflow.models

class Scores(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        dear = pipeline.predict_proba(model_input)[:, 1] * model_input["built"].dt.day / 31
        return model_input[[]].assign(dear=dear, cheap=1 - dear)

pipeline, rows = joblib.load("parts.joblib")
signature = mlflow.models.infer_signature(rows)
mlflow.pyfunc.save_model("model", python_model=Scores(), signature=signature, pip_requirements=[])
"""


def fitted(final, target, columns=COLUMNS):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((numbers, ["area", "rooms", "age"]), (OneHotEncoder(), ["city", "new"]))
    return make_pipeline(steps, final).fit(TABLE[columns], TABLE[target])


def install(folder, *packages):
    """The folder of programs of a new environment, in which this one's pickles load."""
    same = [f"scikit-learn=={sklearn.__version__}", f"pandas=={pd.__version__}"]
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder / "env"], check=True)
    install = [find_uv_bin(), "pip", "install", "-q", "--no-config", "--python", folder / "env"]
    subprocess.run([*install, *packages, *same], check=True)
    return folder / "env/bin"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(command, programs, ready_url):
    folder = programs.parents[1]
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        while not is_ready(ready_url):
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(0.2)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def ice_of(**fields):
    return Explainer(RemoteModel(**fields), TABLE).run(ICE).models[0].model_dump()


def test_mlflow_with_a_signature(tmp_path, monkeypatch):
    programs = install(tmp_path, "mlflow")
    pipeline = fitted(LogisticRegression(), "band")
    features = [*COLUMNS, "built"]
    joblib.dump((pipeline, TABLE[features].astype({"rooms": "int32"})), tmp_path / "parts.joblib")
    subprocess.run([programs / "python", "-c", SAVE_FOR_MLFLOW], cwd=tmp_path, check=True)
    [port] = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("EXPLAIN_MODEL_URLS", url)
    command = f"mlflow models serve -m model --env-manager local --host 127.0.0.1 --port {port}".split()
    described = {"url": f"{url}/invocations", "protocol": "mlflow", "classes": BANDS}

    def expected(frame):
        return pipeline.predict_proba(frame[COLUMNS])[:, 1] * frame["built"].dt.day / 31

    with running(command, programs, f"{url}/ping"):
        assert_ice(ice_of(**described, features=features), expected, TABLE, "dear")
        with pytest.raises(PredictionFailed, match=r"missing inputs \['rooms'"):
            ice_of(**described, features=["area"])


def test_mlserver_with_columns_and_with_a_matrix(tmp_path, monkeypatch):
    programs = install(tmp_path, "mlserver", "mlserver-sklearn")
    dated = [*COLUMNS, "built"]
    regressor = fitted(Ridge(), "rent", dated)
    classifier = fitted(LogisticRegression(), "band")
    on_array = Ridge().fit(TABLE[["area", "rooms"]].to_numpy(), TABLE["rent"])
    matrix = [{"name": "x", "datatype": "FP64", "shape": [-1, 2]}]
    for name, model, inputs in [("rent", regressor, []), ("band", classifier, []), ("matrix", on_array, matrix)]:
        folder = tmp_path / "models" / name
        folder.mkdir(parents=True)
        joblib.dump(model, folder / "model.joblib")
        settings = {"name": name, "implementation": "mlserver_sklearn.SKLearnModel", "inputs": inputs}
        (folder / "model-settings.json").write_text(json.dumps(settings | {"parameters": {"version": "v1"}}))
    ports = dict(zip(["http_port", "grpc_port", "metrics_port"], free_ports(3), strict=True))
    (tmp_path / "models/settings.json").write_text(json.dumps({"host": "127.0.0.1", "parallel_workers": 0} | ports))
    url = f"http://127.0.0.1:{ports['http_port']}/v2/models"
    monkeypatch.setenv("EXPLAIN_MODEL_URLS", url)

    def ice(name, features=COLUMNS, **fields):
        return ice_of(url=f"{url}/{name}/infer", protocol="open_inference", features=features, **fields)

    def chance(frame):
        return classifier.predict_proba(frame[COLUMNS])[:, 1]

    with ExitStack() as stack:
        stack.enter_context(running(["mlserver", "start", "models"], programs, f"{url}/rent/ready"))
        while not all(is_ready(f"{url}/{name}/ready") for name in ("band", "matrix")):
            time.sleep(0.2)
        assert_ice(ice("rent", dated), lambda frame: regressor.predict(frame[dated]), TABLE)
        assert_ice(ice("band", classes=BANDS, output="predict_proba"), chance, TABLE, "dear")
        assert_ice(ice("band/versions/v1", classes=BANDS), lambda frame: chance(frame) > 0.5, TABLE, "dear")
        two = ["area", "rooms"]
        assert_ice(ice("matrix", two), lambda frame: on_array.predict(frame[two].to_numpy()), TABLE)
