"""The option `threshold`: from which probability or score a row counts as being of the positive class."""

from typing import Annotated

import numpy as np
from pydantic import Field

from explain.core.predictions import Predictions
from explain.core.study import Study
from explain.errors import InvalidRequest
from explain.stats.labels import position_of
from explain.stats.outputs import TIE
from explain.values import Bools, Ints

Threshold = Annotated[
    Annotated[float, Field(allow_inf_nan=False)] | None,
    Field(
        description="A row is predicted to be of `positive_class` if its probability, or decision score, is at least "
        "this. By default, the model's own labels are used."
    ),
]

_FIELD = "analysis.threshold"


def check_threshold(threshold: float | None, study: Study) -> None:
    """Refuse a threshold that does not apply to every model."""
    if threshold is None:
        return
    positive_class = study.roles.positive_class
    for name, model in zip(study.names, study.models, strict=True):
        if not model.classes:
            raise InvalidRequest(f"{name!r} predicts numbers, not classes. Leave out threshold.", _FIELD)
        if len(model.classes) > 2 and positive_class is None:
            message = f"{name!r} has {len(model.classes)} classes. Name the one that the threshold is for."
            raise InvalidRequest(f"{message} Set positive_class, or leave out threshold.", _FIELD)
        if positive_class is not None and position_of(positive_class, model.classes) is None:
            raise InvalidRequest(f"{name!r} has no class {positive_class!r}. Leave out threshold.", _FIELD)
        if model.scale == "probability" and not 0 <= threshold <= 1:
            message = f"threshold is {threshold:g}, but {name!r} predicts probabilities. Give one from 0 to 1."
            raise InvalidRequest(message, _FIELD)


def is_predicted_positive(predictions: Predictions, positive: int, threshold: float | None) -> Bools:
    """For each row, whether it is put in the class at the position `positive`.

    Without a threshold that is the model's own label, so the predictions must have been made `with_classes`.
    """
    if threshold is None:
        assert predictions.classes is not None
        is_positive: Bools = predictions.classes == positive
        return is_positive
    # A score that falls short only by rounding still reaches the threshold.
    return predictions.values[:, positive] >= threshold - TIE * abs(threshold)


def predicted_classes(predictions: Predictions, positive: int | None, threshold: float | None) -> Ints | None:
    """The position of each row's predicted class; None for a regressor.

    A row below the threshold gets the likeliest of the other classes.
    """
    if threshold is None or positive is None:
        return predictions.classes
    others = np.delete(np.arange(predictions.values.shape[1]), positive)
    likeliest_other = others[predictions.values[:, others].argmax(axis=1)]
    return np.where(is_predicted_positive(predictions, positive, threshold), positive, likeliest_other)
