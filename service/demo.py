"""`explain serve --demo`: a dataset and two models, under fixed ids that docs and examples can use."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

from explain.methods import METHODS
from explain.models.hints import NO_HINTS
from explain.resources import Dataset, StoredModel
from explain.tables.reading import Reading
from service.execution.tasks import Task
from service.storage.catalog import Catalog
from service.storage.files import Files
from service.uploads.in_child import write_demo
from service.uploads.intake import ReceivedFile, Uploads

MODEL_IDS = ["demo-forest", "demo-linear"]
DATASET_ID = "demo-flats"
TARGET = "rent"
GREETING_METHOD = "permutation_importance"
EXAMPLE_FLAT = {
    "district": "Harbour",
    "area": 54,
    "rooms": 2,
    "floor": 7,
    "elevator": True,
    "year_built": 1974,
    "km_to_centre": 2.1,
    "energy_use": 130,
    "listing_photos": 8,
}


def store_demo(catalog: Catalog, files: Files, uploads: Uploads) -> None:
    """Store those of the demo's models and dataset that are not there yet."""
    missing_models = [id for id in MODEL_IDS if not catalog.find(StoredModel, id)]
    is_dataset_missing = not catalog.find(Dataset, DATASET_ID)
    if not (missing_models or is_dataset_missing):
        return
    with files.staging() as folder:
        uploads.run(Task(partial(write_demo, folder)))
        for id in missing_models:
            uploads.add_model(_demo_file(folder, id), NO_HINTS)
        if is_dataset_missing:
            uploads.add_table(_demo_file(folder, DATASET_ID), Reading())


def _demo_file(folder: Path, id: str) -> ReceivedFile:
    path = folder / id.removeprefix("demo-")
    return ReceivedFile(path, hashlib.sha256(path.read_bytes()).hexdigest(), path.name, id=id)


def example_requests() -> dict[str, dict[str, Any]]:
    """By each method's name, the JSON of a job that runs the method's first example on the demo."""
    requests = {}
    for method in METHODS:
        schema_extra: Any = method.model_config.get("json_schema_extra") or {}
        if schema_extra.get("examples"):
            analysis = schema_extra["examples"][0]
            inputs = {"model_ids": MODEL_IDS[: method.n_models_in_example], "dataset_id": DATASET_ID, "target": TARGET}
            requests[analysis["method"]] = {**inputs, "analysis": analysis}
    return requests


def example_live_requests() -> dict[str, dict[str, Any]]:
    """The JSON of a live request for one flat."""
    analysis = {"method": "reasons", "records": [EXAMPLE_FLAT]}
    return {"reasons": {"model_ids": MODEL_IDS[:1], "dataset_id": DATASET_ID, "target": TARGET, "analysis": analysis}}


def curl_line(url: str, key_command: str | None) -> str:
    """A shell command that explains the demo's model. `key_command` prints the API key, if one is needed."""
    words = [f"curl {url}/v1/jobs"]
    if key_command:
        words.append(f'-H "Authorization: Bearer $({key_command})"')
    words.append("-H 'Prefer: wait=60' -H 'Content-Type: application/json'")
    words.append(f"-d '{json.dumps(example_requests()[GREETING_METHOD])}'")
    return " ".join(words)
