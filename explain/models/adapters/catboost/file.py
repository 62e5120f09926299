"""The checks of a `.cbm` file. They run before CatBoost's own parser, which follows indices without checking them."""

import json
from types import ModuleType
from typing import Any

import numpy as np

from explain.models.adapters.catboost.cbm import CTR_PART, NO_HASH, Cbm, Ctr, CtrTable, read_cbm, training_options
from explain.models.adapters.damage import require
from explain.models.adapters.index_checks import all_below
from explain.models.adapters.later_releases import not_known, require_known
from explain.models.adapters.origin import import_library

MAX_DEPTH = 16
MAX_COLUMNS = 1 << 20

_FORMAT = "FlabuffersModel_v1"  # CatBoost spells it so.
_PARTS = {CTR_PART, "text_process_v2", "embed_process_1"}
_NAN_TREATMENTS = {0, 1, 2}
# By the type of a CTR, the bytes in a row of its statistics. Types 0 and 1 have a count for each class of the target.
_ROW_BYTES = {0: 4, 1: 4, 2: 8, 3: 8, 4: 4, 5: 4}
_TYPES_BY_CLASS = (0, 1)
# CatBoost packs a feature's conditions in groups of this many.
_GROUP_SIZE = 254
_BAD_FEATURE = "a feature has an index out of range"
_BAD_TREE = "a tree has a node index out of range"
_BAD_TABLE = "a table of its categories has an index out of range"


def import_catboost() -> ModuleType:
    return import_library("catboost", "catboost")


def serialised(model: Any) -> bytes:
    """What `save_model` would write."""
    return bytes(model._serialize_model())


def check_cbm(data: bytes) -> None:
    catboost = import_catboost()
    cbm = read_cbm(data)
    require_known("format", {cbm.version} - {_FORMAT}, catboost)
    require_known("part", set(cbm.parts) - _PARTS, catboost)
    nan_treatments = {feature.nan_treatment for feature in cbm.numeric}
    require_known("treatment of NaN", [str(kind) for kind in nan_treatments - _NAN_TREATMENTS], catboost)
    require_known("type of CTR", {str(ctr.base.type) for ctr in cbm.ctrs if ctr.base.type not in _ROW_BYTES}, catboost)

    _check_features(cbm)
    _check_trees(cbm)
    _check_classes(cbm)
    for ctr in cbm.ctrs:
        require(ctr.base in cbm.ctr_tables, "a table of its categories is missing")
        _check_ctr(ctr, cbm.ctr_tables[ctr.base])
    _require_known_loss(cbm)
    if cbm.unknown_fields:
        # CatBoost skips what it does not know. So anything new must still be there once it has saved the model again.
        kept = read_cbm(serialised(catboost.CatBoost().load_model(blob=data))).unknown_fields
        require_known("field", cbm.unknown_fields - kept, catboost)


def _require_known_loss(cbm: Cbm) -> None:
    """The loss decides how margins become predictions."""
    catboost = import_catboost()
    loss = training_options(cbm.metadata, "loss_function").get("type")
    if loss is None:
        return
    try:
        catboost._catboost.is_classification_objective(loss)
    except catboost.CatBoostError as error:
        raise not_known("loss function", [loss], catboost) from error


def _check_features(cbm: Cbm) -> None:
    columns = []
    for features in (cbm.numeric, cbm.categorical, cbm.text, cbm.embeddings):
        numbers = [feature.number for feature in features]
        require(numbers == sorted(set(numbers)), _BAD_FEATURE)
        require(all(0 <= feature.number <= feature.column for feature in features), _BAD_FEATURE)
        columns += [feature.column for feature in features]
    require(len(set(columns)) == len(columns) and all_below(columns, MAX_COLUMNS), _BAD_FEATURE)

    used = {feature.number for feature in cbm.categorical if feature.is_used}
    borders = {(feature.number, border) for feature in cbm.numeric for border in feature.borders.tolist()}
    levels = {(number, level) for number, hashes in cbm.one_hot for level in hashes.tolist()}
    require(used.issuperset(number for number, _ in cbm.one_hot), _BAD_FEATURE)
    for base in {ctr.base for ctr in cbm.ctrs}:
        require(used.issuperset(base.categorical), _BAD_FEATURE)
        require(borders.issuperset(base.numeric_splits) and levels.issuperset(base.one_hot_splits), _BAD_FEATURE)


def _check_trees(cbm: Cbm) -> None:
    n_conditions = [len(feature.borders) for feature in cbm.numeric] + cbm.n_estimated_borders
    n_conditions += [len(hashes) for _, hashes in cbm.one_hot] + [ctr.n_borders for ctr in cbm.ctrs]
    n_groups = sum(-(-count // _GROUP_SIZE) for count in n_conditions)
    is_symmetric = not len(cbm.steps)
    # A node that is only a leaf names condition 0, even if there is none.
    least = 0 if is_symmetric else 1
    require(
        all_below(cbm.splits, max(sum(n_conditions), least))
        and all_below(cbm.packed_splits["group"], max(n_groups, least))
        and len(cbm.packed_splits) in (0, len(cbm.splits)),
        "a tree has a feature index out of range",
    )
    ends = np.cumsum(cbm.sizes)
    require(np.array_equal(cbm.starts, ends - cbm.sizes) and cbm.sizes.sum() == len(cbm.splits), _BAD_TREE)
    require(cbm.n_margins > 0 and len(cbm.biases) in (1, cbm.n_margins), "it has the wrong number of outputs")

    if is_symmetric:
        require(all_below(cbm.sizes, MAX_DEPTH + 1), _BAD_TREE)
        n_leaves = (1 << cbm.sizes).sum()
    else:
        require(len(cbm.steps) == len(cbm.leaf_of_node) == len(cbm.splits) and cbm.sizes.min() > 0, _BAD_TREE)
        children = np.arange(len(cbm.steps)) + cbm.steps.max(axis=1)
        require((children < np.repeat(ends, cbm.sizes)).all(), _BAD_TREE)
        leaves = cbm.leaf_of_node[cbm.steps.min(axis=1) == 0]
        require(all_below(leaves, len(cbm.leaf_values) - cbm.n_margins + 1), "a tree has a leaf index out of range")
        n_leaves = len(leaves)
    require(
        n_leaves * cbm.n_margins == len(cbm.leaf_values) and cbm.n_leaf_weights in (0, n_leaves),
        "a tree has the wrong number of leaves",
    )


def _check_classes(cbm: Cbm) -> None:
    classes = json.loads(cbm.metadata.get("class_params") or cbm.metadata.get("multiclass_params") or "{}")
    if not classes:
        return
    codes = classes["class_to_label"]
    n_labels = classes["classes_count"] or len(classes["class_names"])
    require(
        len(codes) == max(cbm.n_margins, 2)
        and n_labels <= MAX_COLUMNS
        and (not n_labels or all_below(codes, n_labels)),
        "it has the wrong number of classes",
    )


def _check_ctr(ctr: Ctr, table: CtrTable) -> None:
    row_bytes = _ROW_BYTES[ctr.base.type]
    if ctr.base.type in _TYPES_BY_CLASS:
        require(0 <= ctr.target_border < table.n_classes and table.n_classes > 1, _BAD_TABLE)
        row_bytes *= table.n_classes
    is_filled = table.buckets["hash"] != NO_HASH
    # A search wraps round by a bit mask, and ends only at an empty bucket.
    require(len(is_filled).bit_count() == 1 and not is_filled.all(), _BAD_TABLE)
    require(all_below(table.buckets["row"][is_filled], table.n_bytes // row_bytes), _BAD_TABLE)
