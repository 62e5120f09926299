"""The six learners, their settings, and how each is fitted.

A `Recipe` is a learner with its options. Given rows, it makes a `Trainer`, whose `fit` returns a `WhiteBox`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError

from explain.errors import InvalidRequest, suggestion
from explain.values import Bools, Cell, Floats, Ints, Value
from explain.whitebox.box import WhiteBox, WhiteBoxLink
from explain.whitebox.features import Design
from explain.whitebox.linear import Linear, LinearTrainer
from explain.whitebox.ordinal import fit_ordinal
from explain.whitebox.solvers import Solver, fit_multinomial, fit_ridge
from explain.whitebox.tree import Growth, Tree, fit_tree

Learner = Literal["tree", "binary_trees", "regression_tree", "ordinal_logistic", "linear", "additive"]
Missing = Literal["impute", "drop", "keep"]
Encoding = Literal["level_sets", "one_hot"]
# Fits the chosen training rows, or all of them if given None.
FitRows = Callable[[Bools | None], list[Tree] | Linear]
SettingsType = TypeVar("SettingsType", bound=Value)

# By default, an additive model has more hinges for each feature once it has this many training rows.
ROWS_FOR_MORE_HINGES = 1000
FEW_HINGES = 2
MORE_HINGES = 4


class TreeSettings(Value):
    """A tree's `params`. They mean what they do in `Growth`, and the defaults are those of R's rpart."""

    max_depth: Annotated[int, Field(ge=1, le=30)] = 30
    min_split: Annotated[int, Field(ge=2, le=10**9)] = 20
    min_leaf: Annotated[int, Field(ge=1, le=10**9)] = 7
    cp: Annotated[float, Field(ge=0, le=1)] = 0.01
    prune_on: Literal["impurity", "errors"] | None = None
    """By default, errors for an ordinal target's classification tree, and otherwise impurity."""


class LinearSettings(Value):
    """A linear model's `params`."""

    penalty: Annotated[float, Field(ge=1e-6, le=1e12)] | None = None
    """The ridge penalty. By default it is tuned on the training rows."""


class AdditiveSettings(LinearSettings):
    """An additive model's `params`."""

    n_hinges: Annotated[int, Field(ge=0, le=20)] | None = None
    """How often the slope of each numeric feature may change. By default it depends on the number of rows."""


SETTINGS: dict[str, type[TreeSettings | LinearSettings]] = {
    "tree": TreeSettings,
    "binary_trees": TreeSettings,
    "regression_tree": TreeSettings,
    "ordinal_logistic": LinearSettings,
    "linear": LinearSettings,
    "additive": AdditiveSettings,
}


class TooFewRows(InvalidRequest):
    """No training row is usable, or all have the same class."""


def read_settings(kind: type[SettingsType], learner: str, params: Mapping[str, Cell]) -> SettingsType:
    """Validate a learner's `params`, and refuse an unknown or wrong one by name."""
    for name in params:
        if name not in kind.model_fields:
            raise InvalidRequest(f"{learner} has no setting {name!r}. {suggestion(name, kind.model_fields)}")
    try:
        return kind.model_validate(params)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(f"The setting {fault['loc'][0]} of {learner} is wrong. {fault['msg']}.") from None


@dataclass(frozen=True)
class Trainer:
    """A recipe that is ready to fit its training rows, or a fold of them.

    The imputed values, knots and penalties were chosen from all the training rows, and every fold shares them.
    """

    unfitted: WhiteBox
    fit_rows: FitRows
    is_training_row: Bools
    classes: Ints | None = None
    """For a classifier, each row's class."""

    def fit(self, rows: Bools | None = None) -> WhiteBox:
        """Fit all the training rows, or those among `rows`. Ask `can_fit` first about the latter."""
        fitted = self.fit_rows(rows)
        if isinstance(fitted, Linear):
            return replace(self.unfitted, linear=fitted)
        return replace(self.unfitted, trees=fitted)

    def can_fit(self, rows: Bools) -> bool:
        """Whether `rows` includes some training row, and for a classifier one of every class."""
        chosen = rows & self.is_training_row
        if self.classes is None:
            return bool(chosen.any())
        return len(np.unique(self.classes[chosen])) == len(self.unfitted.classes or [])


@dataclass(frozen=True)
class Recipe:
    """A learner, how it treats missing values and levels, and its settings."""

    learner: str
    missing: Missing
    encoding: Encoding
    params: Mapping[str, Cell]

    @property
    def settings(self) -> TreeSettings | LinearSettings:
        return read_settings(SETTINGS[self.learner], self.learner, self.params)

    def regress(self, design: Design, targets: Floats, weights: Floats) -> Trainer:
        """Prepare to fit a numeric target. Rows of weight 0 are left out."""
        weights = training_weights(design, weights, self.missing)
        settings = self.settings
        if isinstance(settings, TreeSettings):
            fit_rows = self._tree_fitter(design, [targets[:, None]], weights, settings, "impurity")
        else:
            fit_rows = _linear_fitter(design, targets, weights, settings, fit_ridge)
        return Trainer(WhiteBox(design.features, "identity"), fit_rows, weights > 0)

    def classify(self, design: Design, classes: Ints, weights: Floats, is_ordinal: bool) -> Trainer:
        """Prepare to fit classes, which are numbered from 0. Rows of weight 0 are left out."""
        weights = training_weights(design, weights, self.missing)
        settings = self.settings
        seen, classes = seen_classes(classes, weights)
        link: WhiteBoxLink
        if isinstance(settings, LinearSettings):
            link = "logit" if is_ordinal or len(seen) == 2 else "softmax"
            solver = fit_ordinal if link == "logit" else fit_multinomial
            fit_rows = _linear_fitter(design, classes, weights, settings, solver)
        elif self.learner == "binary_trees":
            link = "above"
            is_above = [(classes > boundary)[:, None].astype(np.float64) for boundary in range(len(seen) - 1)]
            fit_rows = self._tree_fitter(design, is_above, weights, settings, "impurity")
        else:
            link = "identity"
            # rpart prunes on errors. With a rare class that leaves no split, so only ordinal targets default to it.
            prune_on = settings.prune_on or ("errors" if is_ordinal else "impurity")
            indicators = np.eye(len(seen))[classes]
            fit_rows = self._tree_fitter(design, [indicators], weights, settings, prune_on)
        return Trainer(WhiteBox(design.features, link, classes=seen), fit_rows, weights > 0, classes)

    def _tree_fitter(
        self,
        design: Design,
        targets_by_tree: list[Floats],
        weights: Floats,
        settings: TreeSettings,
        prune_on: Literal["impurity", "errors"],
    ) -> FitRows:
        one_hot = self.encoding == "one_hot"
        growth = Growth(settings.max_depth, settings.min_split, settings.min_leaf, settings.cp, prune_on, one_hot)
        fills = None
        if self.missing == "impute":
            design, fills = design.imputed(weights)

        def fit_rows(rows: Bools | None) -> list[Tree]:
            row_weights = weights if rows is None else np.where(rows, weights, 0.0)
            trees = [fit_tree(design, targets, row_weights, growth) for targets in targets_by_tree]
            if fills is None:
                return trees
            return [tree.imputing(fills) for tree in trees]

        return fit_rows


def training_weights(design: Design, weights: Floats, missing: Missing) -> Floats:
    """The rows' weights, with 0 for each incomplete row if those are to be dropped."""
    if missing == "drop":
        weights = np.where(design.is_missing.any(axis=0), 0.0, weights)
    if not weights.any():
        raise TooFewRows("No training row is complete. Set missing to 'impute', or exclude the emptiest columns.")
    return weights


def seen_classes(classes: Ints, weights: Floats) -> tuple[list[int], Ints]:
    """Return the classes that have weight, and each row's position among those. A row of another class gets any."""
    is_seen = np.bincount(classes, weights) > 0
    if is_seen.sum() < 2:
        raise TooFewRows("The training rows hold a single class. Give more rows, or keep the incomplete ones.")
    position_of_class = (np.cumsum(is_seen) - 1).clip(0)
    return np.flatnonzero(is_seen).tolist(), position_of_class[classes]


def _linear_fitter(
    design: Design, targets: Floats | Ints, weights: Floats, settings: LinearSettings, solver: Solver
) -> FitRows:
    return LinearTrainer(design, targets, weights, solver, settings.penalty, n_hinges_of(settings, weights)).fit


def n_hinges_of(settings: LinearSettings, weights: Floats) -> int:
    """How many hinges each numeric feature may have, on the rows that have weight."""
    if not isinstance(settings, AdditiveSettings):
        return 0
    if settings.n_hinges is not None:
        return settings.n_hinges
    return FEW_HINGES if np.count_nonzero(weights) < ROWS_FOR_MORE_HINGES else MORE_HINGES
