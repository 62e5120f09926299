"""A file's model that holds a team's own code. Such code may record nothing about itself, and a file has no table.

So `dump_model` can save a few rows with it, on which it is tried as the library tries it on the user's frame.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explain.errors import UnusableModel
from explain.models.adapters.estimator import EstimatorAdapter, estimator_type, looks_fitted
from explain.models.adapters.sklearn.structure import unwrap
from explain.models.checks.original import UserFrame
from explain.models.checks.trial_rows import covering_rows
from explain.models.checks.unread_columns import without_unread_columns
from explain.models.files.exact_values import WithSample
from explain.models.hints import ModelHints
from explain.models.live import HintedCode, as_model
from explain.models.model import Model
from explain.models.own_code import ends_in_own_code
from explain.models.pipelines.inputs import recorded_names
from explain.models.pipelines.user_code import has_user_code
from explain.tables.frames import column_name

# The most rows that a file keeps.
MAX_SAMPLE_ROWS = 256


class WithModules(NamedTuple):
    """What a file holds, with the trusted modules that it names."""

    saved: Any
    modules: list[str]


def with_sample(estimator: Any, sample: pd.DataFrame) -> Any:
    """The estimator with some of the sample's rows, in the columns that it reads. Only the user's code needs any."""
    if not (ends_in_own_code(estimator) or has_user_code(estimator)):
        return estimator
    model = as_model(estimator, sample)
    if recorded_names(estimator) is None:  # Otherwise it needs all those that it records, when it is tried again.
        model = without_unread_columns(model, UserFrame.of(sample), None)
    is_read = sample.columns.map(column_name).isin(model.info.features or [])
    if is_read.sum() == model.info.n_features:
        sample = sample.loc[:, is_read]
    rows = covering_rows([column for _, column in sample.items()], np.ones(len(sample), dtype=bool))
    spread = np.unique(np.linspace(0, len(rows) - 1, MAX_SAMPLE_ROWS).astype(int))
    return WithSample(estimator, sample.take(rows[spread]).reset_index(drop=True))


def saved_model(saved: Any, hash: str, hints: ModelHints) -> Model:
    """The `Model` of what a file holds, with or without a sample."""
    if isinstance(saved, WithModules):
        model = saved_model(saved.saved, hash, hints)
        model.info = model.info.model_copy(update={"own_modules": saved.modules})
        return model
    if isinstance(saved, WithSample):
        return as_model(HintedCode(saved.model, hints), saved.sample, hash=hash)
    if ends_in_own_code(saved):
        _require_record(saved)
    # A first step that records no names is given the columns that the user has named.
    named = pd.DataFrame(columns=hints.features) if hints.features and has_user_code(saved) else None
    return Model.of(saved, hash, named, hints)


def _require_record(estimator: Any) -> None:
    """Refuse a model whose attributes do not say what it predicts."""
    final = unwrap(estimator).final
    gives_probabilities = hasattr(final, "predict_proba")
    if not (callable(final) or gives_probabilities or hasattr(final, "predict")):
        return  # The checks of any estimator say what it is instead.
    is_classifier = gives_probabilities or estimator_type(final) == "classifier"
    lacks_classes = is_classifier and EstimatorAdapter(final).classes is None
    if lacks_classes or not (hasattr(final, "predict") and looks_fitted(final)):
        name = getattr(final, "__name__", type(final).__name__)
        raise UnusableModel(
            f"The model ({name}) does not record what it predicts, or has not been fitted. Save it with rows to try "
            "it on, as in `dump_model(model, sample=X)` or `client.upload_model(model, sample=X)`."
        )
