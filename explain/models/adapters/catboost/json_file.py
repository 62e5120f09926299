"""CatBoost's JSON files. CatBoost turns one into a `.cbm`, once the indices that it follows on the way are checked."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from explain.models.adapters.catboost.file import MAX_COLUMNS, MAX_DEPTH, import_catboost, serialised
from explain.models.adapters.damage import require
from explain.models.adapters.index_checks import all_below
from explain.models.adapters.later_releases import require_known

Document = dict[str, Any]

TOP_FIELDS = {"ctr_data", "features_info", "model_info", "oblivious_trees", "scale_and_bias", "trees"}
_FEATURE_FIELDS = {"feature_id", "feature_name", "feature_index", "flat_feature_index"}
_CTR_FIELDS = {"identifier", "elements", "ctr_type", "prior_numerator", "prior_denomerator", "shift", "scale"}
_FIELDS_BY_LIST = {
    "float_features": _FEATURE_FIELDS | {"borders", "has_nans", "nan_value_treatment"},
    "categorical_features": _FEATURE_FIELDS | {"values", "string_values"},
    "ctrs": _CTR_FIELDS | {"target_border_idx", "borders"},
    "cat_features_hash": {"hash", "value"},
}
_TREE_FIELDS = {"leaf_values", "leaf_weights", "splits", "left", "right", "split", "value", "weight"}
_SPLIT_TYPES = {"FloatFeature", "OneHotFeature", "OnlineCtr"}


def as_cbm(data: bytes) -> bytes:
    document = json.loads(data)
    _check(document)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_text(json.dumps(document))  # So CatBoost reads what was checked, even if a key was repeated.
        model = import_catboost().CatBoost()
        model._object._load_model(str(path), "json")  # `load_model` would go on to use the unchecked settings.
    return serialised(model)


def _check(document: Document) -> None:
    catboost = import_catboost()
    features = document["features_info"]
    symmetric_trees = document.get("oblivious_trees") or []
    nodes = list(_nodes(document.get("trees") or []))
    unknown = (document.keys() - TOP_FIELDS) | (features.keys() - _FIELDS_BY_LIST.keys())
    for name, fields in _FIELDS_BY_LIST.items():
        unknown.update(*(feature.keys() - fields for feature in features.get(name) or []))
    unknown.update(*(tree.keys() - _TREE_FIELDS for tree in symmetric_trees + nodes))
    require_known("field", unknown, catboost)

    splits = [split for tree in symmetric_trees for split in tree["splits"] or []]
    splits += [node["split"] for node in nodes if "split" in node]
    require_known("type of split", {split["split_type"] for split in splits} - _SPLIT_TYPES, catboost)

    inputs = (features.get("float_features") or []) + (features.get("categorical_features") or [])
    positions = [feature[key] for feature in inputs for key in ("feature_index", "flat_feature_index")]
    all_features = inputs + (features.get("ctrs") or [])
    n_conditions = sum(len(feature.get("borders") or feature.get("values") or []) for feature in all_features)
    require(
        all_below(positions, MAX_COLUMNS) and all_below([split["split_index"] for split in splits], n_conditions),
        "a tree has a feature index out of range",
    )
    require(all(len(tree["splits"] or []) <= MAX_DEPTH for tree in symmetric_trees), "a tree is too deep")
    for table in (document.get("ctr_data") or {}).values():
        stride = table["hash_stride"]
        require(stride > 1 and len(table["hash_map"]) % stride == 0, "a table of its categories is incomplete")


def _nodes(trees: list[Document]) -> Iterator[Document]:
    pending = list(trees)
    while pending:
        node = pending.pop()
        yield node
        if "value" not in node:
            pending += [node["left"], node["right"]]
