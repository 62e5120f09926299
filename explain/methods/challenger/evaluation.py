"""The second stage: fitting one contender on some splits' training rows, and scoring it on their test rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.challenger.black_boxes import predict_with_booster
from explain.methods.challenger.candidates import Candidate
from explain.methods.challenger.data import ChallengerData, prepared_data
from explain.methods.challenger.options import Setup
from explain.methods.challenger.refining import Trial, refine
from explain.methods.challenger.refit import predict_with_refit
from explain.methods.challenger.scores import Predictions, score_all_metrics, score_constant
from explain.methods.challenger.splits import Split
from explain.methods.challenger.white_boxes import WhiteBoxFitter
from explain.values import Floats, Ints
from explain.whitebox.recipe import TooFewRows


@dataclass(frozen=True)
class ContenderSpec:
    """What to fit on each split."""

    name: str
    candidate: Candidate | None
    """None for the user's own model."""
    needs_cv_score: bool = False
    """Whether it is one of several white boxes, among which cross-validation is to choose."""

    @property
    def is_white_box(self) -> bool:
        return self.candidate is not None and self.candidate.is_white_box


class SplitSpec(NamedTuple):
    """Which split to use. A worker makes the split itself from this."""

    number: int
    training_rows: Ints | None = None
    """Their positions in the table, if the request gave the split. Otherwise it is drawn."""


@dataclass(frozen=True)
class SplitResult:
    """How one contender did on one split. The fields from `size` on are a white box's."""

    scores: Floats
    """On the test rows, for each of the setup's `metrics`."""
    test_to_train: float
    """The count of test rows, divided by that of training rows."""
    share_not_positive: float
    """The share of the test rows for which it predicted 0 or less."""
    constant_scores: Floats | None = None
    """With a black box: the scores of a constant prediction on the same split."""
    size: int | None = None
    importances: dict[str, float] = field(default_factory=dict)
    cv_score: float = -np.inf
    """Cross-validated within the training rows, and signed so that higher is better."""
    trials: list[Trial] = field(default_factory=list)


class RefinedCandidate(NamedTuple):
    candidate: Candidate
    """With the changes that were kept."""
    trials: list[Trial]


def evaluate(
    setup: Setup, contender: ContenderSpec, splits: list[SplitSpec], workspace: Workspace
) -> list[SplitResult]:
    data = prepared_data(setup, workspace)
    results = []
    for spec in splits:
        split = make_split(data, spec)
        try:
            results.append(_evaluate_split(data, workspace, contender, split, purpose=str(spec.number)))
        except TooFewRows as error:
            raise InvalidRequest(f"{contender.name}, split {spec.number}: {error}") from None
    return results


def refine_on_all_rows(setup: Setup, candidate: Candidate, workspace: Workspace) -> RefinedCandidate:
    """The refinements that the candidate gets if it wins."""
    data = prepared_data(setup, workspace)
    rows = data.splitter.all_rows
    refined = refine(WhiteBoxFitter(data, candidate, rows), data.splitter.folds(rows, "all"))
    return RefinedCandidate(refined.fitter.candidate, refined.trials)


def make_split(data: ChallengerData, spec: SplitSpec) -> Split:
    if spec.training_rows is None:
        split = data.splitter.draw(spec.number)
    else:
        split = data.splitter.with_training_rows(np.isin(data.sample.rows, spec.training_rows))
    if not split.train.any() or not split.test.any():
        raise InvalidRequest(
            f"Split {spec.number} has {split.train.sum():,} usable training rows and {split.test.sum():,} test rows. "
            "It needs both: look at splits, group_by, order_by and complete_test_rows."
        )
    return split


def _evaluate_split(
    data: ChallengerData, workspace: Workspace, contender: ContenderSpec, split: Split, purpose: str
) -> SplitResult:
    """`purpose` seeds the folds, so that all contenders are cross-validated on the same ones."""
    candidate = contender.candidate
    if candidate is None:
        data.release_design()  # The model makes copies of its own, and all its splits run before any candidate's.
        predictions = predict_with_refit(data, workspace, split)
    elif not candidate.is_white_box:
        predictions = predict_with_booster(data, candidate, split, purpose)
    else:
        return _evaluate_white_box(data, candidate, contender.needs_cv_score, split, purpose)
    return SplitResult(
        scores=score_all_metrics(data, predictions, split.test),
        test_to_train=_test_to_train(split),
        share_not_positive=_share_not_positive(predictions),
        constant_scores=score_constant(data, split),
    )


def _evaluate_white_box(
    data: ChallengerData, candidate: Candidate, needs_cv_score: bool, split: Split, purpose: str
) -> SplitResult:
    fitter = WhiteBoxFitter(data, candidate, split.train)
    cv_score = -np.inf
    trials = []
    if needs_cv_score or candidate.refine:
        refined = refine(fitter, data.splitter.folds(split.train, purpose))
        fitter = refined.fitter
        cv_score = refined.cv_score
        trials = refined.trials

    box = fitter.fit()
    importances = box.importances(fitter.design.values, data.weights * split.train)
    shares = importances / (importances.sum() or 1)
    names = [feature.name for feature in box.features]
    predictions = fitter.predict(box, split.test)
    return SplitResult(
        scores=score_all_metrics(data, predictions, split.test),
        test_to_train=_test_to_train(split),
        share_not_positive=_share_not_positive(predictions),
        size=box.size,
        importances=dict(zip(names, shares.tolist(), strict=True)),
        cv_score=cv_score,
        trials=trials,
    )


def _test_to_train(split: Split) -> float:
    return int(split.test.sum()) / int(split.train.sum())


def _share_not_positive(predictions: Predictions) -> float:
    return float(np.mean(predictions.values <= 0))
