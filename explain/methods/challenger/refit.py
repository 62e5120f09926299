"""The user's own model as the black box. It may have seen any of the rows, so each split fits a fresh copy."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, UnusableModel
from explain.methods.challenger.data import ChallengerData
from explain.methods.challenger.options import CANNOT_REFIT
from explain.methods.challenger.scores import Predictions
from explain.methods.challenger.splits import Split
from explain.models.adapters.base import CannotRefit, Inputs
from explain.models.adapters.registry import adapter_for
from explain.models.live import as_model
from explain.models.model import Model
from explain.models.pipelines.refitting import Refit
from explain.stats.labels import positions
from explain.values import Ints

# Of a library's own error message, as it is passed on.
MAX_MESSAGE_LENGTH = 400


def fresh_copy(workspace: Workspace, seed: int) -> Refit:
    """An unfitted estimator like the model. Refuses a model that cannot be fitted again as it was."""
    try:
        refit = Refit(workspace.model.estimator, seed)
    except CannotRefit as error:
        raise _refusal(str(error)) from error
    if refit.was_weighted and not workspace.roles.weights:
        raise InvalidRequest(
            "The model was fitted with row weights, and a refit without them would be another model. Give their "
            "column as `weights`. To refit it unweighted, give a column of ones.",
            "weights",
        )
    return refit


def predict_with_refit(data: ChallengerData, workspace: Workspace, split: Split) -> Predictions:
    """Fit a copy of the model on the split's training rows, and predict its test rows."""
    model = workspace.model
    test_rows = data.sample.rows[split.test]
    if not model.info.classes:
        refitted = _fit(data, workspace, split, data.numbers)
        test_inputs = _inputs(workspace, test_rows)
        return Predictions(refitted.predict_from(test_inputs, refitted.chain.steps), data.target.regressor_outputs)

    labels = _model_labels(data, model, split)
    refitted = _fit(data, workspace, split, labels[data.classes])
    test_inputs = _inputs(workspace, test_rows)
    values = refitted.predict_from(test_inputs, refitted.chain.steps)
    with model.running():
        predicted_labels = np.ravel(adapter_for(refitted.estimator).predict_labels(test_inputs))
    label_index = pd.Index(labels)
    choices = label_index.get_indexer(pd.Index(predicted_labels)).astype(np.int64)

    # A class that the training rows lack gets a probability of 0, or a score below all the others.
    scale = model.info.scale
    by_class = np.full((len(values), len(labels)), 0.0 if scale == "probability" else values.min() - 1)
    by_class[:, label_index.get_indexer(pd.Index(refitted.adapter.classes))] = values
    return Predictions(by_class, replace(data.target.classifier_outputs, scale=scale), choices)


def _inputs(workspace: Workspace, rows: Ints) -> Inputs:
    return workspace.model.training_layout(workspace.binding.frame(rows))


def _fit(data: ChallengerData, workspace: Workspace, split: Split, targets: NDArray[Any]) -> Model:
    """`targets` has a value for every row of the sample."""
    refit = fresh_copy(workspace, data.setup.options.seed)
    rows = data.sample.rows[split.train]
    inputs = _inputs(workspace, rows)
    for name in workspace.model.placeholders:  # A step may learn from a column that it ignores when it predicts.
        inputs[name] = workspace.dataset.column(name).array[rows]
    weights = data.sample.weights[split.train] if workspace.roles.weights else None
    with workspace.model.running():
        try:
            estimator = refit.fit(inputs, targets[split.train], weights)
        except MemoryError:
            raise
        except CannotRefit as error:
            raise _refusal(str(error)) from error
        except Exception as error:
            message = str(error).strip()[:MAX_MESSAGE_LENGTH].rstrip(".")
            raise _refusal(f"it raised {type(error).__name__}: {message}") from error
    if workspace.model.has_user_code and isinstance(inputs, pd.DataFrame):
        return _tried(estimator, inputs, targets[split.train], workspace.model)
    return Model.of(estimator, hash="refitted")


def _tried(estimator: Any, inputs: pd.DataFrame, targets: NDArray[Any], original: Model) -> Model:
    """The user's own code may record neither its columns nor its classes, so they are found as the original's were."""
    is_classifier = bool(original.info.classes)
    refitted = as_model(estimator, inputs, pd.Series(targets) if is_classifier else None)
    classes = refitted.adapter.classes
    if (classes is not None) != is_classifier or (is_classifier and not set(classes) <= set(targets)):
        raise _refusal("once refitted, it does not show which class each of its outputs is")
    return refitted


def _model_labels(data: ChallengerData, model: Model, split: Split) -> NDArray[Any]:
    """For each of the target's classes, the label to fit the model with."""
    model_positions = np.array(positions(data.target.classes, model.info.classes or []))
    if not model.adapter.needs_consecutive_labels:
        return np.asarray(np.take(model.adapter.classes, model_positions))
    # Number the classes in the model's order, but with those that the training rows lack at the end.
    is_absent = np.bincount(data.classes[split.train], minlength=len(model_positions)) == 0
    order = np.lexsort([model_positions, is_absent])
    return np.argsort(order)


def _refusal(cause: str) -> UnusableModel:
    return UnusableModel(f"The model cannot be refitted on each split: {cause}. {CANNOT_REFIT}", "model_ids")
