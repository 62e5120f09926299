"""Fitting a white box on a split's training rows, and cross-validating it within those rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explain.methods.challenger.candidates import Candidate
from explain.methods.challenger.data import ChallengerData
from explain.methods.challenger.metrics import sign_of
from explain.methods.challenger.scores import Predictions, score_deciding_metric
from explain.methods.challenger.screening import screened
from explain.methods.challenger.splits import Split
from explain.values import Bools
from explain.whitebox.box import WhiteBox
from explain.whitebox.features import Design
from explain.whitebox.recipe import TooFewRows, Trainer

# These learners fit an ordinal target by regression on its ranks.
REGRESSORS_OF_RANKS = ("regression_tree", "linear")


@dataclass(frozen=True)
class WhiteBoxFitter:
    """One white-box candidate on one set of training rows."""

    data: ChallengerData
    candidate: Candidate
    train: Bools

    @cached_property
    def screened_candidate(self) -> Candidate:
        """Without the features that it has no room for."""
        return screened(self.data, self.candidate, self.train)

    @cached_property
    def design(self) -> Design:
        return self.data.design_for(self.screened_candidate)

    def fit(self) -> WhiteBox:
        return self._trainer.fit()

    def predict(self, box: WhiteBox, rows: Bools) -> Predictions:
        return Predictions.of(self.data, box.predict(self.design.values[:, rows]), box.classes)

    def cross_validate(self, folds: list[Split]) -> float:
        """The mean of the deciding metric, signed so that higher is better. It is -inf if no fold gives a score."""
        scores = []
        for fold in folds:
            try:
                predictions = self._predict_fold(fold)
            except TooFewRows:
                continue
            score = score_deciding_metric(self.data, predictions, fold.test)
            if not np.isnan(score):
                scores.append(score)
        if not scores:
            return -np.inf
        return sum(scores) / len(scores) * sign_of(self.data.setup.metric)

    @cached_property
    def _trainer(self) -> Trainer:
        recipe = self.candidate.recipe
        weights = self.data.weights * self.train
        kind = self.data.target.kind
        if kind == "regression" or (kind == "ordinal" and self.candidate.learner in REGRESSORS_OF_RANKS):
            return recipe.regress(self.design, self.data.numbers, weights)
        return recipe.classify(self.design, self.data.classes, weights, kind == "ordinal")

    def _predict_fold(self, fold: Split) -> Predictions:
        """A fold reuses the imputations, knots and penalties of all the training rows, unless it lacks a class.

        Screened features are never reused, since the fold's test rows helped to choose them.
        """
        if self.screened_candidate is self.candidate and self._trainer.can_fit(fold.train):
            return self.predict(self._trainer.fit(fold.train), fold.test)
        fitter = WhiteBoxFitter(self.data, self.candidate, fold.train)
        return fitter.predict(fitter.fit(), fold.test)
