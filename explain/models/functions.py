"""Any function of a DataFrame, dressed as an estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from explain.errors import UnusableModel


def behind_method(function: Any) -> Any:
    """The estimator in place of its own `predict` or `predict_proba`: it knows its columns and its classes."""
    owner = getattr(function, "__self__", None)
    explained = "predict_proba" if hasattr(owner, "classes_") else "predict"
    return owner if hasattr(owner, "n_features_in_") and function.__name__ == explained else function


class FunctionRegressor:
    def __init__(self, function: Callable[[pd.DataFrame], Any], columns: pd.Index) -> None:
        self.function = function
        self.columns = columns

    def predict(self, frame: pd.DataFrame) -> Any:
        # A frame of its own, with the labels that it knows, since the function may well add or change columns.
        return self.function(frame.set_axis(self.columns, axis=1))


class FunctionClassifier:
    def __init__(self, function: FunctionRegressor, classes: list[Any]) -> None:
        self.function = function
        self.classes_ = classes

    def predict_proba(self, frame: pd.DataFrame) -> Any:
        answer = self.function.predict(frame)
        return answer[self.classes_] if isinstance(answer, pd.DataFrame) else answer

    def predict(self, frame: pd.DataFrame) -> Any:
        return [self.classes_[position] for position in np.asarray(self.predict_proba(frame)).argmax(axis=1)]


def dressed(function: FunctionRegressor, answer: Any) -> FunctionRegressor | FunctionClassifier:
    """A regressor or a classifier, going by one of the function's answers."""
    advice = "It must return a number for each row, or a column of probabilities for each class."
    try:
        numbers = np.asarray(answer, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UnusableModel(f"The function did not return numbers ({error}). {advice}") from error
    if numbers.ndim == 1 or numbers.shape[1:] == (1,):
        return function
    if numbers.ndim != 2:
        raise UnusableModel(f"The function returned an array of shape {numbers.shape}. {advice}")
    if (numbers < 0).any() or (np.abs(numbers.sum(axis=1) - 1) > 0.01).any():
        raise UnusableModel(f"The function returned {numbers.shape[1]} columns that are not probabilities. {advice}")
    classes = answer.columns.tolist() if isinstance(answer, pd.DataFrame) else list(range(numbers.shape[1]))
    return FunctionClassifier(function, classes)
