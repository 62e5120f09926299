"""Encoding a few records in microseconds. A pipeline's leading steps take milliseconds, even for one row.

Those steps treat each column alone. So what they make of a level can be looked up, and a number needs only its
formula. Like an engine, the shortcut is used only if it gives exactly what the steps themselves give.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from explain.engines.bound import BoundModel
from explain.engines.converters import MAX_INTEGER, converter_for
from explain.engines.records import EncodedRecords, encode_records
from explain.errors import ExplainError
from explain.models.adapters.sklearn.formulas import UNCHANGED, Formula, evaluate, output_formulas
from explain.models.sparse_split import SparseSplit
from explain.models.split_pipeline import SplitPipeline
from explain.stats.grids import cells, has_levels
from explain.values import Cell, Floats, Ints

# For more records, the steps themselves are as fast.
MAX_RECORDS = 64
MAX_LOOKED_UP_LEVELS = 256
N_CHECKED_ROWS = 100


@dataclass
class _Feature:
    name: str
    columns: Ints
    """Its columns in the steps' output."""
    formulas: list[Formula] | None
    """For each of those columns, if it is a number and the steps are known."""
    is_integer: bool
    looked_up: dict[Cell, tuple[Cell, Floats]] = field(default_factory=dict)
    """For its commonest levels, and for a missing value: how that is understood, and its columns' values."""

    def encode(self, cell: Cell) -> tuple[Cell, Floats | list[float]] | None:
        if self.formulas is None or isinstance(cell, bool | str | None):
            return self.looked_up.get(cell)
        if abs(cell) > MAX_INTEGER:
            return None
        number = float(cell)
        understood = int(number) if self.is_integer and number.is_integer() else number
        return understood, [evaluate(formula, number) for formula in self.formulas]


class RecordShortcut:
    """Make one with `record_shortcut`. It holds values of the table alone, and nothing of any record."""

    def __init__(self, bound: BoundModel, split: SplitPipeline, rows: Ints) -> None:
        self._bound = bound
        self._n_columns = len(split.sources)
        binding = bound.binding
        formulas = _formulas(split)
        self._features = []
        columns = {}
        for position, name in enumerate(binding.features):
            own = np.flatnonzero(split.sources == position)
            known = [formula for column in own if (formula := formulas[column]) is not None]
            values = binding.column(name).take(rows)
            is_number = not has_levels(binding.kind(name)) and values.dtype in (np.float64, np.int64)
            own_formulas = known if is_number and len(known) == len(own) else None
            self._features.append(_Feature(name, own, own_formulas, values.dtype == np.int64))
            commonest = values[values.isna()][:1] if own_formulas is not None else _commonest(values)
            columns[name] = cells((commonest if len(commonest) else values[:1]).array)
        self._look_up(split, columns)

    def _look_up(self, split: SplitPipeline, cells_by_feature: Mapping[str, list[Cell]]) -> None:
        binding = self._bound.binding
        n_rows = max(map(len, cells_by_feature.values()))
        padded = {name: given + given[-1:] * (n_rows - len(given)) for name, given in cells_by_feature.items()}
        read = {name: binding.read(name, given) for name, given in padded.items()}
        inputs = split.transform(binding.assemble({name: values for name, (values, _) in read.items()}))
        self._converter = converter_for(inputs)
        matrix = self._converter.to_matrix(inputs)
        for feature in self._features:
            values, new_levels = read[feature.name]
            understood = cells(values.array)
            for row, cell in enumerate(cells_by_feature[feature.name]):
                if row not in new_levels:
                    feature.looked_up[cell] = (understood[row], matrix[row, feature.columns])

    def encode(self, records: Sequence[Mapping[str, Cell]]) -> EncodedRecords | None:
        """What `encode_records` gives, or None if any value needs the steps themselves."""
        if len(records) > MAX_RECORDS:
            return None
        matrix = np.empty((len(records), self._n_columns))
        values: list[list[Cell]] = [[] for _ in self._features]
        for row, record in zip(matrix, records, strict=True):
            for feature, of_feature in zip(self._features, values, strict=True):
                encoded = feature.encode(record[feature.name])
                if encoded is None:
                    return None
                understood, row[feature.columns] = encoded
                of_feature.append(understood)
        rows = self._bound.encode_transformed(self._converter.from_matrix(matrix))
        return None if rows is None else EncodedRecords(rows, values, [])


def record_shortcut(bound: BoundModel, rows: Ints) -> RecordShortcut | None:
    """The shortcut for the values of these rows of the table. None if there is none, or if it fails its check."""
    split = bound.split
    if split is None or isinstance(split, SparseSplit):
        return None
    try:
        shortcut = RecordShortcut(bound, split, rows)
        records = _trial_records(bound, rows)
        expected = encode_records(bound, records)
        found = [shortcut.encode([record]) for record in records]
    except ExplainError:  # The model refuses one of the rows, or a made-up number.
        return None
    compared = [(encoded.rows[0], row) for encoded, row in zip(found, expected.rows, strict=True) if encoded]
    is_exact = all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in compared)
    return shortcut if compared and is_exact else None


def _formulas(split: SplitPipeline) -> list[Formula | None]:
    model = split.model
    if split.keeps_frame:
        return [UNCHANGED] * len(split.sources)
    return output_formulas(model.chain.steps[: split.n_steps], [UNCHANGED] * model.n_columns)


def _commonest(values: pd.Series) -> pd.Series:
    codes, _ = pd.factorize(values, use_na_sentinel=False)
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    return values.take(first_rows[np.argsort(-counts, kind="stable")[:MAX_LOOKED_UP_LEVELS]])


def _trial_records(bound: BoundModel, rows: Ints) -> list[dict[str, Cell]]:
    """Rows of the table, and the same with fractions that no float32 holds."""
    rows = rows[:: max(len(rows) // N_CHECKED_ROWS, 1)]
    columns = {}
    for feature in bound.binding.features:
        own = cells(bound.binding.column(feature).array.take(rows))
        is_number = bound.binding.kind(feature) == "number"
        columns[feature] = own + [cell * 1.001 if is_number and isinstance(cell, float) else cell for cell in own]
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
