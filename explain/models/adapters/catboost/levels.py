"""CatBoost's levels. It keeps none of them, but only a 32-bit hash of each one's text."""

import json
from collections.abc import Sequence
from functools import cache, cached_property
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.models.adapters.catboost.cbm import NO_HASH, Cbm, CtrBase, training_options
from explain.models.adapters.catboost.file import import_catboost
from explain.models.binding.expectations import HashedLevels
from explain.values import Ints

# A CTR's table is keyed by `key = M * (key + M * value)` modulo 2**64, for each value in its combination in turn.
_M = 0x4906BA494954CB65
_MODULUS = 2**64
# The most keys to try in recovering one feature's hashes from a combination. Each passes by chance 1 time in 2**32.
_MAX_TRIES = 1 << 22
_NO_LIMIT = 2**64 - 1


class Levels:
    """The hashes that one model holds."""

    def __init__(self, cbm: Cbm) -> None:
        self._cbm = cbm
        self._hash_by_text: dict[str, int] = {}

    def hashes(self, texts: Sequence[str]) -> list[int]:
        new = {text for text in texts if text not in self._hash_by_text}
        while new:  # Of several texts with the same hash, a call gives only one.
            found = _hash_by_text(sorted(new))
            if new.isdisjoint(found):
                raise ValueError("CatBoost cannot hash one of the levels.")
            self._hash_by_text |= found
            new -= found.keys()
        return [self._hash_by_text[text] for text in texts]

    @cached_property
    def by_column(self) -> dict[int, HashedLevels]:
        """What the model shows of each categorical feature's levels in training."""
        counted = self._counted_hashes()
        one_hot = dict(self._cbm.one_hot)
        options = training_options(self._cbm.metadata, "cat_feature_params")
        keeps_rare_levels = options.get("ctr_leaf_count_limit", _NO_LIMIT) == _NO_LIMIT
        by_column = {}
        for number, column, _ in self._cbm.categorical:
            known = np.concatenate([counted.get(number, []), one_hot.get(number, [])]).astype(np.int64)
            is_complete = number in counted and keeps_rare_levels
            by_column[column] = HashedLevels(self.hashes, frozenset(known.tolist()), is_complete)
        return by_column

    def _counted_hashes(self) -> dict[int, Ints]:
        """By a feature's number, the hashes in the table of a CTR, which counts every training row."""
        hashes: dict[int, Ints] = {}
        for base in sorted(self._cbm.ctr_tables, key=lambda base: (len(base.categorical), _n_splits(base))):
            unknown = [number for number in base.categorical if number not in hashes]
            if len(unknown) != 1:
                continue
            keys = self._cbm.ctr_tables[base].buckets["hash"]
            solved = _solve(keys[keys != NO_HASH], base, unknown[0], hashes)
            if len(solved):
                hashes[unknown[0]] = solved
        return hashes


def _n_splits(base: CtrBase) -> int:
    return len(base.numeric_splits) + len(base.one_hot_splits)


def _solve(keys: NDArray[np.uint64], base: CtrBase, wanted: int, hashes: dict[int, Ints]) -> Ints:
    """The `wanted` feature's hashes in a table's keys, given those of the other features. Empty if that is too costly.

    A key is a sum of multiples of its values. So this takes off each choice of the others, and divides. Only the right
    choice leaves a number of 32 bits.
    """
    choices = [hashes.get(number) for number in base.categorical] + [np.arange(2)] * _n_splits(base)
    others = {position: values for position, values in enumerate(choices) if values is not None}
    if len(keys) * prod(map(len, others.values())) > _MAX_TRIES:
        return np.empty(0, np.int64)

    def factor(position: int, exponent: int) -> np.uint64:
        return np.uint64(pow(_M, exponent * (len(choices) - position + 1), _MODULUS))

    for position, values in others.items():
        keys = np.subtract.outer(keys, values.view(np.uint64) * factor(position, 1)).ravel()
    quotients = (keys * factor(base.categorical.index(wanted), -1)).view(np.int64)
    return np.unique(quotients[quotients == quotients.astype(np.int32)])


def _hash_by_text(texts: list[str]) -> dict[str, int]:
    """CatBoost shows its hashes only in a JSON file, for the rows that are saved with a model."""
    rows = import_catboost().Pool(pd.DataFrame({0: texts}, dtype=object), cat_features=[0], thread_count=1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        _smallest_model().save_model(str(path), format="json", pool=rows)
        pairs = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
    signed = np.array([pair["hash"] for pair in pairs], np.int64).astype(np.int32)
    return dict(zip((pair["value"] for pair in pairs), signed.tolist(), strict=True))


@cache
def _smallest_model() -> Any:
    settings = {"iterations": 1, "depth": 1, "thread_count": 1, "silent": True, "allow_writing_files": False}
    return import_catboost().CatBoostRegressor(**settings).fit([["a"], ["b"]], [0, 1], cat_features=[0])
