"""Following each of a graph's columns through the operators that treat it alone, to see how it is read.

A tensor is traced as one row of codes. A value that is still column c's own has the code 2c, and a value that was
computed from that column alone has 2c + 1. Operators that only move values are applied to the codes themselves.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from explain.models.adapters.onnx.graph import Graph, Message, attribute, first_attribute, import_onnx, nodes_within
from explain.models.adapters.onnx.inputs import Columns
from explain.models.adapters.onnx.tree_operators import TREE_OPERATORS, Mode, read_ensemble
from explain.models.binding.expectations import Expectation
from explain.values import Ints

_CONSTANT = -1
# A wider tensor is not followed.
_MAX_WIDTH = 1 << 20
_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
_MOVING = {
    "Identity",
    "Concat",
    "Gather",
    "ArrayFeatureExtractor",
    "Slice",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
}
_ELEMENT_WISE = {
    *("Scaler", "Binarizer", "LabelEncoder", "CategoryMapper", "Add", "Sub", "Mul", "Div", "Pow", "Sum", "Min", "Max"),
    *("Neg", "Abs", "Exp", "Log", "Sqrt", "Reciprocal", "Floor", "Ceil", "Round", "Clip", "Sigmoid", "Tanh", "Relu"),
    *("IsNaN", "Not", "And", "Or", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
    *("Cast", "Imputer", "Where"),
}


class Trace:
    """What becomes of the columns on the way to some tensors."""

    def __init__(self, graph: Graph, columns: Columns, tensors: Sequence[str]) -> None:
        self._graph = graph
        self._dtypes = columns.dtypes
        self.expectations = [Expectation() for _ in self._dtypes]
        self._codes: dict[str, Ints] = {}
        self._varying = {given.name for given in columns.inputs}
        start = 0
        for given in columns.inputs:
            self._codes[given.name] = 2 * np.arange(start, start + given.width).reshape(1, *given.row_shape)
            start += given.width

        for node in graph.nodes_for(tensors):
            if any(name in self._varying for inner in nodes_within(node) for name in inner.input):
                self._varying.update(node.output)
                self._visit(node)
        for dtype, expected in zip(self._dtypes, self.expectations, strict=True):
            _complete(expected, dtype)

    def width(self, tensor: str) -> int | None:
        """How many values a tensor has for each row. None if it could not be followed."""
        return self._codes[tensor].size if tensor in self._codes else None

    def sources(self, tensor: str) -> Ints | None:
        """For each of a tensor's columns, the one column that it comes from. None if any may mix several."""
        if tensor not in self._codes:
            return None
        # A constant may count as any column's.
        return np.asarray(self._codes[tensor].ravel().clip(min=0) // 2)

    def _visit(self, node: Message) -> None:
        codes = None
        # NumPy refuses the shapes and indices of a graph that is wrong, or that depends on the number of rows.
        with suppress(KeyError, IndexError, TypeError, ValueError):
            codes = self._output_codes(node)
        is_followed = codes is not None and codes.shape[:1] == (1,) and codes.size <= _MAX_WIDTH
        if codes is not None and is_followed:
            self._codes[node.output[0]] = codes
        if node.op_type in TREE_OPERATORS:
            self._record_tested_codes(node)
        if node.op_type in _ENCODERS:
            self._record_levels(node)
        elif node.op_type != "Shape" and not (is_followed and (node.op_type in _MOVING or self._keeps_values(node))):
            for name in node.input:
                for column in self._own_columns(name):
                    self.expectations[column].uses.add("text" if self._dtypes[column].kind == "O" else "number")

    def _output_codes(self, node: Message) -> Ints | None:
        if node.op_type in _MOVING:
            return self._moved(node)
        if node.op_type == "OneHotEncoder":
            computed = self._codes[node.input[0]] | 1
            return np.asarray(np.broadcast_to(computed[..., None], (*computed.shape, len(_levels(node)))))
        if node.op_type not in _ELEMENT_WISE:
            return None
        operands = np.array(np.broadcast_arrays(*(self._operand(name) for name in node.input if name)))
        computed = (operands | 1).max(axis=0)
        if (((operands | 1) != computed) & (operands != _CONSTANT)).any():
            return None
        if not self._keeps_values(node):
            return np.asarray(computed)
        return np.asarray(np.where((operands == computed - 1).any(axis=0), computed - 1, computed))

    def _operand(self, tensor: str) -> Ints:
        if tensor in self._varying:
            return self._codes[tensor]
        value = self._graph.constant(tensor)
        if value is not None:
            return np.full(value.shape, _CONSTANT)
        # The graph computes this constant, as it does an imputer's text.
        node = self._graph.producer(tensor)
        if node is None or node.op_type not in ("Identity", "Cast", "LabelEncoder"):
            raise KeyError(tensor)
        return self._operand(node.input[0])

    def _keeps_values(self, node: Message) -> bool:
        """Whether an element-wise operator leaves a level as it is. `Where` is how text is imputed."""
        if node.op_type == "Cast":
            is_to_text = attribute(node, "to") == import_onnx().TensorProto.STRING
            return all((self._dtypes[column].kind == "O") == is_to_text for column in self._own_columns(node.input[0]))
        return node.op_type in ("Imputer", "Where")

    def _moved(self, node: Message) -> Ints | None:
        if node.op_type == "Concat":
            parts = [self._codes[name] for name in node.input]
            is_narrow = sum(part.size for part in parts) <= _MAX_WIDTH
            return np.concatenate(parts, axis=attribute(node, "axis")) if is_narrow else None
        codes = self._codes[node.input[0]]
        arguments: list[Any] = [self._graph.constant(name) for name in node.input[1:]]
        if any(argument is None for argument in arguments):
            return None
        if node.op_type in ("Squeeze", "Unsqueeze"):
            axes = tuple(arguments[0].ravel() if arguments else attribute(node, "axes"))
            return np.squeeze(codes, axes) if node.op_type == "Squeeze" else np.expand_dims(codes, axes)
        match node.op_type:
            case "Gather":
                return np.asarray(codes.take(arguments[0], axis=attribute(node, "axis", 0)))
            case "ArrayFeatureExtractor":
                return np.asarray(codes.take(arguments[0].ravel(), axis=-1))
            case "Slice":
                return _sliced(codes, *arguments)
            case "Reshape":
                return codes.reshape([size or codes.shape[axis] for axis, size in enumerate(arguments[0])])
            case "Flatten":
                return codes.reshape(1, -1) if attribute(node, "axis", 1) == 1 else None
        return codes

    def _own_columns(self, tensor: str) -> list[int]:
        """The columns whose own values a tensor holds."""
        codes = self._codes.get(tensor, np.empty(0, np.int64))
        columns: list[int] = np.unique(codes[codes % 2 == 0] // 2).tolist()
        return columns

    def _record_tested_codes(self, node: Message) -> None:
        """Converters write a booster's split on categories as tests of their codes."""
        ensemble = read_ensemble(node)
        codes = self._codes.get(node.input[0], np.empty(0, np.int64)).ravel()
        tests = np.flatnonzero(np.isin(ensemble.modes, [Mode.BRANCH_EQ, Mode.BRANCH_NEQ, Mode.BRANCH_MEMBER]))
        tested: defaultdict[int, set[float]] = defaultdict(set)
        for test in tests.tolist():
            tested[ensemble.columns[test]].update(ensemble.members.get(test, [ensemble.thresholds[test]]))
        for position, values in tested.items():
            is_own_column = position < len(codes) and codes[position] % 2 == 0
            if is_own_column and all(value >= 0 and value.is_integer() for value in values):
                self.expectations[codes[position] // 2].tested_codes |= frozenset(map(int, values))

    def _record_levels(self, node: Message) -> None:
        levels = _levels(node)
        # skl2onnx finds missing text with an encoder of that one value, whose answer it casts to a truth value.
        casts = [attribute(reader, "to") for reader in self._graph.readers(node.output[0])]
        finds_missing = len(levels) == 1 and casts == [import_onnx().TensorProto.BOOL]
        for column in self._own_columns(node.input[0]):
            expected = self.expectations[column]
            if finds_missing:
                expected.missing_markers += levels
            elif self._dtypes[column].kind != "b":
                expected.uses.add("level")
                expected.levels.update(dict.fromkeys(level for level in levels if level == level))


def _levels(encoder: Message) -> list[Any]:
    names = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
    levels = first_attribute(encoder, *names)
    # The shortest spelling of a float32 is the number that the table holds.
    return [float(str(level)) for level in levels] if levels.dtype.kind == "f" else list(levels.tolist())


def _sliced(codes: Ints, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None) -> Ints:
    slices = [slice(None)] * codes.ndim
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        slices[index if axes is None else axes[index]] = slice(start, end, None if steps is None else steps[index])
    return codes[tuple(slices)]


def _complete(expected: Expectation, dtype: np.dtype[Any]) -> None:
    is_text = dtype.kind == "O"
    expected.levels = {level: None for level in expected.levels if isinstance(level, str) == is_text}
    if not expected.levels:
        expected.uses = {"text" if is_text else "number"}
    # This is how converters write the level None.
    if "None" in expected.levels and not isinstance(expected.missing_value, str):
        expected.missing_markers.append("None")
    expected.lacks_missing_level = is_text and not isinstance(expected.missing_value, str)
