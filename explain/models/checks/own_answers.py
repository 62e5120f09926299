"""A check that a file's own code predicts what its attributes say. The library tries live code beforehand."""

import pandas as pd

from explain.errors import UnusableModel
from explain.models.adapters.function import FunctionAdapter
from explain.models.model import Model
from explain.models.own_code import ends_in_own_code, tried_model


def require_recorded_answers(model: Model, frame: pd.DataFrame) -> None:
    """`frame` holds rows that are bound to the model."""
    if not ends_in_own_code(model.original) or model.column_names is None:
        return
    tried = tried_model(model.original, model.training_layout(frame), model.hints, None)
    if isinstance(tried, FunctionAdapter) and (tried.classes is not None or model.info.classes is not None):
        raise UnusableModel(
            f"What the model ({model.info.estimator}) returns is not what its attributes say: look at its `classes_`, "
            "and at the columns of its probabilities. Or save it with rows to try it on, as in "
            "`dump_model(model, sample=X)` or `client.upload_model(model, sample=X)`."
        )
