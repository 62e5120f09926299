"""An engine for each member of an ensemble, whose link gives what the ensemble reads from that member.

For two classes, probabilities and scores are held as one column, the second class's.

A link here may give NaN where the engine's rounding could decide the output, as in a tied vote. NaN spreads to the
ensemble's output, and the ensemble's engine then asks the model itself for that row.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from explain.engines.base import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, MAX_ADDED_COLUMNS, Builder, Engine
from explain.engines.converters import dense
from explain.engines.kernel import SvcEngine
from explain.engines.linear import LinearEngine
from explain.engines.linear_steps import fold
from explain.engines.predict import PredictEngine
from explain.engines.trees import TreeEngine
from explain.errors import PredictionFailed
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.registry import adapter_for
from explain.models.adapters.sklearn.kernel_width import kernel_width
from explain.models.adapters.sklearn.shortcuts import run_steps
from explain.models.adapters.sklearn.steps import output_sources
from explain.models.adapters.sklearn.structure import THRESHOLD_CLASSIFIERS, Chain, unwrap
from explain.models.links import Link
from explain.models.outputs import as_columns, bounded
from explain.models.split_pipeline import only_rescales_target
from explain.tables.frames import as_pandas
from explain.values import Floats, Ints

Method = Literal["predict", "predict_proba", "decision_function", "labels"]
"""`predict` is a regressor's. `labels` is a classifier's `predict`, as a column of 0 or 1 for each class."""

# How far an engine's output really is from its model's at most, as a share of its scale. Tolerances leave more room.
FLOAT64_ROUNDING = 1e-13
FLOAT32_ROUNDING = 1e-6


@dataclass(frozen=True)
class Member:
    engine: Engine
    """Its link gives the member's outputs."""
    encode: Callable[[Inputs], Floats]
    """From the ensemble's input to the engine's columns."""
    sources: Ints
    """For each of those columns, the column of the ensemble's input that it comes from."""
    example: Floats
    """`[row, output]`: its outputs for some rows."""
    encoding: Hashable | None = None
    """Members with the same value here, other than None, encode an input column alike."""
    gives_labels: bool = False

    @property
    def is_fast(self) -> bool:
        return type(self.engine) is not PredictEngine

    @property
    def n_outputs(self) -> int:
        return int(self.example.shape[1])

    @property
    def scale(self) -> float:
        return float(np.nanmax(np.abs(self.example), initial=0))

    @property
    def rounding(self) -> float:
        """How far its outputs may be from those of the model itself."""
        return 0.0 if self.gives_labels else rounding_at(self.engine.tolerance) * self.scale

    def then(self, after: Callable[[Floats], Floats], is_affine: bool = False) -> Self:
        """The member, with its outputs put through a function."""
        engine = copy(self.engine)
        engine.link = engine.link.then(after, is_affine)
        return replace(self, engine=engine, example=after(self.example))

    def times(self, matrix: Floats) -> Self:
        """The member, with its outputs multiplied by `matrix[output, new output]`."""
        if np.array_equal(matrix, np.eye(self.n_outputs)):
            return self
        return self.then(partial(_product, matrix=matrix), is_affine=True)


@dataclass(frozen=True)
class MemberFactory:
    builders: Sequence[Builder]
    ensemble_engine: Callable[[Any, Method, Inputs, "MemberFactory"], Engine | None]
    """For a member that is itself an ensemble."""
    running: Callable[[], AbstractContextManager[None]]
    """The context for any call into the model."""

    def member(self, estimator: Any, method: Method, inputs: Inputs, columns: Ints | None = None) -> Member:
        """`inputs` is an example of the ensemble's input. With `columns`, the member gets an array of those."""
        select = partial(_selected, columns=columns)
        sources = np.arange(inputs.shape[1]) if columns is None else np.asarray(columns, np.int64)
        own_inputs = select(inputs)
        by_predict = self.predict_engine(estimator, method, own_inputs)
        expected = by_predict.predict(own_inputs)
        member = Member(by_predict, by_predict.encode, np.arange(len(sources)), expected)
        with suppress(PredictionFailed):  # Steps may fail when they are run apart from the rest.
            member = self._fast_member(unwrap(estimator), method, own_inputs, expected) or member
        return replace(
            member,
            encode=lambda rows: member.encode(select(rows)),
            sources=sources[member.sources],
            gives_labels=method == "labels",
        )

    def predict_engine(self, estimator: Any, method: Method, inputs: Inputs) -> PredictEngine:
        """An engine that calls the estimator's own method."""

        def call(rows: Inputs) -> Any:
            with self.running():
                return _own_outputs(estimator, method, rows.copy())  # The user's own code may write into its input.

        example = call(inputs)
        n_outputs = as_columns(example).shape[1]
        engine = PredictEngine(lambda rows: bounded(as_columns(call(rows))), inputs, n_outputs, kernel_width(estimator))
        if example.dtype == np.float32:
            engine.tolerance = FLOAT32_TOLERANCE
        return engine

    def _fast_member(self, chain: Chain, method: Method, inputs: Inputs, expected: Floats) -> Member | None:
        """None unless an engine for its steps and final estimator gives the `expected` outputs."""
        if method == "labels" and chain.wrappers_of_type(*THRESHOLD_CLASSIFIERS):
            return None
        sources = output_sources(chain.steps, np.arange(inputs.shape[1]))
        if sources is None:
            member = self._folded_member(chain, method, inputs, expected)
        else:
            member = self._member_behind_steps(chain, method, inputs, expected, sources)
        if member is None:
            return None
        engine = member.engine
        if chain.target_transformers:
            engine.link = engine.link.then(partial(self._invert_target, chain), only_rescales_target(chain))
        found = engine.link.respond(engine.margins(member.encode(inputs)))
        if found.shape != expected.shape or (np.abs(found - expected) > engine.tolerance * abs(expected).max()).any():
            return None
        return member

    def _folded_member(self, chain: Chain, method: Method, inputs: Inputs, expected: Floats) -> Member | None:
        """For steps that mix columns, but are linear."""
        folded = fold(chain.steps, chain.final, inputs, self.running)
        engine = None if folded is None else _giving(method, folded, chain.final, folded.encode(inputs))
        if engine is None:
            return None
        return Member(engine, engine.encode, engine.sources(np.arange(inputs.shape[1])), expected)

    def _member_behind_steps(
        self, chain: Chain, method: Method, inputs: Inputs, expected: Floats, sources: Ints
    ) -> Member | None:
        """For steps that treat each column alone, and put out columns with these `sources`."""
        if len(sources) - inputs.shape[1] > MAX_ADDED_COLUMNS:
            return None

        def transform(rows: Inputs) -> Inputs:
            if not chain.steps:
                return rows
            with self.running():
                return as_pandas(run_steps(chain.steps, rows.copy()))

        transformed = transform(inputs)
        if transformed.shape[1] != len(sources):
            return None
        engine = self._fast_engine(chain.final, method, transformed)
        if engine is None:
            return None
        encoding = None if chain.steps else _shared_encoding(engine)
        return Member(engine, lambda rows: engine.encode(transform(rows)), engine.sources(sources), expected, encoding)

    def _fast_engine(self, final: Any, method: Method, inputs: Inputs) -> Engine | None:
        for build in self.builders:
            engine = build(final, inputs)
            if engine is not None:
                return _giving(method, engine, final, engine.encode(inputs))
        return self.ensemble_engine(final, method, inputs, self)

    def _invert_target(self, chain: Chain, values: Floats) -> Floats:
        """Element by element. NaN is left as it is, since a transformer may refuse it."""
        inverted = values.copy()
        is_certain = ~np.isnan(values)
        if is_certain.any():
            with self.running():
                inverted[is_certain] = bounded(chain.invert_target(values[is_certain]))
        return inverted


def rounding_at(tolerance: float) -> float:
    return FLOAT32_ROUNDING if tolerance >= FLOAT32_TOLERANCE else FLOAT64_ROUNDING


def second_class(link: Link) -> Link:
    """Like a binary classifier's link, without the first class. The usual links then never compute that."""
    if link is links.LOGIT:
        return links.SHARE
    if link is links.SECOND_CLASS:
        return links.IDENTITY
    return link.then(lambda outputs: outputs[..., 1:], is_affine=True)


def highest(outputs: Floats, rounding: float | None = None) -> Floats:
    """1 for the first of the highest outputs and 0 for the others, or NaN if the next is within `rounding` of it."""
    winners: Floats = np.eye(outputs.shape[-1])[outputs.argmax(axis=-1)]
    best = outputs.max(axis=-1, keepdims=True)
    is_uncertain = np.isnan(best[..., 0])
    if rounding is not None:
        is_uncertain |= (outputs >= best - 2 * rounding).sum(axis=-1) > 1
    winners[is_uncertain] = np.nan
    return winners


def _giving(method: Method, engine: Engine, final: Any, cases: Floats) -> Engine | None:
    """Change the link of a whole model's engine, so that it gives what this method does. None if it cannot."""
    if isinstance(engine, SvcEngine):
        return _svc_giving(method, engine, final)
    adapter = adapter_for(final)
    if method == "predict_proba" and adapter.task == "binary":
        engine.link = second_class(engine.link)
    elif method == "decision_function":
        engine.link = links.IDENTITY
        if sklearn_type(final) == "AdaBoostClassifier":
            engine.link = Link(lambda margins: margins * (final.n_classes_ - 1), "identity")
    elif method == "labels":
        # Others may predict a class that does not have the highest output.
        counts_votes = engine.name in ("trees", "neighbors") and adapter.scale == "probability"
        if not (counts_votes or engine.name == "linear") or adapter.threshold is not None:
            return None
        scale = np.abs(engine.link.respond(engine.margins(cases))).max()
        engine.link = engine.link.then(partial(highest, rounding=rounding_at(engine.tolerance) * scale))
        engine.tolerance = FLOAT64_TOLERANCE
    return engine


def _svc_giving(method: Method, engine: SvcEngine, final: Any) -> Engine:
    """A support vector classifier's scores, probabilities and labels do not follow from each other."""
    if method == "predict_proba":
        engine.give("probabilities")
    elif method == "decision_function":
        engine.give("pair scores" if final.decision_function_shape == "ovo" else "class scores")
    elif final.break_ties and engine.n_classes > 2:
        engine.give("class scores")
        engine.link = Link(partial(highest, rounding=engine.tolerance))
    else:
        engine.give("labels")
    return engine


def _own_outputs(estimator: Any, method: Method, inputs: Inputs) -> Any:
    """In the estimator's own dtype."""
    if method == "labels":
        return np.reshape(estimator.predict(inputs), (-1, 1)) == np.asarray(estimator.classes_)
    outputs = np.asarray(getattr(estimator, method)(inputs))
    return outputs[:, 1:] if method == "predict_proba" and outputs.shape[1] == 2 else outputs


def _selected(inputs: Inputs, columns: Ints | None) -> Inputs:
    """Bagging and AdaBoost make an array of their input, and hand a member some of its columns."""
    if columns is None:
        return inputs
    if sparse.issparse(inputs):
        return inputs.tocsr()[:, columns]
    array = np.asarray(inputs)
    if array.dtype == object and isinstance(inputs, pd.DataFrame):
        holds_numbers = all(map(pd.api.types.is_numeric_dtype, inputs.dtypes))
        array = dense(inputs) if holds_numbers else array
    return array[:, columns]


def _shared_encoding(engine: Engine) -> Hashable | None:
    if type(engine) is LinearEngine:
        return "dense"
    if isinstance(engine, TreeEngine) and not engine.encoding.levels:
        return repr(replace(engine.encoding, n_columns=0))
    return None


def _product(outputs: Floats, matrix: Floats) -> Floats:
    """`outputs @ matrix`, except that a row is rounded the same wherever it stands."""
    product: Floats = outputs[..., :1] * matrix[0]
    for index in range(1, len(matrix)):
        product += outputs[..., index : index + 1] * matrix[index]
    return product
