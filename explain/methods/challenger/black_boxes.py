"""The built-in black boxes: tuned gradient boosting, and an optional library's booster with fixed settings.

Both handle missing values themselves, unless the candidate drops incomplete rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explain.methods.challenger.candidates import BoostingSettings, Candidate, XGBoostSettings
from explain.methods.challenger.data import ChallengerData
from explain.methods.challenger.scores import Predictions
from explain.methods.challenger.splits import Split
from explain.models.adapters.registry import BY_PACKAGE
from explain.models.info import GAMMA_POWER, POISSON_POWER
from explain.models.outputs import as_columns
from explain.models.single_thread import quietly
from explain.stats.deviance import power_of
from explain.values import Bools, Floats
from explain.whitebox.basis import check_size, choose_basis
from explain.whitebox.features import Design
from explain.whitebox.recipe import seen_classes, training_weights

# The numbers of rounds that tuning tries, in turn.
ROUNDS = (12, 25, 50, 100, 200, 400, 800)
UNTUNED_ROUNDS = 100
# Tuning stops once more rounds leave more than this share of the error.
MAX_REMAINING_ERROR = 0.998

# Below this many rows, noise can make shallow trees and slow learning the better choice.
FEW_ROWS = 2000
DEPTHS_FOR_FEW_ROWS = (2, 8)
LEARNING_RATE_FOR_FEW_ROWS = 0.06
LEARNING_RATE = 0.1

# The least size of a leaf is the number of training rows divided by this, kept within the bounds.
LEAF_SIZE_DIVISOR = 30
LEAF_SIZE_BOUNDS = (3, 20)

Settings = dict[str, float | None]


@dataclass(frozen=True)
class _Problem:
    """What a black box is fitted to."""

    design: Design
    targets: NDArray[Any]
    """Rescaled numbers, or the positions of classes among those in the training rows."""
    weights: Floats
    """0 outside the training rows."""
    n_classes: int
    """0 for a regression."""
    seed: int
    loss: str | None = None
    """For histogram boosting, in place of its default."""

    @property
    def train(self) -> Bools:
        return self.weights > 0

    def fit(self, estimator: Any, inputs: Floats, rows: Bools) -> None:
        weights = self.weights[rows]
        # Even equal weights make scikit-learn's binning much slower, so those are left out.
        sample_weight = weights / weights.mean() if np.ptp(weights) else None
        estimator.fit(inputs[rows], self.targets[rows], sample_weight=sample_weight)

    def predict(self, estimator: Any, inputs: Floats) -> Floats:
        return as_columns(estimator.predict_proba(inputs) if self.n_classes else estimator.predict(inputs))


class _Trial(NamedTuple):
    error: float
    settings: Settings


def predict_with_booster(data: ChallengerData, candidate: Candidate, split: Split, purpose: str) -> Predictions:
    """Fit a built-in black box on the split's training rows, and predict its test rows.

    `purpose` seeds the folds on which it is tuned.
    """
    design = data.design_for(candidate)
    weights = training_weights(design, data.weights * split.train, candidate.missing)
    seed = data.setup.options.seed
    fits_ranks = candidate.learner == "boosting" or candidate.params.get("on_ranks")
    is_regression = data.target.kind == "regression" or (data.target.kind == "ordinal" and fits_ranks)

    if not is_regression:
        classes, positions = seen_classes(data.classes, weights)
        problem = _Problem(design, positions, weights, len(classes), seed)
        return Predictions.of(data, _fit_and_predict(data, candidate, problem, split.test, purpose), classes)

    # Boosters add in float32 and ignore tiny gains, so the target's units would decide how well they learn.
    training_targets = data.numbers[weights > 0]
    mean = training_targets.mean()
    power = power_of(data.setup.metric, data.setup.deviance_power)
    if candidate.learner == "boosting" and power is not None and power >= POISSON_POWER and mean > 0:
        # Under squared error it would predict negative numbers, and be too easy to match in a deviance.
        loss = "gamma" if power >= GAMMA_POWER else "poisson"
        problem = _Problem(design, data.numbers / mean, weights, 0, seed, loss)
        return Predictions.of(data, mean * _fit_and_predict(data, candidate, problem, split.test, purpose), None)
    deviation = training_targets.std() or 1.0
    problem = _Problem(design, (data.numbers - mean) / deviation, weights, 0, seed)
    standardised = _fit_and_predict(data, candidate, problem, split.test, purpose)
    return Predictions.of(data, mean + deviation * standardised, None)


def _fit_and_predict(
    data: ChallengerData, candidate: Candidate, problem: _Problem, test: Bools, purpose: str
) -> Floats:
    with quietly():
        if candidate.learner == "boosting":
            folds = data.splitter.folds(problem.train, purpose)
            settings = _tune(problem, BoostingSettings.model_validate(candidate.params), folds)
            estimator = _histogram_booster(problem, settings, problem.train)
            inputs = _histogram_inputs(problem.design, problem.train)
        else:
            estimator = _library_booster(problem, candidate)
            inputs = _one_hot_inputs(problem)
        problem.fit(estimator, inputs, problem.train)
        return problem.predict(estimator, inputs[test])


def _library_booster(problem: _Problem, candidate: Candidate) -> Any:
    """The learner's name is that of its package."""
    settings = XGBoostSettings.model_validate(candidate.params).model_dump(exclude={"on_ranks"})
    return BY_PACKAGE[candidate.learner].new_estimator(problem.n_classes > 0, settings, problem.seed)


def _one_hot_inputs(problem: _Problem) -> Floats:
    """`[row, column]`: the numeric features within the range of float32, and then an indicator for each level."""
    design = problem.design
    largest = np.finfo(np.float32).max
    numbers = design.values[design.n_codes == 0].clip(-largest, largest)
    basis = choose_basis(design, problem.weights, n_hinges=0)
    check_size(basis._replace(ramps=basis.ramps[:0]), int(problem.train.sum()))  # Only the indicators are new.
    indicators = design.values[basis.flags] == basis.codes[:, None]
    is_of_level = design.n_codes[basis.flags] > 0
    return np.vstack([numbers, indicators[is_of_level]]).T


def _tune(problem: _Problem, given: BoostingSettings, folds: list[Split]) -> Settings:
    """Choose the depth and the number of rounds, where they are not given, on the first fold that has every class."""
    has_few_rows = problem.train.sum() < FEW_ROWS
    depths: tuple[int | None, ...] = (given.max_depth,)
    if given.max_depth is None and has_few_rows:
        depths = DEPTHS_FOR_FEW_ROWS
    learning_rate = given.learning_rate or (LEARNING_RATE_FOR_FEW_ROWS if has_few_rows else LEARNING_RATE)
    choices: list[Settings] = [{"max_depth": depth, "learning_rate": learning_rate} for depth in depths]

    untuned = choices[-1] | {"max_iter": given.max_iter or UNTUNED_ROUNDS}
    if len(choices) == 1 and given.max_iter:
        return untuned
    fold = next((fold for fold in folds if _has_every_class(problem, fold.train)), None)
    if fold is None:
        return untuned
    rounds = (given.max_iter,) if given.max_iter else ROUNDS
    trials = [trial for settings in choices for trial in _try_rounds(problem, settings, rounds, fold)]
    return min(trials, key=lambda trial: trial.error).settings


def _has_every_class(problem: _Problem, rows: Bools) -> bool:
    return not problem.n_classes or len(np.unique(problem.targets[rows])) == problem.n_classes


def _try_rounds(problem: _Problem, settings: Settings, rounds: tuple[int, ...], fold: Split) -> Iterator[_Trial]:
    """The squared error on the fold's test rows after each number of rounds, until more rounds stop helping."""
    estimator = _histogram_booster(problem, settings | {"warm_start": True}, fold.train)
    inputs = _histogram_inputs(problem.design, fold.train)
    targets = problem.targets[fold.test]
    truth = np.eye(problem.n_classes)[targets] if problem.n_classes else targets[:, None]
    previous_error = np.inf
    for n_rounds in rounds:
        problem.fit(estimator.set_params(max_iter=n_rounds), inputs, fold.train)
        predictions = problem.predict(estimator, inputs[fold.test])
        error = float(problem.weights[fold.test] @ np.square(predictions - truth).sum(axis=1))
        yield _Trial(error, settings | {"max_iter": n_rounds})
        if error > previous_error * MAX_REMAINING_ERROR:
            return
        previous_error = error


def _histogram_booster(problem: _Problem, settings: Settings, train: Bools) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if problem.n_classes else HistGradientBoostingRegressor
    return kind(
        **settings,
        loss=problem.loss or ("log_loss" if problem.n_classes else "squared_error"),
        categorical_features=problem.design.n_codes > 0,
        min_samples_leaf=int(np.clip(train.sum() // LEAF_SIZE_DIVISOR, *LEAF_SIZE_BOUNDS)),
        l2_regularization=1.0,
        max_features=0.5,
        early_stopping=False,
        random_state=problem.seed,
    )


def _histogram_inputs(design: Design, train: Bools) -> Floats:
    """`[row, feature]`. Histogram boosting refuses a feature that is missing in every training row, so that is 0."""
    is_empty = design.is_missing[:, train].all(axis=1)
    return np.where(is_empty, 0.0, design.values.T)
