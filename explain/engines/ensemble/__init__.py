"""The engine for models that are a function of their members' outputs.

Those are calibration, voting, stacking, bagging, AdaBoost and one-versus-rest. `members` gives each member an engine of
its own, `combinations` says how each kind of ensemble combines them, and `engine` runs the whole.

Bagged trees and AdaBoost's vote of trees are weighted sums of leaves, so the `trees` engine takes them first.
"""

from collections.abc import Sequence

import numpy as np

from explain.engines.base import Builder, Engine
from explain.engines.ensemble import linear_sums, median
from explain.engines.ensemble.combinations import ensemble_engine
from explain.engines.ensemble.engine import EnsembleEngine
from explain.engines.ensemble.median import build as build_median
from explain.engines.ensemble.members import MemberFactory, Method
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.sklearn.pair_scores import scores_pairs
from explain.models.info import ModelInfo
from explain.models.split_pipeline import SplitPipeline

__all__ = ["build", "build_median", "warm_up"]


def build(split: SplitPipeline, inputs: Inputs, builders: Sequence[Builder]) -> Engine | None:
    """The engine for a final estimator that is an ensemble, if the `builders` have one for any of its members."""
    model = split.model
    method = _explained_method(model.info)
    if method == "decision_function" and scores_pairs(split.final):
        return None
    laid_out = model.training_layout(inputs) if split.keeps_frame else inputs
    factory = MemberFactory(builders, ensemble_engine, model.running)
    engine = ensemble_engine(split.final, method, laid_out, factory)
    if engine is None:
        return None
    if model.info.task == "binary" and method != "labels":
        engine.link = links.BINARY_SCORE if method == "decision_function" else links.SECOND_CLASS
    if split.keeps_frame:
        _add_dropped_columns(engine, split, laid_out)
    return engine


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache."""
    median.warm_up()
    linear_sums.warm_up()


def _explained_method(model: ModelInfo) -> Method:
    if model.scale == "response":
        return "predict"
    if model.scale == "score":
        return "decision_function"
    return "labels" if model.gives_only_labels else "predict_proba"


def _add_dropped_columns(engine: EnsembleEngine, split: SplitPipeline, laid_out: Inputs) -> None:
    """The members' steps expect the columns that they drop, but the engine is given only the features."""
    engine.lay_out = split.model.training_layout
    # A dropped column is constant, so it can be swapped along with any feature.
    features = np.maximum(split.model.labels.get_indexer(laid_out.columns), 0)
    engine.input_of_column = features[engine.input_of_column]
