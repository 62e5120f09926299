"""What a graph predicts: its task, classes and link, from its last operators and from a trial on made-up rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from explain.errors import UnusableModel, listed
from explain.models import links
from explain.models.adapters.onnx.graph import Graph, Message, first_attribute, import_onnx
from explain.models.adapters.onnx.session import are_close
from explain.models.adapters.onnx.tree_operators import TREE_OPERATORS, post_transform
from explain.models.adapters.sklearn.pair_scores import class_scores
from explain.models.hints import Label, ModelHints, hinted_classes
from explain.models.info import LinkName, Scale
from explain.values import Floats

_CLASS_LISTS = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
_LINEAR = ("Gemm", "MatMul", "LinearRegressor", "LinearClassifier")
_ACTIVATIONS = {"Sigmoid": "LOGISTIC", "Softmax": "SOFTMAX"}
# How far from 1 a row of probabilities in single precision may sum.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Outputs:
    """The tensors that hold a graph's answers."""

    values: str
    """Its numbers, before any ZipMap."""
    declared: str
    """The graph's own output for those."""
    labels: str | None
    classes: list[Label] | None
    """None if the graph does not record them."""


def find_outputs(graph: Graph) -> Outputs:
    types = import_onnx().TensorProto
    floats = (types.FLOAT, types.DOUBLE, types.FLOAT16)
    input_names = {value.name for value in graph.inputs}
    numbers = {}
    labels = []
    classes = None
    for output in graph.outputs:
        node = graph.origin(output.name)
        if input_names.isdisjoint(graph.tensors_for([output.name])):  # such as a list of the classes
            continue
        if node is not None and node.op_type == "ZipMap":
            numbers[output.name] = node.input[0]
            classes = first_attribute(node, *_CLASS_LISTS).tolist()
        elif output.type.tensor_type.elem_type in floats:
            numbers[output.name] = output.name
        else:
            labels.append(output.name)
    if len(numbers) != 1 or len(labels) > 1:
        raise UnusableModel(
            f"The ONNX model has the outputs {listed([output.name for output in graph.outputs], 5)}. Export it with "
            "one output of floats: a prediction, or a column for each class. It may also have one of labels."
        )
    ((declared, values),) = numbers.items()
    classes = classes or _recorded_classes(graph, labels[0] if labels else values)
    if classes and len(set(classes)) < len(classes):
        raise UnusableModel(f"The ONNX model has one class twice: {listed(classes)}. Export it with distinct labels.")
    return Outputs(values, declared, labels[0] if labels and classes else None, classes or None)


def _recorded_classes(graph: Graph, tensor: str) -> list[Label] | None:
    """The list of a classifier's operator, or that from which the position of the best score picks the label."""
    node = graph.origin(tensor)
    if node is None:
        return None
    picks_label = node.op_type in ("ArrayFeatureExtractor", "Gather")
    stored = graph.constant(node.input[0]) if picks_label else first_attribute(node, *_CLASS_LISTS)
    return None if stored is None or stored.dtype.kind == "f" else list(stored.ravel().tolist())


def last_activation(graph: Graph, tensor: str) -> tuple[Message, str] | None:
    """The node that is to turn margins into these probabilities, and its function: `LOGISTIC` or `SOFTMAX`."""
    node = graph.origin(tensor)
    if node is not None and node.op_type == "Normalizer":
        node = graph.origin(node.input[0])
    elif node is not None and node.op_type == "Concat":  # of 1 - p and p
        node = graph.origin(node.input[-1])
    if node is None:
        return None
    function = _ACTIVATIONS.get(node.op_type) or post_transform(node)
    return (node, function) if function in _ACTIVATIONS.values() else None


def margins_model(graph: Graph, activation: Message) -> Message:
    """A model whose only output is what the node from `last_activation` applies its function to."""
    if activation.op_type in _ACTIVATIONS:
        return graph.part([activation.input[0]])
    model = graph.part([activation.output[-1]])
    attributes = model.graph.node[-1].attribute
    del attributes[[attribute.name for attribute in attributes].index("post_transform")]
    return model


def applied_function(declared: str, margins: Floats, values: Floats) -> str | None:
    """`LOGISTIC`, `SOFTMAX` or `NONE`, as the graph's values show it. None if it is none of these.

    onnxruntime ignores the `post_transform` of trees with one output, and 1.32 swaps the two of `TreeEnsemble`.
    """
    # Of two classes' margins, only the second's need be a real one.
    compared = slice(-1 if values.shape[1] == 2 else 0, None)
    candidates = {"LOGISTIC": links.sigmoid(margins), "NONE": margins}
    if margins.shape[1] > 1:
        candidates["SOFTMAX"] = links.softmax(margins)
    shown = [name for name, found in candidates.items() if are_close(found[:, compared], values[:, compared])]
    return declared if declared in shown else next(iter(shown), None)


def _link_of(function: str | None, width: int) -> LinkName | None:
    if width > 2:
        return "softmax" if function == "SOFTMAX" else None
    return "logit" if function in ("LOGISTIC", "SOFTMAX") else None


@dataclass(frozen=True)
class Meaning:
    """How a graph's values become a model's outputs."""

    kind: Literal["numbers", "probabilities", "logits", "scores", "reversed scores", "pair scores"]
    classes: list[Label] | None
    link: LinkName | None
    """None if it is not known."""

    @property
    def scale(self) -> Scale:
        if self.kind == "numbers":
            return "response"
        return "probability" if self.kind in ("probabilities", "logits") else "score"

    def respond(self, values: Floats) -> Floats:
        """`[row, output]`. A classifier's one value is that of its second class."""
        is_single = values.shape[1] == 1
        if self.kind == "probabilities" and is_single:
            return links.with_complement(values)
        if self.kind == "logits":
            return (links.LOGIT if is_single else links.SOFTMAX).respond(values)
        if self.kind == "pair scores":
            return class_scores(values, len(self.classes or ()))
        if self.scale != "score":
            return values
        scores = links.BINARY_SCORE.respond(values) if is_single else values
        return scores[:, ::-1] if self.kind == "reversed scores" else scores


def read_meaning(
    graph: Graph,
    outputs: Outputs,
    values: Floats,
    labels: Callable[[], NDArray[Any]],
    function: str | None,
    hints: ModelHints,
) -> Meaning:
    """`values` and `labels` are the graph's answers for the trial's rows, and `function` is the applied one."""
    node = graph.origin(outputs.values)
    operator = "" if node is None else node.op_type
    width = values.shape[1]
    link = _link_of(function, width)
    if width == 1 and not (outputs.classes or hints.classes):
        return Meaning("numbers", None, link or _regression_link(graph, node))

    # The made-up rows may be outside the domain of a logarithm, say.
    finite = values[np.isfinite(values).all(axis=1)]
    if not len(finite) and link is None:
        raise UnusableModel(
            "The ONNX model gives NaN or infinity for rows of numbers from 0 to 1, so its outputs cannot be told to be "
            "probabilities or scores. Export it with a final Softmax or Sigmoid."
        )
    is_in_range = bool((np.abs(finite - 0.5) <= 0.5 + _ROUNDING).all())
    sums_to_one = width > 1 and np.allclose(finite.sum(axis=1), 1, rtol=0, atol=_ROUNDING)
    are_probabilities = is_in_range and (sums_to_one or (width == 1 and link == "logit"))
    if not (are_probabilities or outputs.classes or hints.classes or operator == "LogSoftmax"):
        raise UnusableModel(
            f"The ONNX model gives {width} numbers for each row, and does not say what they are. For logits, give "
            "`classes`, and `logit` as `link`. For other scores of classes, give `classes` alone. For several "
            "targets, export one model for each.",
            "classes",
        )
    classes = outputs.classes or hinted_classes(max(width, 2), hints)
    if operator == "SVMClassifier" and len(classes) > 2 and not are_probabilities:
        return Meaning("pair scores", classes, None)
    if len(classes) != max(width, 2):
        raise UnusableModel(
            f"The ONNX model has {len(classes)} classes, but {width} numbers for each row. "
            "Export it with a probability or a score for each class."
        )
    if are_probabilities:
        return Meaning("probabilities", classes, link or ("identity" if operator in TREE_OPERATORS else None))

    if width == 1 and is_in_range and not outputs.classes and not _is_linear(graph, node):
        raise UnusableModel(
            "The ONNX model does not show whether its one number is a probability or a score. Leave out `classes` to "
            "explain that number as it is, or export the model with a final Sigmoid or a column for each class.",
            "classes",
        )
    if operator == "SVMClassifier" and outputs.labels and _is_reversed(values, labels(), classes):
        return Meaning("reversed scores", classes, None)
    # A classifier that records its classes and gives scores has no probabilities, so the hint is refused for it later.
    if operator == "LogSoftmax" or (hints.link == "logit" and not outputs.classes):
        return Meaning("logits", classes, "softmax" if width > 2 else "logit")
    return Meaning("scores", classes, None)


def _is_reversed(scores: Floats, labels: NDArray[Any], classes: list[Label]) -> bool:
    """Whether each row gets the class with the lower score, as from a binary `SVMClassifier`."""
    return bool(((labels == classes[1]) == (scores[:, -1] < 0)).mean() > 0.5)


def _is_linear(graph: Graph, node: Message | None) -> bool:
    if node is not None and node.op_type == "Add":
        node = _varying_operand(graph, node)
    return node is not None and node.op_type in _LINEAR


def _regression_link(graph: Graph, node: Message | None) -> LinkName | None:
    if node is not None and node.op_type == "Mul" and all(_is_not_negative(graph, name) for name in node.input):
        node = _varying_operand(graph, node)
    if node is None:
        return None
    if node.op_type == "Exp":
        return "log"
    adds_effects = node.op_type in (*TREE_OPERATORS, "LinearRegressor") and post_transform(node) != "PROBIT"
    return "identity" if adds_effects else None


def _is_not_negative(graph: Graph, tensor: str) -> bool:
    value = graph.constant(tensor)
    return value is None or bool((value >= 0).all())


def _varying_operand(graph: Graph, node: Message) -> Message | None:
    """The origin of a node's only operand that is not a constant."""
    varying = [name for name in node.input if graph.constant(name) is None]
    return graph.origin(varying[0]) if len(varying) == 1 else None
