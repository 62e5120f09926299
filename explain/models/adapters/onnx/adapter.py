"""An ONNX graph as a model: from a file, an `onnx.ModelProto` or an `onnxruntime.InferenceSession`."""

from copy import copy
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from explain.errors import ExplainError, PredictionFailed, UnusableModel
from explain.models.adapters.base import Inputs, ModelAdapter, NativeFormat
from explain.models.adapters.damage import damaged
from explain.models.adapters.onnx.file import OPENING, checked_graph
from explain.models.adapters.onnx.graph import Message
from explain.models.adapters.onnx.inputs import Feeds, read_columns, read_inputs
from explain.models.adapters.onnx.outputs import (
    applied_function,
    find_outputs,
    last_activation,
    margins_model,
    read_meaning,
)
from explain.models.adapters.onnx.session import Session, open_session
from explain.models.adapters.onnx.tracing import Trace
from explain.models.adapters.onnx.tree_operators import TREE_OPERATORS, post_transform, read_ensemble, require_columns
from explain.models.adapters.onnx.trees import GraphEncoding, path_from_trees, read_trees
from explain.models.adapters.origin import package_of
from explain.models.binding.expectations import Expectation
from explain.models.hints import NO_HINTS, ModelHints
from explain.models.info import LinkName, Scale
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import Unsupported
from explain.values import Floats


class GraphAdapter(ModelAdapter):
    """The graph in a file's bytes. It takes a DataFrame or an array of the columns that the graph reads."""

    package = "onnxruntime"
    is_user_code = False
    computes_in_float32 = True

    def __init__(self, data: bytes, hints: ModelHints) -> None:
        super().__init__(data)
        self._hints = hints
        self._graph = checked_graph(data)
        self._outputs = find_outputs(self._graph)
        answers = [name for name in (self._outputs.values, self._outputs.labels) if name]
        self._columns = read_columns(self._graph, self._graph.tensors_for(answers), hints)
        self._trace = Trace(self._graph, self._columns, answers)

        self._trial = self._feeds(self._columns.trial_rows(self._trace.expectations))
        self._given: Session | None = None
        try:
            self._check_tree_columns(answers)
            self._session = self._open(self._graph.part([self._outputs.values]))
            self._read_meaning()
        except PredictionFailed as error:
            raise UnusableModel(f"{error} That was for made-up rows, which it must take to be explained.") from error

    def _check_tree_columns(self, tensors: list[str]) -> None:
        """Where the width of the trees' input was not traced, the operators before them are run to find it."""

        @cache
        def width(tensor: str) -> int:
            return self._trace.width(tensor) or self._open(self._graph.part([tensor])).run(self._trial).shape[1]

        for node in self._graph.nodes_for(tensors):
            if node.op_type in TREE_OPERATORS:
                require_columns(read_ensemble(node), width(node.input[0]))

    def _read_meaning(self) -> None:
        if not self._session.predicts_rows_alone(self._trial):
            raise UnusableModel(
                "The ONNX model's answer for a row depends on the other rows, or on chance. Export it for inference, "
                "as after PyTorch's `model.eval()`, with the rows along the first axis."
            )
        values = self._session.run(self._trial).astype(np.float64)
        self._function = None
        self._activation = last_activation(self._graph, self._outputs.values)
        if self._activation:
            self._function = applied_function(self._activation[1], self._margins(self._trial), values)
        self.meaning = read_meaning(
            self._graph, self._outputs, values, lambda: self._labels(self._trial), self._function, self._hints
        )

    def _open(self, model: Message) -> Session:
        return open_session(model, model.graph.output[0].name, self._columns.batch_size, self._trial)

    def _feeds(self, inputs: Inputs) -> Feeds:
        return self._columns.feeds(inputs, self._trace.expectations)

    # What it predicts

    @property
    def name(self) -> str:
        return "ONNX"

    @property
    def classes(self) -> NDArray[Any] | None:
        return None if self.meaning.classes is None else pd.Index(self.meaning.classes).to_numpy()

    @property
    def knows_classes(self) -> bool:
        return self.meaning.classes is None or bool(self._outputs.classes or self._hints.classes)

    @property
    def scale(self) -> Scale:
        return self.meaning.scale

    @property
    def link(self) -> LinkName:
        return self.meaning.link or "identity"

    @property
    def knows_link(self) -> bool:
        return self.meaning.link is not None

    # What it takes

    @property
    def feature_names(self) -> list[str] | None:
        return self._columns.names or None

    @property
    def n_features(self) -> int:
        return len(self._trace.expectations)

    def expectations(self, n_columns: int) -> list[Expectation]:
        return self._trace.expectations

    # Predicting

    def predict(self, inputs: Inputs) -> Floats:
        feeds = self._feeds(inputs)
        values = self._session.run(feeds) if self._given is None else self._values_of_given(self._given, feeds)
        return self.meaning.respond(values.astype(np.float64))

    def predict_labels(self, inputs: Inputs) -> ArrayLike:
        return self._labels(self._feeds(inputs)) if self._outputs.labels else super().predict_labels(inputs)

    def _labels(self, feeds: Feeds) -> NDArray[Any]:
        return self._labels_session.run(feeds).ravel()

    @cached_property
    def _labels_session(self) -> Session:
        assert self._outputs.labels
        return self._open(self._graph.part([self._outputs.labels]))

    def margins(self, inputs: Inputs) -> Floats:
        if self.meaning.kind == "logits":
            return self._session.run(self._feeds(inputs)).astype(np.float64)
        return self._margins(self._feeds(inputs)) if self._activation else super().margins(inputs)

    def _margins(self, feeds: Feeds) -> Floats:
        margins = self._margins_session.run(feeds).astype(np.float64)
        # Before a sigmoid, the second class's margin is the log-odds on its own.
        return margins[:, -1:] if self._function == "LOGISTIC" else margins

    @cached_property
    def _margins_session(self) -> Session:
        assert self._activation
        return self._open(margins_model(self._graph, self._activation[0]))

    def read_trees(self, inputs: Inputs) -> TreeModel:
        if self._trees is None:
            raise Unsupported
        return self._trees

    @cached_property
    def _trees(self) -> TreeModel | None:
        path = path_from_trees(self._graph, self._outputs.values)
        sources = self._trace.sources(path[0].input[0]) if path else None
        if sources is None:
            return None
        tensor = path[0].input[0]
        steps = self._open(self._graph.part([tensor])) if self._graph.producer(tensor) else None

        def run_steps(inputs: Inputs) -> NDArray[Any]:
            if not len(inputs):
                return np.empty((0, len(sources)))
            feeds = self._feeds(inputs)
            return steps.run(feeds) if steps else feeds[tensor].reshape(len(inputs), -1)

        encoding = GraphEncoding(len(sources), run_steps=run_steps, step_sources=sources)
        function = post_transform(path[0])
        if function != "NONE" and self._function:
            function = self._function
        try:
            return read_trees(self._graph, path, function, self.meaning, encoding)
        except Unsupported:
            return None

    def calling(self, given: Any) -> "GraphAdapter":
        """A session may have been made from a file that has changed since."""
        if not SessionAdapter.takes(given):
            return self
        adapter = copy(self)
        adapter._given = Session(given, self._outputs.declared, self._columns.batch_size)
        return adapter

    def _values_of_given(self, session: Session, feeds: Feeds) -> NDArray[Any]:
        """The user's session needs even the inputs that it never reads, and may end in a ZipMap."""
        n_rows = len(next(iter(feeds.values())))
        inputs = read_inputs(self._graph, self._hints)
        values = session.run({each.name: np.zeros((n_rows, *each.row_shape), each.dtype) for each in inputs} | feeds)
        if values.dtype != object:
            return values
        return np.array([[row[label] for label in self._outputs.classes or ()] for row in values])

    # Hints and the hash

    @property
    def applied_hints(self) -> frozenset[str]:
        return frozenset({"features"} if self._outputs.classes else {"features", "classes"})

    def hashed_contents(self) -> list[object]:
        return [self.model, self._hints.model_dump_json()]


def read_graph(data: bytes, hints: ModelHints) -> GraphAdapter:
    try:
        return GraphAdapter(data, hints)
    except (ExplainError, MemoryError):
        raise
    except Exception as error:  # A live model may be as malformed as a file.
        raise damaged(f"it could not be read ({type(error).__name__})") from error


def write_graph(model: Any) -> bytes:
    if ModelProtoAdapter.takes(model):
        return bytes(model.SerializeToString())
    # A session has no public way to give its graph.
    if getattr(model, "_model_bytes", None):
        return bytes(model._model_bytes)
    path = Path(getattr(model, "_model_path", None) or "")
    if not path.is_file():
        raise UnusableModel("The session's ONNX file is no longer there. Give the model itself, from `onnx.load`.")
    return path.read_bytes()


class _LiveAdapter(ModelAdapter):
    """A user's object, which is explained as its file would be."""

    is_user_code = False

    def predict(self, inputs: Inputs) -> Floats:
        return read_graph(write_graph(self.model), NO_HINTS).predict(inputs)


class ModelProtoAdapter(_LiveAdapter):
    package = "onnx"

    @classmethod
    def takes(cls, model: object) -> bool:
        return type(model).__name__ == "ModelProto" and package_of(model) == cls.package


class SessionAdapter(_LiveAdapter):
    package = "onnxruntime"
    distribution = "onnxruntime"
    native_format = NativeFormat(
        description="an ONNX file",
        how_to_save="Save an ONNX model with `onnx.save`.",
        matches_file=lambda opening: bool(OPENING.match(opening)),
        matches_model=lambda model: ModelProtoAdapter.takes(model) or SessionAdapter.takes(model),
        read=read_graph,
        write=write_graph,
    )

    @classmethod
    def takes(cls, model: object) -> bool:
        return type(model).__name__ == "InferenceSession" and package_of(model) == cls.package
