"""What a `.cbm` file holds. A live model gives the same bytes.

The file is `CBM1`, the trees and their features, and then one part for each of: the tables of CTRs, the processing of
text, and that of embeddings. A CTR is a statistic of the training rows that share a level, or a combination of levels.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from struct import unpack_from
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explain.models.adapters.catboost.flatbuffer import Buffer, Schema, Table
from explain.models.adapters.damage import require
from explain.values import Floats, Ints

SIGNATURE = b"CBM1"
CTR_PART = "static_provider_v1"
# The hash of an empty bucket.
NO_HASH = np.iinfo(np.uint64).max

_FIELDS = {
    "Model": "version trees metadata parts",
    "Pair": "key value",
    "Trees": (
        "n_margins splits sizes starts categorical numeric one_hot ctrs leaf_values leaf_weights steps leaf_of_node "
        "text estimated scale bias biases packed_splits embeddings"
    ),
    "NumericFeature": "has_nans index column borders name nan_treatment",
    "Feature": "index column name is_used",
    "EmbeddingFeature": "index column name dimension is_used",
    "EstimatedFeature": "source calculator local_index borders source_type",
    "OneHotFeature": "index hashes texts",
    "CtrFeature": "ctr borders",
    "Ctr": "base target_border prior_numerator prior_denominator shift scale",
    "CtrBase": "combination type target_classifier",
    "Combination": "categorical numeric_splits one_hot_splits",
    "CtrTable": "base buckets statistics denominator n_classes",
}
_SCHEMA: Schema = {kind: names.split() for kind, names in _FIELDS.items()}
_BUCKET = np.dtype([("hash", "<u8"), ("row", "<u4")])
_PACKED_SPLIT = np.dtype([("group", "<u2"), ("mask", "u1"), ("border", "u1")])
# A size of this value is followed by the true one, in 8 bytes.
_LONG_SIZE = 2**32 - 1


class Feature(NamedTuple):
    number: int
    """Its position among the features of its type."""
    column: int
    is_used: bool = True


class NumericFeature(NamedTuple):
    number: int
    column: int
    borders: Floats
    nan_treatment: int
    """0 or 1 if NaN is below every border, and 2 if it is above."""


class CtrBase(NamedTuple):
    """What a table of statistics is about."""

    categorical: tuple[int, ...]
    """The numbers of the features whose levels it combines."""
    numeric_splits: tuple[tuple[int, float], ...]
    one_hot_splits: tuple[tuple[int, int], ...]
    type: int
    target_classifier: int


class Ctr(NamedTuple):
    base: CtrBase
    target_border: int
    n_borders: int


class CtrTable(NamedTuple):
    buckets: NDArray[np.void]
    """A hash table, from a combination of levels to its row of statistics."""
    n_bytes: int
    n_classes: int


@dataclass(frozen=True)
class Cbm:
    version: str
    metadata: dict[str, str]
    parts: list[str]
    unknown_fields: set[str]

    numeric: list[NumericFeature]
    categorical: list[Feature]
    text: list[Feature]
    embeddings: list[Feature]
    n_estimated_borders: list[int]
    """For each number that is computed from a text or an embedding."""
    one_hot: list[tuple[int, Ints]]
    """The number of a categorical feature, and the hashes of the levels that are split off."""
    ctrs: list[Ctr]
    ctr_tables: dict[CtrBase, CtrTable]

    splits: Ints
    """Positions among all conditions: the borders of numeric and of estimated features, one-hot levels, CTR borders."""
    packed_splits: NDArray[np.void]
    starts: Ints
    sizes: Ints
    """Each tree's number of `splits`. A symmetric tree has one for each depth, and any other one for each node."""
    steps: Ints
    """`[node, side]`: the distance to a child, or 0 for the node's own leaf. Empty if the trees are symmetric."""
    leaf_of_node: Ints
    """Where in `leaf_values` that leaf starts."""
    leaf_values: Floats
    n_leaf_weights: int
    n_margins: int
    scale: float
    biases: Floats


def read_cbm(data: bytes) -> Cbm:
    require(data.startswith(SIGNATURE), "it is no CatBoost model")
    stream = _Stream(memoryview(data)[len(SIGNATURE) :])
    buffer = Buffer(stream.block(), _SCHEMA)
    model = buffer.root("Model")
    trees = model.table("trees", "Trees")
    parts = [part.rstrip("\0") for part in model.texts("parts")]

    ctr_tables = {}
    for _ in range(stream.size() if parts[:1] == [CTR_PART] else 0):
        table_buffer = Buffer(stream.block(), _SCHEMA)
        table = table_buffer.root("CtrTable")
        buckets = table.array("buckets", np.uint8).view(_BUCKET)
        n_bytes = len(table.array("statistics", np.uint8))
        ctr_tables[_ctr_base(table)] = CtrTable(buckets, n_bytes, table.number("n_classes"))
        buffer.unknown_fields |= table_buffer.unknown_fields

    def integers(name: str, dtype: Any = "<i4") -> Ints:
        return trees.array(name, dtype).astype(np.int64)

    biases = trees.array("biases", "<f8")
    return Cbm(
        version=model.text("version"),
        metadata={pair.text("key"): pair.text("value") for pair in model.tables("metadata", "Pair")},
        parts=parts,
        unknown_fields=buffer.unknown_fields,
        numeric=[_numeric_feature(table) for table in trees.tables("numeric", "NumericFeature")],
        categorical=[_feature(table) for table in trees.tables("categorical", "Feature")],
        text=[_feature(table) for table in trees.tables("text", "Feature")],
        embeddings=[_feature(table) for table in trees.tables("embeddings", "EmbeddingFeature")],
        n_estimated_borders=[len(_borders(table)) for table in trees.tables("estimated", "EstimatedFeature")],
        one_hot=[_one_hot(table) for table in trees.tables("one_hot", "OneHotFeature")],
        ctrs=[_ctr(table) for table in trees.tables("ctrs", "CtrFeature")],
        ctr_tables=ctr_tables,
        splits=integers("splits"),
        packed_splits=trees.array("packed_splits", _PACKED_SPLIT),
        starts=integers("starts"),
        sizes=integers("sizes"),
        steps=integers("steps", "<2u2").reshape(-1, 2),
        leaf_of_node=integers("leaf_of_node", "<u4"),
        leaf_values=trees.array("leaf_values", "<f8"),
        n_leaf_weights=len(trees.array("leaf_weights", "<f8")),
        n_margins=trees.number("n_margins"),
        scale=trees.number("scale", "d", default=1),
        biases=biases if len(biases) else np.array([trees.number("bias", "d")], np.float64),
    )


def training_options(metadata: Mapping[str, str], section: str) -> dict[str, Any]:
    """One section of a model's settings, such as `loss_function`. Empty for a sum of models, which keeps none."""
    return dict(json.loads(metadata.get("params") or "{}").get(section, {}))


def _borders(table: Table) -> Floats:
    return table.array("borders", "<f4")


def _feature(table: Table) -> Feature:
    is_used = table.number("is_used", "?", default=True)
    return Feature(table.number("index", default=-1), table.number("column", default=-1), is_used)


def _numeric_feature(table: Table) -> NumericFeature:
    number, column, _ = _feature(table)
    nan_treatment = table.number("nan_treatment", "B") if table.number("has_nans", "?") else 0
    return NumericFeature(number, column, _borders(table), nan_treatment)


def _one_hot(table: Table) -> tuple[int, Ints]:
    return table.number("index", default=-1), table.array("hashes", "<i4").astype(np.int64)


def _ctr(feature: Table) -> Ctr:
    ctr = feature.table("ctr", "Ctr")
    return Ctr(_ctr_base(ctr), ctr.number("target_border"), len(_borders(feature)))


def _ctr_base(owner: Table) -> CtrBase:
    base = owner.table("base", "CtrBase")
    combination = base.table("combination", "Combination")
    return CtrBase(
        categorical=tuple(combination.array("categorical", "<i4").tolist()),
        numeric_splits=tuple(combination.array("numeric_splits", "<i4,<f4").tolist()),
        one_hot_splits=tuple(combination.array("one_hot_splits", "<i4,<i4").tolist()),
        type=base.number("type", "B"),
        target_classifier=base.number("target_classifier"),
    )


class _Stream:
    """Sizes, and blocks of bytes that each follow their size."""

    def __init__(self, data: memoryview) -> None:
        self._rest = data

    def size(self) -> int:
        size: int = unpack_from("<I", self._take(4))[0]
        return unpack_from("<Q", self._take(8))[0] if size == _LONG_SIZE else size

    def block(self) -> memoryview:
        return self._take(self.size())

    def _take(self, n_bytes: int) -> memoryview:
        require(n_bytes <= len(self._rest), "its end is missing")
        taken = self._rest[:n_bytes]
        self._rest = self._rest[n_bytes:]
        return taken
