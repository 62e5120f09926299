"""From a skops file to the object in it.

`skops.io.load` would parse the file again and repeat a weaker audit, and it offers no moment to check a booster before
its native parser sees it. So this calls the two steps beneath it.
"""

import json
from pathlib import Path
from typing import Any

import sklearn
from skops.io._audit import get_tree
from skops.io._utils import LoadContext

from explain.errors import UnusableModel
from explain.models.files import checks, lightgbm_file, xgboost_file
from explain.models.files.archive import open_archive
from explain.models.files.booster_facts import library
from explain.models.files.probe import OtherRelease, parse_release
from explain.models.files.repairs import Node
from explain.models.files.schema import checked_schema

_CHECKED_LOADERS = ("ObjectNode", "TreeNode", "SparseMatrixNode")


def read_skops(path: Path) -> Any:
    with open_archive(path) as archive:
        root, nodes = checked_schema(archive)
        _check_release([node for node in nodes if node["__loader__"] == "DictNode"])
        context = LoadContext(src=archive, protocol=root["protocol"])
        tree = get_tree(root, context, trusted=None)
    parts = [part for part in context.memo.values() if type(part).__name__ in _CHECKED_LOADERS]
    for part in parts:
        if part.class_name == "Booster":
            _check_booster(part.module_name, part.attrs.construct())
    estimator = tree.construct()
    checks.check_parts([part.construct() for part in parts])
    return estimator


def _check_booster(module: str, state: dict[str, Any]) -> None:
    library(module.partition(".")[0])
    if module == "xgboost.core":
        document = xgboost_file.checked_document(bytes(memoryview(state["handle"])))
        state["lost_levels"] = xgboost_file.lost_levels(document)  # once loaded, it forgets which release saved it
    else:
        state["_handle"] = lightgbm_file.checked_text(state.get("_handle") or state["handle"])


def _check_release(dictionaries: list[Node]) -> None:
    stamps = {
        json.loads(stamp["content"]) for node in dictionaries if (stamp := node["content"].get("_sklearn_version"))
    }
    if len(stamps) > 1:
        raise UnusableModel("The model's parts come from several scikit-learn releases. Fit and save it under one.")
    for stamp in stamps - {sklearn.__version__}:
        release = parse_release(stamp)
        raise OtherRelease(
            f"The model was saved by scikit-learn {release}, and this is {sklearn.__version__}, under which it could "
            f"predict something else. Install scikit-learn=={release}, or use the `explain` command or the service, "
            "which run each model on its own release.",
            release,
        )
