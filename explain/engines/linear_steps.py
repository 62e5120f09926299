"""Linear steps that mix columns, such as PCA, folded into the linear model behind them.

If a step computes `x @ A + b`, and the model `z @ w + c`, then together they are a linear model with the coefficients
`A @ w`. Steps are folded from the last one back, until those that remain treat each column alone.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple

import numpy as np

from explain.engines import linear
from explain.engines.base import FLOAT32_TOLERANCE, MAX_ADDED_COLUMNS, Engine, joined
from explain.engines.converters import dense, holds_float32
from explain.engines.linear import LinearEngine
from explain.errors import PredictionFailed
from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.linear_parts import linear_part
from explain.models.adapters.sklearn.shortcuts import run_steps
from explain.models.adapters.sklearn.steps import output_sources
from explain.models.adapters.sklearn.structure import SIDE_BY_SIDE, branches, flatten
from explain.models.split_pipeline import SplitPipeline
from explain.tables.frames import as_pandas
from explain.values import Floats, Ints

Running = Callable[[], AbstractContextManager[None]]


class _Terms(NamedTuple):
    """Some columns of the folded model."""

    encode: Callable[[Inputs], Inputs]
    """From the input of the first step to these columns."""
    sources: Ints
    """For each, the column of that input from which it comes."""
    coefficients: Floats
    """`[column, margin]`."""


class FoldedEngine(LinearEngine):
    def __init__(self, terms: list[_Terms], final: LinearEngine, running: Running) -> None:
        super().__init__(np.vstack([each.coefficients for each in terms]), np.zeros(final.n_margins), final.link)
        self.tolerance = final.tolerance
        self.terms = terms
        self.running = running
        self.lay_out: Callable[[Inputs], Inputs] = lambda inputs: inputs
        """From what `encode` is given to the input of the first step."""
        self.input_of_column: Ints = np.concatenate([each.sources for each in terms])

    def sources(self, input_sources: Ints) -> Ints:
        return input_sources[self.input_of_column]

    def encode(self, inputs: Inputs) -> Floats:
        inputs = self.lay_out(inputs)
        with self.running():
            return joined([dense(each.encode(inputs)) for each in self.terms], axis=1)


def build(split: SplitPipeline, inputs: Inputs) -> Engine | None:
    """The engine for the steps that remain after the split, and the final estimator. None unless they are linear."""
    model = split.model
    laid_out = model.training_layout(inputs) if split.keeps_frame else inputs
    engine = None
    with suppress(PredictionFailed):  # Steps may fail when they are run apart from the rest.
        engine = fold(model.chain.steps[split.n_steps :], model.chain.final, laid_out, model.running)
    if engine is not None and split.keeps_frame:
        # The steps expect the columns that they drop. Those are constant, so can be swapped along with any feature.
        engine.lay_out = model.training_layout
        engine.input_of_column = np.maximum(model.labels.get_indexer(laid_out.columns), 0)[engine.input_of_column]
    return engine


def fold(steps: list[Any], final: Any, inputs: Inputs, running: Running) -> FoldedEngine | None:
    """One linear engine for these steps and the final estimator, or None. `inputs` is an example of what they take."""
    if not linear.is_linear(final):
        return None
    with running():
        outputs = _run(steps, inputs)
        of_final = linear.build(final, outputs)
        terms = None if of_final is None else _fold_steps(steps, inputs, of_final.coefficients)
    if of_final is None or terms is None:
        return None
    engine = FoldedEngine(terms, of_final, running)
    if len(engine.coefficients) - inputs.shape[1] > MAX_ADDED_COLUMNS:
        return None
    with running():
        if any(holds_float32(each.encode(inputs)) for each in terms):
            engine.tolerance = FLOAT32_TOLERANCE

    # Any row shows what the steps add to the intercepts. The one with the smallest terms loses the fewest digits.
    cases = engine.encode(inputs)
    row = (np.abs(cases) @ np.abs(engine.coefficients)).sum(axis=1).argmin()
    engine.intercepts = of_final.margins(dense(outputs))[row] - cases[row] @ engine.coefficients
    return engine


def _fold_steps(steps: list[Any], inputs: Inputs, coefficients: Floats) -> list[_Terms] | None:
    """`coefficients` are those of the last step's output."""
    sources = output_sources(steps, np.arange(inputs.shape[1]))
    if sources is not None:
        is_as_wide = len(sources) == len(coefficients)
        return [_Terms(lambda rows: _run(steps, rows), sources, coefficients)] if is_as_wide else None
    *earlier, last = steps
    if sklearn_type(last) in SIDE_BY_SIDE:
        return _fold_branches(earlier, last, inputs, coefficients)
    matrix = linear_part(last)
    if matrix is None or matrix.shape[1] != len(coefficients):
        return None
    return _fold_steps(earlier, inputs, matrix @ coefficients)


def _fold_branches(earlier: list[Any], step: Any, inputs: Inputs, coefficients: Floats) -> list[_Terms] | None:
    """Fold each branch of a ColumnTransformer or a FeatureUnion on its own."""
    sources = output_sources(earlier, np.arange(inputs.shape[1]))
    if sources is None:
        return None
    # A branch that names its column outside a list gets it in one dimension, which the steps here cannot give it.
    if any(np.isscalar(columns) for _, _, columns in getattr(step, "transformers_", ())):
        return None

    all_terms = []
    start = 0
    for branch in branches(step, len(sources)):

        def select(rows: Inputs, columns: Ints = branch.columns) -> Inputs:
            return _columns(_run(earlier, rows), columns)

        steps = flatten(branch.transformer)
        own_inputs = select(inputs)
        stop = start + _run(steps, own_inputs).shape[1]
        weight = (step.transformer_weights or {}).get(branch.name, 1)
        terms = _fold_steps(steps, own_inputs, weight * coefficients[start:stop])
        if terms is None:
            return None
        all_terms += [_behind(select, sources[branch.columns], each) for each in terms]
        start = stop
    return all_terms


def _behind(transform: Callable[[Inputs], Inputs], sources: Ints, terms: _Terms) -> _Terms:
    """The terms of the input to `transform`, given those of its output, whose columns have these `sources`."""
    return _Terms(lambda rows: terms.encode(transform(rows)), sources[terms.sources], terms.coefficients)


def _run(steps: list[Any], inputs: Inputs) -> Inputs:
    # The user's own code may write into its input.
    return as_pandas(run_steps(steps, inputs.copy())) if steps else inputs


def _columns(inputs: Inputs, columns: Ints) -> Inputs:
    return inputs.take(columns, axis=1) if hasattr(inputs, "take") else inputs.tocsr()[:, columns]
