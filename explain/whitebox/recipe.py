"""The six learners, their settings, and how each is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError

from explain.errors import InvalidRequest, suggestion
from explain.values import Bools, Floats, Ints, Value
from explain.whitebox.box import Link, WhiteBox
from explain.whitebox.features import Design
from explain.whitebox.linear import Linear, LinearTrainer, fit_multinomial, fit_ridge
from explain.whitebox.logistic import fit_ordinal
from explain.whitebox.tree import Growth, Tree, fit_tree

Learner = Literal["tree", "binary_trees", "regression_tree", "ordinal_logistic", "linear", "additive"]
Missing = Literal["impute", "drop", "keep"]
Encoding = Literal["level_sets", "one_hot"]
Learn = Callable[[Bools | None], list[Tree] | Linear]
S = TypeVar("S", bound=Value)


class TreeSettings(Value):
    """The defaults are rpart's."""

    max_depth: Annotated[int, Field(ge=1, le=30)] = 30
    min_split: Annotated[int, Field(ge=2, le=10**9)] = 20
    min_leaf: Annotated[int, Field(ge=1, le=10**9)] = 7
    cp: Annotated[float, Field(ge=0, le=1)] = 0.01
    prune_on: Literal["impurity", "errors"] | None = None


class LinearSettings(Value):
    penalty: Annotated[float, Field(ge=1e-6, le=1e12)] | None = None
    """By default, tuned on the training rows."""


class AdditiveSettings(LinearSettings):
    n_hinges: Annotated[int, Field(ge=0, le=20)] | None = None


SETTINGS: dict[str, type[TreeSettings | LinearSettings]] = {
    "tree": TreeSettings,
    "binary_trees": TreeSettings,
    "regression_tree": TreeSettings,
    "ordinal_logistic": LinearSettings,
    "linear": LinearSettings,
    "additive": AdditiveSettings,
}


class TooFewRows(InvalidRequest):
    """These rows leave a learner nothing to learn."""


def read_settings(kind: type[S], learner: str, params: dict[str, Any]) -> S:
    for name in params.keys() - kind.model_fields.keys():
        raise InvalidRequest(f"{learner} has no setting {name!r}. {suggestion(name, kind.model_fields)}")
    try:
        return kind.model_validate(params)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(f"The setting {fault['loc'][0]} of {learner} is wrong. {fault['msg']}.") from None


@dataclass(frozen=True)
class Trainer:
    """A recipe that has settled on its training rows' fills, knots and penalties, which its folds then share."""

    empty: WhiteBox
    learn: Learn
    rows: Bools
    classes: Ints | None = None

    def fit(self, rows: Bools | None = None) -> WhiteBox:
        """On all its rows, or on some that it `can_fit`."""
        learnt = self.learn(rows)
        return replace(self.empty, linear=learnt) if isinstance(learnt, Linear) else replace(self.empty, trees=learnt)

    def can_fit(self, rows: Bools) -> bool:
        """Whether they hold every class that it knows."""
        if self.classes is None:
            return bool((rows & self.rows).any())
        return len(np.unique(self.classes[rows & self.rows])) == len(self.empty.classes or [])


@dataclass(frozen=True)
class Recipe:
    learner: str
    missing: Missing
    encoding: Encoding
    params: dict[str, Any]

    @property
    def settings(self) -> TreeSettings | LinearSettings:
        return read_settings(SETTINGS[self.learner], self.learner, self.params)

    def regress(self, design: Design, targets: Floats, weights: Floats) -> Trainer:
        """Rows of weight 0 take no part."""
        weights, settings = usable(design, weights, self.missing), self.settings
        if isinstance(settings, TreeSettings):
            grow = self._grower(design, [targets[:, None]], weights, settings)
            return Trainer(WhiteBox(design.features, "identity"), grow, weights > 0)
        trainer = LinearTrainer(design, targets, weights, fit_ridge, settings.penalty, _n_hinges(settings, weights))
        return Trainer(WhiteBox(design.features, "identity"), trainer.fit, weights > 0)

    def classify(self, design: Design, classes: Ints, weights: Floats, is_ordinal: bool) -> Trainer:
        weights, settings = usable(design, weights, self.missing), self.settings
        seen, classes = seen_classes(classes, weights)
        link: Link
        learn: Learn
        if not isinstance(settings, TreeSettings):
            link = "logit" if is_ordinal or len(seen) == 2 else "softmax"
            solver = fit_ordinal if link == "logit" else fit_multinomial
            learn = LinearTrainer(design, classes, weights, solver, settings.penalty, _n_hinges(settings, weights)).fit
        elif self.learner == "binary_trees":
            targets = [(classes > cut)[:, None].astype(np.float64) for cut in range(len(seen) - 1)]
            link, learn = "above", self._grower(design, targets, weights, settings)
        else:
            # rpart prunes on errors. With a rare class that leaves no split at all, so it is kept for ordinal targets.
            on_errors = settings.prune_on == "errors" if settings.prune_on else is_ordinal
            link, learn = "identity", self._grower(design, [np.eye(len(seen))[classes]], weights, settings, on_errors)
        return Trainer(WhiteBox(design.features, link, classes=seen), learn, weights > 0, classes)

    def _grower(
        self, design: Design, targets: list[Floats], weights: Floats, settings: TreeSettings, on_errors: bool = False
    ) -> Learn:
        limits = settings.max_depth, settings.min_split, settings.min_leaf, settings.cp
        growth = Growth(*limits, "errors" if on_errors else "impurity", self.encoding == "one_hot")
        filled, fills = design.imputed(weights) if self.missing == "impute" else (design, None)

        def grow(rows: Bools | None) -> list[Tree]:
            trees = [
                fit_tree(filled, target, weights if rows is None else weights * rows, growth) for target in targets
            ]
            return trees if fills is None else [tree.imputing(fills) for tree in trees]

        return grow


def usable(design: Design, weights: Floats, missing: Missing) -> Floats:
    if missing == "drop":
        weights = weights * ~design.gaps.any(axis=0)
    if not weights.any():
        raise TooFewRows("No training row is complete. Set missing to 'impute', or exclude the emptiest columns.")
    return weights


def seen_classes(classes: Ints, weights: Floats) -> tuple[list[int], Ints]:
    """The classes that have weight, and each row's position among those."""
    is_seen = np.bincount(classes, weights) > 0
    if is_seen.sum() < 2:
        raise TooFewRows("The training rows hold a single class. Give more rows, or keep the incomplete ones.")
    return np.flatnonzero(is_seen).tolist(), (np.cumsum(is_seen) - 1).clip(0)[classes]


def _n_hinges(settings: LinearSettings, weights: Floats) -> int:
    if not isinstance(settings, AdditiveSettings):
        return 0
    return settings.n_hinges if settings.n_hinges is not None else 2 if np.count_nonzero(weights) < 1000 else 4
