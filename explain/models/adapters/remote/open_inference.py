"""The Open Inference Protocol (also called V2) over HTTP: named tensors in, named tensors out.

`content_type` is a parameter by which MLServer and KServe make a DataFrame of the tensors. Other servers ignore it.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from explain.errors import ModelUnavailable, PredictionFailed, UnusableModel, listed
from explain.models.adapters.remote.access import current_access
from explain.models.adapters.remote.description import RemoteModel
from explain.models.adapters.remote.messages import Answer, Output, Row, as_output
from explain.models.adapters.remote.transport import get_json
from explain.values import Cell


class Tensor(BaseModel):
    """An input, as the model's metadata declares it."""

    name: str
    datatype: str = Field(pattern=r"^(BOOL|BYTES|U?INT(8|16|32|64)|FP(16|32|64)|BF16)$")
    shape: list[int]


class _Metadata(BaseModel):
    inputs: list[Tensor] | None = None


def declared_inputs(model: RemoteModel) -> list[Tensor]:
    """Empty if the model declares none, or if its metadata is not under an allowed prefix."""
    url, _, last_segment = model.url.rstrip("/").rpartition("/")
    if last_segment != "infer" or url.endswith("/") or not current_access().allows(url):
        return []
    try:
        inputs = _Metadata.model_validate(get_json(url, model.timeout) or {}).inputs or []
    except ValidationError:
        raise ModelUnavailable(f"{url} does not give a model's metadata. Check `url` and `protocol`.") from None
    names = [tensor.name for tensor in inputs]
    is_matrix = len(inputs) == 1 and inputs[0].shape[1:] in ([len(model.features)], [-1])
    if inputs and not is_matrix and set(names) != set(model.features):
        declared = listed([f"{tensor.name}{tensor.shape}" for tensor in inputs])
        raise UnusableModel(
            f"The model declares the inputs {declared}, which do not fit the features {listed(model.features)}. "
            "It must take one input for each feature, or one matrix with a column for each.",
            "features",
        )
    return inputs


def request(model: RemoteModel, rows: Sequence[Row], declared: Sequence[Tensor], dates: Collection[str]) -> object:
    """`dates` names the features that hold dates."""
    by_name = {tensor.name: tensor for tensor in declared}
    document: dict[str, object] = {"outputs": [{"name": model.output}]} if model.output else {}
    matrix_name = model.input or next((name for name in by_name if name not in model.features), None)
    if matrix_name:
        cells = [cell for row in rows for cell in row]
        matrix = _tensor(matrix_name, cells, [len(rows), len(model.features)], by_name.get(matrix_name))
        return document | {"inputs": [matrix]}

    inputs = []
    for name, column in zip(model.features, zip(*rows, strict=True), strict=True):
        is_flat = name in by_name and len(by_name[name].shape) == 1
        tensor = _tensor(name, column, [len(rows)] if is_flat else [len(rows), 1], by_name.get(name))
        if tensor["datatype"] == "BYTES" and not declared:
            tensor["parameters"] = {"content_type": "datetime" if name in dates else "str"}
        inputs.append(tensor)
    return document | {"inputs": inputs, "parameters": {"content_type": "pd"}}


def _tensor(name: str, cells: Sequence[Cell], shape: list[int], declared: Tensor | None) -> dict[str, object]:
    datatype = declared.datatype if declared else _datatype(cells)
    return {"name": name, "shape": shape, "datatype": datatype, "data": _cast(name, cells, datatype)}


def _datatype(cells: Sequence[Cell]) -> str:
    types = set(map(type, cells))
    if str in types:
        return "BYTES"
    if types == {bool}:
        return "BOOL"
    return "INT64" if types == {int} else "FP64"


def _cast(name: str, cells: Sequence[Cell], datatype: str) -> list[Any]:
    """The cells in this type. A server might round or wrap those that do not fit it, so they are refused here."""
    if datatype == "BYTES":
        return [None if cell is None else str(cell) for cell in cells]
    is_float = datatype.startswith(("FP", "BF"))
    if is_float and not any(isinstance(cell, str) for cell in cells):
        return [None if cell is None else float(cell) for cell in cells]

    low, high = (0, 1) if is_float or datatype == "BOOL" else _limits(datatype)
    for cell in cells:
        is_whole = isinstance(cell, int | float) and cell % 1 == 0 and low <= cell <= high
        if isinstance(cell, str) or not (is_float or is_whole):
            value = "a missing value" if cell is None else repr(cell)
            raise PredictionFailed(f"The model takes {name!r} as {datatype}, which cannot hold {value}.")
    return list(map(bool if datatype == "BOOL" else int, cells))  # type: ignore[arg-type]


def _limits(datatype: str) -> tuple[int, int]:
    limits = np.iinfo(np.dtype(datatype.lower()))
    return limits.min, limits.max


def answer(document: Any) -> Answer:
    version = document.get("model_version")
    outputs = {str(tensor["name"]): _output(tensor) for tensor in document["outputs"]}
    return Answer(outputs, None if version is None else str(version)[:100])


def _output(tensor: Any) -> Output:
    """Its data is in row-major order, flat or nested."""
    cells = np.array(tensor["data"], dtype=object).reshape(tensor["shape"])
    cells = cells.reshape(len(cells), -1)
    if tensor["datatype"].startswith("FP"):  # JSON may write 1.0 as 1.
        cells = cells.astype(np.float64)
    return as_output(str(tensor["name"]), cells.tolist())
