"""ONNX files. They are checked here before onnxruntime sees them."""

import math
import re
from graphlib import TopologicalSorter
from importlib import import_module

from explain.errors import LimitExceeded, UnusableModel, listed
from explain.models.adapters.damage import require
from explain.models.adapters.onnx.graph import Graph, Message, import_onnx, messages_within, nodes_within
from explain.models.adapters.onnx.tree_operators import TREE_OPERATORS, read_ensemble

# A file starts with the version of its format, and then with the tag of one of a model's next fields.
OPENING = re.compile(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")
MAX_INLINED_NODES = 1_000_000
MAX_SPARSE_CELLS = 1 << 28
# Each standard domain, as a file may spell it and as the `onnx` package does.
_STANDARD_DOMAINS = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}
# The smallest types take two bits.
_MOST_VALUES_PER_BYTE = 4


def checked_graph(data: bytes) -> Graph:
    """Check a file, and return its graph with any functions inlined."""
    model = import_onnx().ModelProto.FromString(data)
    require(model.opset_import and model.graph.node and model.graph.output, "it has no graph, or no operator set")
    for message in messages_within(model):
        _check_stored_values(message)
    _require_standard_operators(model)
    if model.functions:
        _check_inlined_size(model)
        model = import_module("onnx.inliner").inline_local_functions(model)
        del model.functions[:]
        _require_standard_operators(model)

    for node in nodes_within(model):
        names = [attribute.name for attribute in node.attribute]
        require(len(set(names)) == len(names), "an operator has one attribute twice")
        if node.op_type in TREE_OPERATORS:
            read_ensemble(node)
    graph = Graph(model)
    graph.nodes_for([output.name for output in graph.outputs])  # This fails on a cycle.
    return graph


def _check_stored_values(message: Message) -> None:
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        if message.data_location != message.DEFAULT or message.external_data:
            raise UnusableModel(
                "The ONNX model keeps weights in another file, which is never opened here. "
                'Make it one file, with `onnx.save(onnx.load("model.onnx"), "whole.onnx")`.'
            )
        is_whole = math.prod(message.dims) <= _MOST_VALUES_PER_BYTE * message.ByteSize()
        require(is_whole and min(message.dims, default=0) >= 0, "a tensor has fewer values than it declares")
    elif kind == "SparseTensorProto" and math.prod(message.dims) > MAX_SPARSE_CELLS:
        raise LimitExceeded(
            f"The ONNX model has a sparse tensor of over {MAX_SPARSE_CELLS:,} cells. Save a smaller one."
        )


def _require_standard_operators(model: Message) -> None:
    """A call to one of the model's own functions is allowed, since that function's nodes are checked too."""
    has_schema = import_onnx().defs.has
    functions = {(function.domain, function.name) for function in model.functions}
    used = {(node.domain, node.op_type) for node in nodes_within(model)}
    custom = [
        f"{domain}.{name}" if domain else name
        for domain, name in used - functions
        if domain not in _STANDARD_DOMAINS or not has_schema(name, _STANDARD_DOMAINS[domain])
    ]
    if custom:
        raise UnusableModel(
            f"The ONNX model has custom operators, which are never run here: {listed(sorted(custom), 5)}. Export it "
            "with those of the domains ai.onnx and ai.onnx.ml alone, and before any optimiser of onnxruntime's."
        )


def _check_inlined_size(model: Message) -> None:
    """Functions that call each other may never end, or double at each level."""
    calls: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for function in model.functions:
        called = [(node.domain, node.op_type) for node in nodes_within(function)]
        calls.setdefault((function.domain, function.name), []).extend(called)
    sizes: dict[tuple[str, str], int] = {}
    for operator in TopologicalSorter(calls).static_order():  # This fails on a cycle.
        sizes[operator] = 1 + sum(sizes[called] for called in calls.get(operator, ()))
    n_nodes = sum(sizes.get((node.domain, node.op_type), 1) for node in nodes_within(model.graph))
    if n_nodes > MAX_INLINED_NODES:
        raise LimitExceeded(f"The ONNX model has over {MAX_INLINED_NODES:,} operators. Save a smaller one.")
