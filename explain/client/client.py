"""The class `Client`."""

import io
import os
import time
from collections.abc import Iterator, Mapping
from copy import deepcopy
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, Self, TypeVar, cast
from urllib.parse import quote

import httpx
import pandas as pd

from explain.client.bodies import Models, form_fields, id_of, job_body, named_roles, tag_filters, without_arrays
from explain.client.local_predictions import few_rows, known_cases
from explain.client.resources import ApiKey, Dataset, Job, NewApiKey, Resource, StoredModel, parse
from explain.client.transport import ServiceError, Transport, error_of
from explain.core.method import Method
from explain.core.result import Result
from explain.errors import InvalidRequest, UnusableModel
from explain.models.adapters.registry import native_adapter, native_format_of
from explain.models.files.folders import pack_folder
from explain.models.files.own_code import saved_model, with_sample
from explain.models.files.save import dump_model
from explain.models.hints import ModelHints
from explain.models.live import HintedCode
from explain.models.model import Model
from explain.plotting.table_formats import table_format_of
from explain.progress import progress_bar
from explain.resources import KeyScope, Page
from explain.tables.formats.parquet import write_parquet
from explain.tables.frames import as_frame, as_pandas
from explain.tables.part_files import pack_parts
from explain.tables.table import Table

R = TypeVar("R", bound=Result)
T = TypeVar("T", bound=Resource)

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_TIMEOUT_SECONDS = 10
# How long each request waits for a job to end, and so how often the progress bar moves.
POLL_SECONDS = 0.5

COLLECTIONS: dict[type[Resource], str] = {
    StoredModel: "v1/models",
    Dataset: "v1/datasets",
    Job: "v1/jobs",
    ApiKey: "v1/keys",
}


class Client:
    """Runs methods on an explain service, and returns the same results as `Explainer`.

    Upload each model and table once, and then run any number of methods on them. The service's refusals are raised as
    the library's own errors.

    Parameters
    ----------
    url
        The service's address, with any path prefix. By default `EXPLAIN_URL`, or else `http://127.0.0.1:8000`.
    api_key
        By default `EXPLAIN_API_KEY`. A service on loopback usually needs none.
    retries
        How many more times to send a request that meets a busy server or a broken connection.
    timeout
        The seconds to wait for one answer, such as to a large upload. It does not limit how long a job runs.
    progress
        Whether to show a progress bar. By default one is shown in a terminal or a notebook.

    Examples
    --------
    With `explain serve` running:

    >>> from explain import Client, PermutationImportance, demo
    >>> with Client() as client:
    ...     model = client.upload_model(demo.models()["linear"])
    ...     dataset = client.upload_dataset(demo.flats())
    ...     result = client.run(PermutationImportance(), model, dataset, target="rent")
    >>> result.models[0].importances[0].feature
    'area'
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        retries: int = 8,
        timeout: float = 660,
        progress: bool | None = None,
    ) -> None:
        url = url or os.environ.get("EXPLAIN_URL") or DEFAULT_URL
        if not url.startswith(("http://", "https://")):
            raise InvalidRequest(f"The address must start with http:// or https://, and {url!r} does not.", "url")
        key = (api_key or os.environ.get("EXPLAIN_API_KEY", "")).strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        timeouts = httpx.Timeout(timeout, connect=CONNECT_TIMEOUT_SECONDS)
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeouts)
        self._send = Transport(self._http, max(retries, 0)).send
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def upload_model(
        self,
        model: Any,
        name: str | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        sample: Any = None,
        **hints: Any,
    ) -> StoredModel:
        """Store a fitted estimator, a Booster, or the file or model's folder at a path.

        `tags` are your own texts, by which `list_models` can find it.
        With a `sample` of rows, the server refuses the model unless it predicts for them what it does here.
        If the model holds code of your own, up to 256 of those rows are stored with it, as by `dump_model`.
        Other keywords are hints, as for `explain.adapt`. They supply what the model lacks, such as `features`.
        """
        checked_hints = ModelHints.model_validate(without_arrays(hints))
        fields = {"name": name, "tags": tags, **checked_hints.model_dump()}
        if isinstance(model, str | os.PathLike):
            if sample is not None:
                raise InvalidRequest("A sample needs the live model, to predict it. Give that, not a path.", "sample")
            return self._upload_path(StoredModel, Path(model), fields)
        if isinstance(model, Model | HintedCode):
            raise UnusableModel("Upload the model itself, not what `adapt` returns. Its hints are keywords here too.")
        rows = None if sample is None else pd.DataFrame(as_pandas(sample))
        saved = model if rows is None else with_sample(model, rows)
        file = io.BytesIO(dump_model(saved))
        live = saved_model(saved, "unused", checked_hints)
        fields["name"] = name or live.info.estimator
        if rows is not None:
            fields |= known_cases(live, rows).model_dump()
        stored = self._upload(StoredModel, "model", file, fields)
        # A copy, since the user may go on training the model.
        private = native_adapter(saved, checked_hints) if native_format_of(saved) else deepcopy(saved)
        stored._local_model = saved_model(private, "unused", checked_hints)
        return stored

    def upload_dataset(
        self, data: Any, name: str | None = None, *, tags: Mapping[str, str] | None = None, **reading: Any
    ) -> Dataset:
        """Store a frame of pandas, polars or pyarrow, or the file or folder of Parquet parts at a path.

        `tags` are your own texts, by which `list_datasets` can find it.
        Other keywords say how to read a file, such as `separator=";"`.
        """
        fields = {"name": name, "tags": tags, **reading}
        if isinstance(data, str | os.PathLike):
            return self._upload_path(Dataset, Path(data), fields)
        frame = as_frame(data)
        file = io.BytesIO(write_parquet(Table.from_frame(frame)))
        stored = self._upload(Dataset, "table.parquet", file, fields)
        stored._local_rows = few_rows(frame).set_axis(stored.names, axis=1)
        stored._local_index = data.index if isinstance(data, pd.DataFrame) else None
        return stored

    def explain(
        self,
        method: Method[R],
        models: Models,
        dataset: Dataset | str,
        *,
        reference: Dataset | str | None = None,
        **roles: Any,
    ) -> R:
        """The result for the method's `records`, at once and with nothing stored. The arguments are as for `submit`.

        It takes `Reasons`, `Shap`, `PartialDependence` or `Counterfactual`, with up to 100 records.
        """
        body = job_body(method, models, dataset, reference, named_roles(roles), verify=False)
        return cast(R, parse(method.result_type(), self._send("POST", "v1/explain", json=body).content))

    def run(
        self,
        method: Method[R],
        models: Models,
        dataset: Dataset | str,
        *,
        reference: Dataset | str | None = None,
        verify: bool = True,
        **roles: Any,
    ) -> R:
        """`submit` a job, and `wait` for its result. Interrupting this cancels the job."""
        job = self.submit(method, models, dataset, reference=reference, verify=verify, **roles)
        try:
            return self.wait(job)
        except KeyboardInterrupt:
            self.cancel(job)
            raise

    def submit(
        self,
        method: Method[R],
        models: Models,
        dataset: Dataset | str,
        *,
        reference: Dataset | str | None = None,
        verify: bool = True,
        **roles: Any,
    ) -> Job[R]:
        """Queue a job on uploads, or their ids. Other keywords give columns their roles, as for `Explainer`.

        `reference` is a second table, with whose rows `Shap` and `Reasons` compare cases.
        Where the uploads were a live model and a DataFrame, the job fails unless the server reproduces that model's
        predictions for a few rows. `verify=False` leaves this out.
        """
        body = job_body(method, models, dataset, reference, named_roles(roles), verify)
        return parse(Job, self._send("POST", COLLECTIONS[Job], json=body).content)

    def wait(self, job: Job[R] | str, timeout: float = inf) -> R:
        """The job's result, or its error raised. After `timeout` seconds, a TimeoutError leaves the job running."""
        ended = self._poll_until_ended(_path(Job, job), timeout)
        _require_success(ended)
        return cast(R, ended.result)

    def save_table(self, job: Job[Result] | str, path: str | os.PathLike[str], timeout: float = inf) -> None:
        """`wait` for a job, and write its table to a `.csv` or `.parquet` file.

        The result is never loaded, so this takes little memory at any size. The file appears whole or not at all.
        """
        path = Path(path)
        query = {"format": table_format_of(path)}
        with TemporaryDirectory(dir=path.parent) as folder:
            _require_success(self._poll_until_ended(f"{_path(Job, job)}?include_result=false", timeout))
            unfinished = Path(folder, path.name)
            with unfinished.open("wb") as file:
                self._send("GET", f"{_path(Job, job)}/table", params=query, into=file)
            unfinished.replace(path)

    def cancel(self, job: Job[Result] | str) -> Job[Result]:
        return parse(Job, self._send("POST", f"{_path(Job, job)}/cancel").content)

    def get_model(self, id: str) -> StoredModel:
        return self._get(StoredModel, id)

    def get_dataset(self, id: str) -> Dataset:
        return self._get(Dataset, id)

    def get_job(self, job: Job[Result] | str) -> Job[Result]:
        return self._get(Job, job)

    def list_models(
        self, name: str | None = None, *, tags: Mapping[str, str | None] | None = None
    ) -> Iterator[StoredModel]:
        """Newest first. Pages are fetched as they are reached.

        A model must have all of `tags`. A value of None stands for any value.
        """
        return self._list(StoredModel, name=name, tag=tag_filters(tags))

    def list_datasets(
        self, name: str | None = None, *, tags: Mapping[str, str | None] | None = None
    ) -> Iterator[Dataset]:
        """Newest first. `tags` is as for `list_models`."""
        return self._list(Dataset, name=name, tag=tag_filters(tags))

    def list_jobs(
        self,
        *,
        status: str | None = None,
        method: str | None = None,
        model: StoredModel | str | None = None,
        dataset: Dataset | str | None = None,
    ) -> Iterator[Job[Result]]:
        """Newest first, without their results."""
        model_id = None if model is None else id_of(model)
        dataset_id = None if dataset is None else id_of(dataset)
        return self._list(Job, status=status, method=method, model_id=model_id, dataset_id=dataset_id)

    def delete_model(self, model: StoredModel | str) -> None:
        self._send("DELETE", _path(StoredModel, model))

    def delete_dataset(self, dataset: Dataset | str) -> None:
        self._send("DELETE", _path(Dataset, dataset))

    def delete_job(self, job: Job[Result] | str) -> None:
        self._send("DELETE", _path(Job, job))

    def create_key(self, name: str, scope: KeyScope) -> NewApiKey:
        """Make a named API key. Keep the result's `key`, which cannot be shown again.

        `scope` is `explain`, `metrics`, `read`, `write` or `admin`. This client's own key must be an admin's.
        """
        return parse(NewApiKey, self._send("POST", COLLECTIONS[ApiKey], json={"name": name, "scope": scope}).content)

    def list_keys(self) -> Iterator[ApiKey]:
        """Newest first, without their secret texts."""
        return self._list(ApiKey)

    def revoke_key(self, key: ApiKey | str) -> None:
        """Revoke a key, given as itself or by its id. When this returns, no replica accepts it."""
        self._send("DELETE", _path(ApiKey, key))

    def _poll_until_ended(self, path: str, timeout: float) -> Job[Result]:
        deadline = time.monotonic() + timeout
        with progress_bar("Explaining", self._progress) as show_progress:
            while True:
                seconds_left = max(deadline - time.monotonic(), 0)
                job: Job[Result] = parse(Job, self._send("GET", path, wait=min(POLL_SECONDS, seconds_left)).content)
                if show_progress:
                    show_progress(job.progress.completed, job.progress.total, job.progress.seconds_left)
                if job.ended:
                    return job
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"Job {job.id} is still {job.status}. Wait again, or cancel it.")

    def _upload_path(self, kind: type[T], path: Path, fields: Mapping[str, object]) -> T:
        if not path.is_dir():
            with path.open("rb") as file:
                return self._upload(kind, path.name, file, fields)
        pack = pack_folder if kind is StoredModel else pack_parts
        with TemporaryFile() as packed:
            pack(path, packed)
            return self._upload(kind, f"{path.resolve().name}.zip", packed, fields)

    def _upload(self, kind: type[T], filename: str, file: IO[bytes], fields: Mapping[str, object]) -> T:
        response = self._send("POST", COLLECTIONS[kind], files={"file": (filename, file)}, data=form_fields(fields))
        return parse(kind, response.content)

    def _get(self, kind: type[T], resource: Resource | str) -> T:
        return parse(kind, self._send("GET", _path(kind, resource)).content)

    def _list(self, kind: type[T], **filters: str | list[str] | None) -> Iterator[T]:
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            response = self._send("GET", COLLECTIONS[kind], params=query)
            page = parse(Page[kind], response.content)  # type: ignore[valid-type]
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor


def _require_success(job: Job[Result]) -> None:
    if job.error:
        error = error_of(job.error)
        if error.field == "expected":
            error.add_note("To explain the model as the server runs it, pass verify=False.")
        raise error
    if job.status == "canceled":
        raise ServiceError(f"Job {job.id} was canceled. Submit it again.", problem="canceled")


def _path(kind: type[Resource], resource: Resource | str) -> str:
    return f"{COLLECTIONS[kind]}/{quote(id_of(resource), safe='')}"
