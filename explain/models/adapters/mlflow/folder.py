"""The file `MLmodel` of an MLflow folder. Reading it needs no MLflow, and nothing that it names is imported."""

import json
from itertools import islice
from typing import Any

import numpy as np

from explain.errors import LimitExceeded, UnusableModel, listed
from explain.models.adapters.damage import damaged, require
from explain.models.adapters.manifest import FolderFormat, Manifest
from explain.models.adapters.mlflow.onnx_weights import embed_weights

# A real file has about a hundred, since its signature is one text.
MAX_YAML_EVENTS = 10_000
# For each flavour, the key under which it names the model's file.
_FILE_KEYS = {"sklearn": "pickled_model", "xgboost": "data", "lightgbm": "data", "catboost": "data", "onnx": "data"}
_DTYPES: dict[str, np.dtype[np.generic]] = {
    "boolean": np.dtype(bool),
    "integer": np.dtype(np.int32),
    "long": np.dtype(np.int64),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
    "string": np.dtype(object),
}


def read_manifest(data: bytes) -> Manifest:
    document = _parse(data)
    flavour = _flavour(document["flavors"])
    settings = document["flavors"][flavour]
    model_file = settings[_FILE_KEYS[flavour]]
    release = settings.get("sklearn_version")
    require(isinstance(model_file, str) and isinstance(release, str | None), "its MLmodel is not as MLflow writes it")
    return Manifest(
        model_file=model_file,
        is_pickle=_is_pickle(flavour, settings),
        release=release,
        columns=_columns(document),
        reads_by_position=flavour == "lightgbm",
        embed_weights=embed_weights if flavour == "onnx" else None,
    )


def _parse(data: bytes) -> Any:
    """`BaseLoader` builds only texts, lists and mappings, and expands no alias."""
    import yaml

    try:
        is_too_long = any(islice(yaml.parse(data, yaml.BaseLoader), MAX_YAML_EVENTS, None))
    except yaml.MarkedYAMLError as error:
        place = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise damaged(f"its MLmodel is not valid YAML{place}") from None
    if is_too_long:
        raise LimitExceeded(f"MLmodel has over {MAX_YAML_EVENTS:,} keys and values. Save it with less `metadata`.")
    document = yaml.load(data, yaml.BaseLoader)
    require(isinstance(document, dict) and document.get("flavors"), "its MLmodel lists no flavours")
    return document


def _flavour(flavours: dict[str, Any]) -> str:
    """The flavour that MLflow itself predicts with. A folder may list another, whose model that one only wraps."""
    loader = flavours.get("python_function", {}).get("loader_module")
    for flavour in _FILE_KEYS:
        if flavour in flavours and loader in (None, f"mlflow.{flavour}"):
            return flavour
    raise UnusableModel(
        f"This MLflow model is loaded by {listed([loader] if loader else flavours, 3)}, and a folder's code is never "
        f"run here. The flavours that are read are {listed(_FILE_KEYS)}. Explain it in Python, with "
        "`explain.Explainer(mlflow.pyfunc.load_model(folder), data)`, or run `mlflow models serve` and give its URL."
    )


def _is_pickle(flavour: str, settings: dict[str, Any]) -> bool:
    is_lightgbm_estimator = flavour == "lightgbm" and not settings.get("model_class", "Booster").endswith("Booster")
    return (flavour == "sklearn" or is_lightgbm_estimator) and settings.get("serialization_format") != "skops"


def _columns(document: dict[str, Any]) -> dict[str, np.dtype[np.generic] | None]:
    """The signature's inputs, which are JSON within the YAML. A tensor names no columns, and nor do mere positions."""
    signature = document.get("signature")
    inputs = json.loads(signature.get("inputs", "null")) if isinstance(signature, dict) else None
    if not inputs or any(column["type"] == "tensor" for column in inputs):
        return {}
    if not any(isinstance(column.get("name"), str) for column in inputs):
        return {}
    columns = {str(column["name"]): _DTYPES.get(column["type"]) for column in inputs}
    require(len(columns) == len(inputs), "its signature names a column twice")
    return columns


FOLDER_FORMAT = FolderFormat(description="an MLflow model", manifest_name="MLmodel", read_manifest=read_manifest)
