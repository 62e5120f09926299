"""Looking things up in an ONNX model's graph, and cutting out the part that computes some of its tensors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explain.models.adapters.origin import import_library

EXTRA = "onnx"
# A protobuf message of the `onnx` package, such as a model, a node or a tensor.
Message = Any
# These operators change a tensor's type or shape, and keep its values in their order.
KEEP_VALUES = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


def import_onnx() -> ModuleType:
    return import_library("onnx", EXTRA)


def messages_within(message: Message) -> Iterator[Message]:
    """The message, and every message that it holds at any depth, whichever field that is in."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from messages_within(inner)


def nodes_within(message: Message) -> list[Message]:
    return [inner for inner in messages_within(message) if inner.DESCRIPTOR.name == "NodeProto"]


def attribute(node: Message, name: str, default: Any = None) -> Any:
    """A node's attribute. A list or a tensor becomes an array, and bytes become text."""
    onnx = import_onnx()
    found = next((candidate for candidate in node.attribute if candidate.name == name), None)
    if found is None:
        return default
    if found.type == found.TENSOR:
        return onnx.numpy_helper.to_array(found.t)
    if found.type == found.INTS:
        return np.array(found.ints, np.int64)
    if found.type == found.FLOATS:
        return np.array(found.floats, np.float32)
    if found.type == found.STRINGS:
        return np.array([text.decode() for text in found.strings], object)
    value = onnx.helper.get_attribute_value(found)
    return value.decode() if isinstance(value, bytes) else value


def first_attribute(node: Message, *names: str) -> NDArray[Any]:
    """The first of these lists that is not empty. ONNX has one attribute for each type that the values can have."""
    lists = (np.ravel(attribute(node, name, [])) for name in names)
    return next((values for values in lists if len(values)), np.empty(0, np.int64))


class Graph:
    """A model's main graph. Tensors are known by their names."""

    def __init__(self, model: Message) -> None:
        self.model = model
        self._nodes = list(model.graph.node)
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self._producers = {name: index for index, node in enumerate(self._nodes) for name in node.output if name}
        # A subgraph may read any tensor of the graph around it.
        self._reads = [{name for inner in nodes_within(node) for name in inner.input} for node in self._nodes]
        self._readers = defaultdict(list)
        for node in self._nodes:
            for name in node.input:
                self._readers[name].append(node)
        # Old files list their weights among the inputs too.
        self.inputs = [value for value in model.graph.input if value.name not in self._initializers]
        self.outputs = list(model.graph.output)

    def producer(self, tensor: str) -> Message | None:
        return self._nodes[self._producers[tensor]] if tensor in self._producers else None

    def readers(self, tensor: str) -> list[Message]:
        return self._readers.get(tensor, [])

    def origin(self, tensor: str) -> Message | None:
        """The node that computes a tensor's values, past any that only cast or reshape them."""
        node = self.producer(tensor)
        while node is not None and node.op_type in KEEP_VALUES:
            node = self.producer(node.input[0])
        return node

    def constant(self, tensor: str) -> NDArray[Any] | None:
        """A tensor's value, if the file stores it."""
        if tensor in self._initializers:
            return np.asarray(import_onnx().numpy_helper.to_array(self._initializers[tensor]))
        node = self.producer(tensor)
        if node is None or node.op_type != "Constant":
            return None
        return np.asarray(attribute(node, node.attribute[0].name))

    def nodes_for(self, tensors: Sequence[str]) -> list[Message]:
        """The nodes that compute these tensors, each after those that it reads. A cycle raises `CycleError`."""
        return [self._nodes[index] for index in self._positions_for(tensors)]

    def tensors_for(self, tensors: Sequence[str]) -> set[str]:
        """These tensors, and all that they are computed from."""
        return set(tensors).union(*(self._reads[index] for index in self._positions_for(tensors)))

    def part(self, tensors: Sequence[str]) -> Message:
        """A new model that computes only these tensors. It declares no shapes but its inputs', as many are wrong."""
        onnx = import_onnx()
        needed = self.tensors_for(tensors)
        graph = self.model.graph
        part = onnx.helper.make_graph(
            self.nodes_for(tensors),
            "part",
            [value for value in self.inputs if value.name in needed],
            [onnx.ValueInfoProto(name=name) for name in tensors],
            initializer=[tensor for tensor in graph.initializer if tensor.name in needed],
            sparse_initializer=[tensor for tensor in graph.sparse_initializer if tensor.values.name in needed],
        )
        # Before version 4, weights had to be inputs too.
        version = max(self.model.ir_version, 4)
        return onnx.helper.make_model(part, ir_version=version, opset_imports=self.model.opset_import)

    def _positions_for(self, tensors: Sequence[str]) -> list[int]:
        earlier: dict[int, list[int]] = {}
        pending = [self._producers[name] for name in tensors if name in self._producers]
        while pending:
            index = pending.pop()
            if index not in earlier:
                earlier[index] = sorted(self._producers[name] for name in self._reads[index] if name in self._producers)
                pending += earlier[index]
        return list(TopologicalSorter(earlier).static_order())
