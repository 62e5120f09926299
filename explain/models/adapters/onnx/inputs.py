"""A graph's inputs as the columns of a table, and rows of that table as the tensors that the graph is fed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.errors import LimitExceeded, PredictionFailed, UnusableModel
from explain.models.adapters.base import Inputs
from explain.models.adapters.onnx.graph import Graph, Message, import_onnx
from explain.models.binding.expectations import Expectation
from explain.models.hints import ModelHints, hinted_features

MAX_COLUMNS = 100_000
MAX_FIXED_BATCH_CELLS = 1 << 24
N_TRIAL_ROWS = 12
# By an input's name.
Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype[Any]
    """`object` for text."""
    row_shape: tuple[int, ...]
    """Empty for a vector, which is one column."""
    batch_size: int | None
    """The only number of rows that it takes, if the graph fixes that."""

    @property
    def width(self) -> int:
        return self.row_shape[0] if self.row_shape else 1


@dataclass(frozen=True)
class Columns:
    """The columns of the inputs that a graph reads, side by side."""

    inputs: list[Input]
    names: list[str]
    """Empty if they are not known."""

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        return [given.dtype for given in self.inputs for _ in range(given.width)]

    @property
    def batch_size(self) -> int | None:
        return next((given.batch_size for given in self.inputs if given.batch_size), None)

    def feeds(self, rows: Inputs, expectations: Sequence[Expectation]) -> Feeds:
        feeds = {}
        start = 0
        for given in self.inputs:
            span = slice(start, start + given.width)
            cells = _cells(rows, span, given)
            if given.dtype.kind == "O":
                values = _as_text(cells, expectations[span])
            else:
                values = self._as_numbers(cells, given, start)
            feeds[given.name] = values.reshape(len(values), *given.row_shape)
            start = span.stop
        return feeds

    def trial_rows(self, expectations: Sequence[Expectation]) -> pd.DataFrame:
        """Made-up rows that any graph should take: known levels, and otherwise numbers from 0 to 1."""
        random = np.random.default_rng(0)
        columns: list[NDArray[Any]] = []
        for dtype, expected in zip(self.dtypes, expectations, strict=True):
            if expected.levels:
                columns.append(random.choice(np.array(list(expected.levels), dtype), N_TRIAL_ROWS))
            elif dtype.kind == "f":
                columns.append(random.random(N_TRIAL_ROWS))
            else:
                columns.append(random.integers(2, size=N_TRIAL_ROWS))
        return pd.DataFrame(dict(enumerate(columns)))

    def _as_numbers(self, cells: NDArray[Any], given: Input, start: int) -> NDArray[Any]:
        if cells.dtype.kind == "O":
            cells = np.where(pd.isna(cells), np.nan, cells).astype(np.float64)
        with np.errstate(all="ignore"):
            values = np.ascontiguousarray(cells, given.dtype)
        if given.dtype.kind != "f" and (values != cells).any():
            row, column = np.argwhere(values != cells)[0]
            name = repr(self.names[start + column]) if self.names else f"its column {start + column}"
            raise PredictionFailed(
                f"The ONNX model takes {name} as {given.dtype}, which cannot hold {cells[row, column]}. "
                "Correct that value, or export the model with floats there."
            )
        return values


def _cells(rows: Inputs, span: slice, given: Input) -> NDArray[Any]:
    if not isinstance(rows, pd.DataFrame):
        return np.asarray(rows)[:, span]
    block = rows if given.width == rows.shape[1] else rows.iloc[:, span]
    return block.to_numpy(object) if given.dtype.kind == "O" else block.to_numpy()


def _as_text(cells: NDArray[Any], expectations: Sequence[Expectation]) -> NDArray[Any]:
    """ONNX has no missing text. Where the graph has no marker for it, it is "nan", as onnxruntime would write NaN."""
    text = np.empty(cells.shape, object)
    for position, expected in enumerate(expectations):
        codes, distinct = pd.factorize(cells[:, position])
        # A missing value has the code -1.
        text[:, position] = np.array([*map(str, distinct), str(expected.missing_value)], object)[codes]
    return text


def read_columns(graph: Graph, needed: Collection[str], hints: ModelHints) -> Columns:
    """The columns of the inputs that are `needed`. Converters keep an input for each column that a pipeline drops."""
    inputs = read_inputs(graph, hints)
    used = [given for given in inputs if given.name in needed]
    if not used:
        raise UnusableModel("The ONNX model's prediction depends on none of its inputs. Export it again.")
    if sum(given.width for given in inputs) > MAX_COLUMNS:
        raise LimitExceeded(f"The ONNX model takes over {MAX_COLUMNS:,} columns. Save a smaller one.")
    if any((given.batch_size or 0) * given.width > MAX_FIXED_BATCH_CELLS for given in inputs):
        raise LimitExceeded("The ONNX model takes only very large batches. Export it with a dynamic batch size.")

    # A lone input is named for the matrix, as in `X` or `float_input`.
    are_named = len(inputs) > 1 and all(given.width == 1 for given in inputs)
    is_for_used = len(hints.features or ()) == sum(given.width for given in used)
    owners = [given.name for given in (used if is_for_used else inputs) for _ in range(given.width)]
    names = hinted_features(owners if are_named else [], len(owners), hints)
    return Columns(used, [name for name, owner in zip(names, owners, strict=False) if owner in needed])


def read_inputs(graph: Graph, hints: ModelHints) -> list[Input]:
    # Only a lone input's width can be told from the hint.
    hinted_width = len(hints.features or ()) if len(graph.inputs) == 1 else 0
    return [_read_input(value, hinted_width) for value in graph.inputs]


def _read_input(value: Message, hinted_width: int) -> Input:
    tensor = value.type.tensor_type
    sizes = [max(dimension.dim_value, 0) for dimension in tensor.shape.dim] or [0, 0]
    dtype = import_onnx().helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    if dtype is None or dtype.kind not in "biufO" or len(sizes) > 2:
        raise UnusableModel(
            f"The ONNX model's input {value.name!r} is not a matrix or a column of numbers or text. "
            "Export it with one input of the shape [rows, columns], or with one input for each column."
        )
    row_shape = tuple(size or hinted_width for size in sizes[1:])
    if 0 in row_shape:
        raise UnusableModel(
            f"The ONNX model does not say how many columns its input {value.name!r} has. "
            "Export it with that number or, if it has one input, give `features`.",
            "features",
        )
    return Input(value.name, dtype, row_shape, sizes[0] or None)
