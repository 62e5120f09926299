"""A real `explain serve` on loopback, with shortcuts for common requests."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pandas as pd

from explain.models.files.save import dump_model
from tests.service.dask_cluster import HAS_S3, Cluster, new_database, stored_in
from tests.service.processes import ROOT, Process, environment, eventually

__all__ = ["DEMO", "ROOT", "SLOW", "Server", "environment", "eventually", "problem"]

DEMO = {"model_ids": ["demo-forest"], "dataset_id": "demo-flats", "target": "rent"}

SLOW = {"analysis": {"method": "permutation_importance", "n_repeats": 250}, "models": ["demo-forest"] * 20}
"""For `submit(**SLOW)`: many short parts, which take several seconds in all."""

ONE_MACHINE = {"database_url": None, "storage_url": None, "cluster_url": None}
"""Settings for a server that stays on SQLite and a folder, whatever services the tests have."""


class Server(Process):
    """Keywords are settings, such as `job_timeout=2`. Use it in a `with`; `start` again after `stop` or `kill`.

    Under `.ci/with-services` it has PostgreSQL, S3 and a cluster of its own, unless it is told a `cluster_url`.
    """

    def __init__(self, folder, **settings):
        super().__init__(folder, "serve", **{"port": 0, "workers": 2, "drain_timeout": 0} | settings)
        if "database_url" not in settings:
            self.settings["database_url"] = new_database()
        self.http = self.cluster = None

    def __enter__(self):
        with ExitStack() as stack:
            if HAS_S3 and "cluster_url" not in self.settings:
                trusted = self.settings.get("trusted_modules")
                cluster = Cluster(self.folder / "cluster", self.settings["workers"], trusted_modules=trusted)
                self.cluster = stack.enter_context(cluster)
                self.settings |= self.cluster.settings | {"workers": 1}
            self.start()
            stack.callback(self.stop)
            if self.cluster:
                self.cluster.await_workers()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, ready=True):
        self.launch()
        try:
            self.url = self.await_line(r"Listening on (http://\S+)")[1]
            key = self.settings.get("api_key")
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
            if ready:
                self.await_line("Ready")
        except BaseException:
            self.kill()
            raise
        return self

    def _ended(self):
        code = super()._ended()
        if self.http:
            self.http.close()
        return code

    @property
    def job_children(self):
        """The processes that run the parts of its jobs."""
        return [child for parent in (self.cluster.workers if self.cluster else [self]) for child in parent.children]

    @property
    def stored_files(self):
        url = self.settings.get("storage_url")
        if url:
            return stored_in(url)
        return {path.name for path in (self.data_dir / "files").iterdir()}

    def wait_until_idle(self):
        """Cancelled work has stopped, and every child has started."""
        eventually(lambda: "explain_workers_busy 0.0" in self.http.get("/metrics").text)
        time.sleep(1.5)  # The spare worker starts a second after the others.
        eventually(lambda: "explain_workers_busy 0.0" in self.http.get("/metrics").text)

    def post_file(self, collection, content, filename="upload", headers=None, **fields):
        """The response to an upload of bytes or a path. Lists and dicts among the fields are sent as JSON."""
        if isinstance(content, Path):
            filename = content.name
            content = content.read_bytes()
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
