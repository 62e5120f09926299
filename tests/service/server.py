"""A real `explain serve` on loopback, and short ways to ask it things."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pandas as pd
import psutil
import sqlalchemy as sa

from explain.models.files.save import dump_model

ROOT = Path(__file__).parents[2]
DEMO = {"model_ids": ["demo-forest"], "dataset_id": "demo-flats", "target": "rent"}

SLOW = {"analysis": {"method": "permutation_importance", "n_repeats": 250}, "models": ["demo-forest"] * 20}
"""For `submit(**SLOW)`: many short parts, which take several seconds in all."""


def eventually(condition, seconds=60):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return found


def environment(**settings):
    """This process's environment, with the given settings in place of any EXPLAIN_ variables."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("EXPLAIN_")}
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return (
        inherited | {"PYTHONPATH": path} | {f"EXPLAIN_{name.upper()}": str(value) for name, value in settings.items()}
    )


def new_database():
    """The URL of an empty database on the server that EXPLAIN_TEST_POSTGRESQL names; None where that is unset."""
    if not (url := os.environ.get("EXPLAIN_TEST_POSTGRESQL")):
        return None
    name, engine = f"test_{secrets.token_hex(6)}", sa.create_engine(url, poolclass=sa.NullPool)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return engine.url.set(database=name).render_as_string(hide_password=False)


class Server:
    """Keywords are settings, such as `job_timeout=2`. Use it in a `with`; `start` again after `stop` or `kill`."""

    program = (sys.executable, "-m", "service.cli")

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.settings = {"data_dir": self.data_dir, "port": 0, "workers": 2, "drain_timeout": 0} | settings
        if "database_url" not in settings and (url := new_database()):
            self.settings["database_url"] = url
        self.process = self.http = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self, ready=True):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [*self.program, "serve", "--host", "127.0.0.1"]
        with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("a") as stderr:
            self.process = subprocess.Popen(command, env=environment(**self.settings), stdout=stdout, stderr=stderr)
        try:
            self.url = self._await_line(r"Listening on (http://\S+)")[1]
            key = self.settings.get("api_key")
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
            if ready:
                self._await_line("Ready")
        except BaseException:
            self.kill()
            raise
        return self

    def _await_line(self, pattern):
        def printed():
            assert self.process.poll() is None, self.log
            return re.search(pattern, self.output)

        return eventually(printed, seconds=240)

    def stop(self):
        self.process.terminate()
        return self._ended()

    def kill(self):
        self.process.kill()
        return self._ended()

    def _ended(self):
        code = self.process.wait(60)
        if self.http:
            self.http.close()
        return code

    @property
    def output(self):
        return (self.folder / "stdout").read_text()

    @property
    def log(self):
        return (self.folder / "stderr").read_text()

    @property
    def children(self):
        return psutil.Process(self.process.pid).children()

    def post_file(self, collection, content, filename="upload", headers=None, **fields):
        """The response to an upload of bytes or a path. Lists and dicts among the fields are sent as JSON."""
        if isinstance(content, Path):
            content, filename = content.read_bytes(), content.name
        data = {name: json.dumps(value) if isinstance(value, list | dict) else value for name, value in fields.items()}
        return self.http.post(f"/v1/{collection}", files={"file": (filename, content)}, data=data, headers=headers)

    def upload_model(self, model, **fields):
        """Store an estimator, bytes or a path, and return the document."""
        content = model if isinstance(model, bytes | Path) else dump_model(model)
        return _body(self.post_file("models", content, "model", **fields), 201)

    def upload_dataset(self, table, **fields):
        """Store a DataFrame (as CSV), bytes or a path, and return the document."""
        content = table.to_csv(index=False).encode() if isinstance(table, pd.DataFrame) else table
        return _body(self.post_file("datasets", content, "table", **fields), 201)

    def post_job(self, analysis, models=None, dataset=None, wait=60, headers=None, **roles):
        """The response to a new job. Models and the dataset are documents or ids; without a dataset, the demo's."""
        request = dict(DEMO) if dataset is None else {"dataset_id": _id(dataset)}
        if models is not None:
            request["model_ids"] = [_id(model) for model in (models if isinstance(models, list) else [models])]
        request |= roles | {"analysis": {"method": analysis} if isinstance(analysis, str) else analysis}
        return self.http.post("/v1/jobs", json=request, headers={"Prefer": f"wait={wait}"} | (headers or {}))

    def submit(self, *arguments, **options):
        """A new job, without waiting."""
        return _body(self.post_job(*arguments, wait=0, **options), 202)

    def job(self, job, wait=0):
        return _body(self.http.get(f"/v1/jobs/{_id(job)}", headers={"Prefer": f"wait={wait}"}), 200)

    def finish(self, *arguments, **options):
        """A new job, once it has ended in any way."""
        return _body(self.post_job(*arguments, **options), 200)

    def run(self, *arguments, **options):
        """The result of a job that must succeed."""
        job = self.finish(*arguments, **options)
        assert job["status"] == "succeeded", job["error"]
        return job["result"]


def _id(resource):
    return resource if isinstance(resource, str) else resource["id"]


def _body(response, status):
    assert response.status_code == status, response.text
    return response.json()


def problem(response, status, code):
    """The response's problem document, which must be of this status and type."""
    body = _body(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (body["type"], body["status"]) == (f"urn:explain:problem:{code}", status), body
    assert body["title"]
    assert body["detail"]
    return body
