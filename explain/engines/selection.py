"""Choosing the fastest engine for a model. An engine is used only if it reproduces the model's own predictions."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from explain.engines import ensemble, kernel, linear, linear_steps, neighbors, network, sparse, trees
from explain.engines.base import MAX_ADDED_COLUMNS, Builder, Engine
from explain.engines.bound import BoundModel
from explain.engines.converters import IndexedConverter
from explain.engines.predict import PredictEngine
from explain.engines.trial import Trial
from explain.errors import PredictionFailed
from explain.models.adapters.base import Inputs
from explain.models.adapters.sklearn.kernel_width import kernel_width
from explain.models.binding.bind import Binding
from explain.models.binding.row_index import INDEX
from explain.models.model import Model
from explain.models.sparse_split import SparseSplit
from explain.models.split_pipeline import SplitPipeline, only_rescales_target, split_pipeline
from explain.values import Floats, Ints, Note

# These serve whole models, and the members of ensembles too.
BUILDERS: tuple[Builder, ...] = (
    trees.build,
    linear.build,
    neighbors.build,
    kernel.build,
    network.build,
    ensemble.build_median,
)


def warm_up() -> None:
    """Compile or load every kernel, so that no job waits for Numba."""
    trees.warm_up()
    neighbors.warm_up()
    kernel.warm_up()
    ensemble.warm_up()


def choose_engine(model: Model, binding: Binding, rows: Ints) -> BoundModel:
    """`rows` are those on which the model was checked against its original."""
    frame = binding.frame(rows)
    split = split_pipeline(model)
    if len(split.sources) - frame.shape[1] > MAX_ADDED_COLUMNS:
        split = SparseSplit.of(split)
    trial = Trial(model, binding, rows)
    if binding.index is not None:
        return _whole_model(model, binding, rows, trial)  # The leading steps would lose the index.

    notes: list[Note] = []
    # Steps that fail when they are run apart from the rest leave the last resort.
    with suppress(PredictionFailed):
        for engine in _candidates(split, frame):
            bound = BoundModel(model, binding, binding.n_rows, engine, split.transform, engine.sources(split.sources))
            if trial.is_passed_by(bound):
                bound.notes = notes
                bound.split = split
                bound.link_engine = _link_engine(bound, split.log_odds, rows)
                return bound
            message = f"The {engine.name} engine's shortcut did not reproduce the model, so a slower way was used."
            notes = [Note(code="engine-fallback", message=message)]

    bound = _whole_model(model, binding, rows, trial)
    bound.notes = notes
    return bound


def _whole_model(model: Model, binding: Binding, rows: Ints, trial: Trial) -> BoundModel:
    """The last resort: the whole model, on the features as they are."""
    frame = binding.frame(rows)
    predict = partial(binding.call, model.predict)
    engine = PredictEngine(predict, frame, len(model.info.outputs), kernel_width(model.estimator))
    bound = BoundModel(model, binding, binding.n_rows, engine, lambda inputs: inputs, np.arange(frame.shape[1]))
    if binding.index is not None:
        engine.converter = IndexedConverter(frame, binding.index.labels)
        bound = bound.with_fixed(INDEX, np.arange(binding.n_rows, dtype=np.float64))
    trial.require_passed_by_last_resort(bound)
    log_odds = partial(binding.call, partial(_whole_model_log_odds, model))
    bound.link_engine = _link_engine(bound, log_odds, rows)
    return bound


def _candidates(split: SplitPipeline, frame: pd.DataFrame) -> Iterator[Engine]:
    """The engines that could run on the output of the model's leading steps, fastest first."""
    inputs = split.transform(frame)
    for engine in _fast_engines(split, inputs):
        if engine is None:
            continue
        if split.inverse_target is not None:
            engine.link = engine.link.then(split.inverse_target, only_rescales_target(split.model.chain))
        engine.expect_features(frame.shape[1])
        yield engine
    yield PredictEngine(split.predict, inputs, len(split.model.info.outputs), kernel_width(split.model.estimator))


def _fast_engines(split: SplitPipeline, inputs: Inputs) -> Iterator[Engine | None]:
    """Each kind of engine for the final estimator, or None where it is not of that kind."""
    if isinstance(split, SparseSplit):
        yield sparse.build(split, pd.DataFrame(inputs))
        return
    if split.final is None:
        yield linear_steps.build(split, inputs)
        return
    for build in BUILDERS:
        yield build(split.final, inputs)
    yield ensemble.build(split, inputs, BUILDERS)


def _whole_model_log_odds(model: Model, frame: pd.DataFrame) -> Floats:
    return model.log_odds_from(model.training_layout(frame), model.chain.steps)


def _link_engine(bound: BoundModel, log_odds: Callable[[Inputs], Floats], rows: Ints) -> Engine:
    """The engine for values before the link.

    A confident classifier's probabilities round to 0 or 1, which loses their log-odds. So the `predict` engine asks for
    the log-odds themselves, if the model gives any that match its probabilities.
    """
    if not isinstance(bound.engine, PredictEngine) or bound.model.info.link not in ("logit", "softmax"):
        return bound.engine
    engine = bound.engine.in_log_odds(log_odds)
    cases = bound.rows(rows)
    try:
        found = engine.link.respond(engine.margins(cases))
        expected = bound.predict(cases)
    except PredictionFailed:
        return bound.engine
    is_match = found.shape == expected.shape and np.allclose(found, expected, rtol=1e-3, atol=1e-6)
    return engine if is_match else bound.engine
