"""A fitted random model and the rows to explain, as a pure function of a seed."""

import warnings
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV

from tests.fuzz.frames import N_ROWS, N_TRAINING_ROWS, Column, Kind, disguised, random_columns, random_target
from tests.fuzz.models import random_model
from tests.support import oracle
from tests.support.releases import IS_SKLEARN_1_5

# The last rows are explained, so half of them are new to the model.
N_EXPLAINED_ROWS = 36
MAX_DRAWS = 50
KINDS: list[list[Kind]] = [
    ["number", "number", "text", "text", "code", "flag", "category"],
    ["number", "text"],
    ["number", "category"],
    ["number"],
    ["text", "category"],
]


@dataclass
class Case:
    seed: int
    model: Any
    columns: list[Column]
    rows: pd.DataFrame
    """The rows to explain, in the columns of training."""
    dataset: pd.DataFrame
    """The same rows, as the explainer gets them."""
    takes_array: bool

    def as_in_training(self, rows: pd.DataFrame) -> Any:
        return rows.to_numpy() if self.takes_array else rows.copy()

    def own_outputs(self, rows: pd.DataFrame) -> np.ndarray:
        """What the untouched model gives: `[row, output]`."""
        with warnings.catch_warnings(action="ignore"):
            inputs = self.as_in_training(rows)
            gives_numbers = hasattr(self.model, "predict_proba") or hasattr(self.model, "decision_function")
            if hasattr(self.model, "classes_") and not gives_numbers:
                return (self.model.predict(inputs)[:, None] == self.model.classes_).astype(float)
            return oracle.predictions(self.model, inputs)

    def __str__(self) -> str:
        columns = [f"{column.name}: {column.values.dtype!r}, missing {column.markers}" for column in self.columns]
        return "\n".join([f"Seed {self.seed}", *columns, self.model.__repr__(N_CHAR_MAX=10_000)])


def random_case(seed: int) -> Case:
    """The libraries themselves refuse some combinations, so this draws until a model fits and predicts."""
    random = Random(seed)
    for _ in range(MAX_DRAWS):
        kinds = random.choices(random.choice([KINDS[0], *KINDS]), k=random.randint(2, 4))
        columns = random_columns(random, kinds)
        n_classes = random.choice([0, 0, 2, 2, 3])
        target = random_target(random, columns, n_classes)
        model = random_model(random, columns, n_classes)
        if n_classes and random.random() < 0.3:
            target = np.array(["poor", "good", "fair"])[target]

        frame = pd.DataFrame({column.name: column.values for column in columns})
        rows = frame.iloc[random.sample(range(N_ROWS - N_EXPLAINED_ROWS, N_ROWS), N_EXPLAINED_ROWS)]
        rows = rows[~(rows.isna() | rows.isin([""])).all(axis=1)]  # A text file's blank rows are skipped.
        takes_array = random.random() < 0.08
        case = Case(seed, model, columns, rows, rows if takes_array else disguised(random, rows), takes_array)
        if _fits_and_predicts(case, frame[:N_TRAINING_ROWS], target[:N_TRAINING_ROWS]):
            return case
    raise AssertionError(f"Seed {seed} gave no model that works.")


def _fits_and_predicts(case: Case, training: pd.DataFrame, target: np.ndarray) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            inputs = case.as_in_training(training)
            case.model.fit(inputs, target)
            if is_classifier(case.model) and case.seed % 20 == 0:
                case.model = _calibrator_of(case.model).fit(inputs, target)
        outputs = case.own_outputs(case.rows)
    except Exception:
        return False
    # A constant model would hide every fault.
    return bool(np.isfinite(outputs).all() and np.ptp(outputs, axis=0).max() > 1e-3)


def _calibrator_of(fitted: Any) -> CalibratedClassifierCV:
    """One that leaves the fitted model as it is."""
    if IS_SKLEARN_1_5:
        return CalibratedClassifierCV(fitted, cv="prefit")
    from sklearn.frozen import FrozenEstimator

    return CalibratedClassifierCV(FrozenEstimator(fitted), cv=2)
