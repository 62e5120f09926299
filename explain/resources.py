"""The REST API's models, datasets, jobs and keys. The server writes these classes, and the client reads them."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field

from explain.core.reproduction import KnownRows
from explain.core.roles import Roles
from explain.core.study import DATASET, REFERENCE
from explain.methods import AnyMethod
from explain.models.hints import ModelHints
from explain.models.info import ModelInfo
from explain.tables.info import TableInfo
from explain.tables.reading import Reading
from explain.values import Value

MAX_MODELS = 20
ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"

# For each table that a study may have, the field of `JobInputs` that holds its id.
TABLE_ID_FIELDS = {DATASET: "dataset_id", REFERENCE: "reference_dataset_id"}

Id = Annotated[str, Field(pattern=ID_PATTERN)]
Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
KeyScope = Literal["explain", "metrics", "read", "write", "admin"]
Item = TypeVar("Item")


class Upload(Value):
    """What stored models and datasets have in common."""

    id: str
    name: str
    tags: dict[str, str] = Field({})
    """As they were given with the upload."""
    created_at: datetime


class StoredModel(ModelInfo, Upload):
    """An uploaded model."""

    sha256: str
    """Of the uploaded file."""
    size_bytes: int
    saved_with: str | None
    """The scikit-learn release that saved it, and that it runs on."""
    hints: ModelHints
    """What the upload supplied beside the file."""

    @cached_property
    def info(self) -> ModelInfo:
        return ModelInfo(**{field: getattr(self, field) for field in ModelInfo.model_fields})


class Dataset(TableInfo, Upload):
    """An uploaded table."""

    reading: Reading | None
    """How the file was read; null for JSON records."""

    @cached_property
    def info(self) -> TableInfo:
        return TableInfo(**{field: getattr(self, field) for field in TableInfo.model_fields})


class JobInputs(Value):
    """The uploads that a job uses."""

    model_ids: list[Id] = Field([], max_length=MAX_MODELS)
    """The models to explain. Several are compared on the same rows, shuffles and grids."""
    dataset_id: Id
    reference_dataset_id: Id | None = None
    """A second table, such as the training rows. `shap` and `reasons` then compare cases with its rows."""

    @property
    def table_ids(self) -> dict[str, str]:
        """The id of each table that is given, by its name in the study."""
        ids = {name: getattr(self, field) for name, field in TABLE_ID_FIELDS.items()}
        return {name: id for name, id in ids.items() if id is not None}

    @property
    def upload_ids(self) -> set[str]:
        return {*self.model_ids, *self.table_ids.values()}


class JobRequest(Roles, JobInputs):
    """One analysis of stored models on a stored dataset."""

    analysis: AnyMethod
    expected: dict[Id, KnownRows] = Field({}, max_length=MAX_MODELS)
    """Your own predictions for a few rows, by model id. The job fails unless the models reproduce them."""

    @property
    def roles(self) -> Roles:
        return Roles(**self.given)


class Progress(Value):
    """`completed / total` is about the share of the job's time that has passed. It never falls."""

    completed: int
    total: int
    """1,000 once the job has started."""
    seconds_left: float | None = None
    """An estimate, at the pace that the job now has. Null unless it is running and has been timed."""


class JobLifecycle(Value):
    """How far a job has come."""

    id: str
    status: Status
    progress: Progress
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class KeyRequest(Value):
    """A named API key to make."""

    name: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$", examples=["dashboard"])
    """Who or what will use it. The log shows this."""
    scope: KeyScope
    """What it may do. `read` includes `metrics`, `write` includes `read` and `explain`, and `admin` adds the keys."""


class ApiKey(KeyRequest):
    """A key, without its secret text."""

    id: str
    created_at: datetime


class NewApiKey(ApiKey):
    """A key that has just been made."""

    key: str = Field(repr=False)
    """Send this as `Authorization: Bearer KEY`. It cannot be shown again."""


class Page(Value, Generic[Item]):
    """Newest first."""

    items: list[Item]
    next_cursor: str | None
    """Pass this as `cursor` for the next page; null on the last."""
