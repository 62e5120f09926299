"""What the user says of a model behind a URL, and the JSON file that holds it."""

from codecs import BOM_UTF8
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError, field_validator

from explain.errors import UnusableModel
from explain.models.adapters.json_files import first_key
from explain.models.adapters.remote.access import Address
from explain.models.hints import Labels, Names
from explain.values import Value

MAX_FILE_BYTES = 4 * 2**20
# As many as `load_model` reads to recognise a format.
_OPENING_BYTES = 64


class RemoteModel(Value):
    """A model that is served elsewhere. `Explainer`, `dump_model` and the client take it like a fitted model.

    Its URL must lie under a prefix in the environment variable `EXPLAIN_MODEL_URLS`, where the model is explained. Any
    credentials come from `EXPLAIN_MODEL_CREDENTIALS` there.

    Parameters
    ----------
    url : str
        The full address to post to, such as `https://host/invocations` or `https://host/v2/models/NAME/infer`.
    protocol : {"mlflow", "open_inference"}
        That of MLflow's scoring server, or the Open Inference Protocol of MLServer, KServe and Triton.
    features : list of str
        The columns that it takes, in its order.
    classes : list, optional
        A classifier's labels, in the order of its probabilities. If it gives one probability, that is the second's.
    name : str, optional
        What results call it.
    output : str, optional
        The named output to explain, if it has several. MLServer gives probabilities as `predict_proba`.
    input : str, optional
        For an Open Inference model that takes one matrix and does not declare it, the name of that tensor.
    text_features : list of str, optional
        The features to send as text, spelt as in the table's file, even where they look like numbers or dates.
    link : {"identity", "log", "logit"}, optional
        The scale on which it adds its effects.
    max_batch_rows : int, default 1000
        The most rows in one request.
    timeout : float, default 60
        The seconds that one request may take.

    Examples
    --------
    >>> from explain import RemoteModel
    >>> model = RemoteModel(url="http://127.0.0.1:5000/invocations", protocol="mlflow", features=["area", "rooms"])
    >>> model.max_batch_rows
    1000
    """

    model_config = ConfigDict(
        hide_input_in_errors=True,  # A refused URL may hold a password.
        json_schema_extra={"description": "A model that is served elsewhere."},
    )

    url: str = Field(max_length=2000)
    """The full address to post to. It must lie under a prefix in `EXPLAIN_MODEL_URLS`."""
    protocol: Literal["mlflow", "open_inference"]
    features: Names
    """The columns that it takes, in its order."""
    classes: Labels | None = None
    """A classifier's labels, in the order of its probabilities. Without them, it is a regressor."""
    name: str | None = Field(None, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")
    """What results call it."""
    output: str | None = None
    """The named output to explain, if it has several."""
    input: str | None = None
    """For an Open Inference model that takes one matrix and does not declare it, the name of that tensor."""
    text_features: list[str] | None = None
    """The features to send as text, spelt as in the table's file, even where they look like numbers or dates."""
    link: Literal["identity", "log", "logit"] | None = None
    """The scale on which it adds its effects."""
    max_batch_rows: int = Field(1000, ge=1, le=100_000)
    """The most rows in one request."""
    timeout: float = Field(60, gt=0, le=600)
    """The seconds that one request may take."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        Address.parse(url)
        return url


def is_description(opening: bytes) -> bool:
    """Whether a file starts like a JSON object whose first key is one of `RemoteModel`'s."""
    return first_key(opening) in RemoteModel.model_fields


def parse_description(content: bytes) -> RemoteModel:
    if len(content) > MAX_FILE_BYTES:
        raise UnusableModel(f"The JSON that describes a model behind a URL may have {MAX_FILE_BYTES >> 20} MB at most.")
    try:
        return RemoteModel.model_validate_json(content.removeprefix(BOM_UTF8))
    except ValidationError as error:
        first = error.errors()[0]
        place = f"`{first['loc'][0]}`: " if first["loc"] else ""
        fault = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise UnusableModel(f"This JSON does not describe a model behind a URL. {place}{fault}.") from None


def description_in(path: Path) -> RemoteModel | None:
    """None for a model file of any other kind."""
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
        return parse_description(opening + file.read(MAX_FILE_BYTES)) if is_description(opening) else None
