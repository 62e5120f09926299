"""The six learners, their settings, and how each is fitted."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError

from explain.errors import InvalidRequest, suggestion
from explain.values import Floats, Ints, Value
from explain.whitebox.box import WhiteBox
from explain.whitebox.features import Design
from explain.whitebox.linear import fit_linear, fit_multinomial, fit_ridge
from explain.whitebox.logistic import fit_ordinal
from explain.whitebox.tree import Growth, Tree, fit_tree

Learner = Literal["tree", "binary_trees", "regression_tree", "ordinal_logistic", "linear", "additive"]
Missing = Literal["impute", "drop", "keep"]
Encoding = Literal["level_sets", "one_hot"]
S = TypeVar("S", bound=Value)


class TreeSettings(Value):
    """The defaults are rpart's."""

    max_depth: Annotated[int, Field(ge=1, le=30)] = 30
    min_split: Annotated[int, Field(ge=2, le=10**9)] = 20
    min_leaf: Annotated[int, Field(ge=1, le=10**9)] = 7
    cp: Annotated[float, Field(ge=0, le=1)] = 0.01
    prune_on: Literal["impurity", "errors"] | None = None


class LinearSettings(Value):
    penalty: Annotated[float, Field(ge=1e-6, le=1e12)] = 1.0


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
class Recipe:
    learner: str
    missing: Missing
    encoding: Encoding
    params: dict[str, Any]

    @property
    def settings(self) -> TreeSettings | LinearSettings:
        return read_settings(SETTINGS[self.learner], self.learner, self.params)

    def regress(self, design: Design, targets: Floats, weights: Floats) -> WhiteBox:
        """Rows of weight 0 take no part."""
        weights, settings = usable(design, weights, self.missing), self.settings
        if isinstance(settings, TreeSettings):
            return WhiteBox(design.features, "identity", self._trees(design, [targets[:, None]], weights, settings))
        linear = fit_linear(design, targets, weights, fit_ridge, settings.penalty, _n_hinges(settings, weights))
        return WhiteBox(design.features, "identity", linear=linear)

    def classify(self, design: Design, classes: Ints, weights: Floats, is_ordinal: bool) -> WhiteBox:
        weights, settings = usable(design, weights, self.missing), self.settings
        seen, classes = seen_classes(classes, weights)
        if not isinstance(settings, TreeSettings):
            is_one_score = is_ordinal or len(seen) == 2
            solve = fit_ordinal if is_one_score else fit_multinomial
            linear = fit_linear(design, classes, weights, solve, settings.penalty, _n_hinges(settings, weights))
            return WhiteBox(design.features, "logit" if is_one_score else "softmax", linear=linear, classes=seen)
        if self.learner == "binary_trees":
            targets = [(classes > cut)[:, None].astype(np.float64) for cut in range(len(seen) - 1)]
            return WhiteBox(design.features, "above", self._trees(design, targets, weights, settings), classes=seen)
        # rpart prunes on errors. With a rare class that leaves no split at all, so it is kept for ordinal targets.
        on_errors = settings.prune_on == "errors" if settings.prune_on else is_ordinal
        trees = self._trees(design, [np.eye(len(seen))[classes]], weights, settings, on_errors)
        return WhiteBox(design.features, "identity", trees, classes=seen)

    def _trees(
        self, design: Design, targets: list[Floats], weights: Floats, settings: TreeSettings, on_errors: bool = False
    ) -> list[Tree]:
        limits = settings.max_depth, settings.min_split, settings.min_leaf, settings.cp
        growth = Growth(*limits, "errors" if on_errors else "impurity", self.encoding == "one_hot")
        if self.missing != "impute":
            return [fit_tree(design, target, weights, growth) for target in targets]
        filled, fills = design.imputed(weights)
        return [fit_tree(filled, target, weights, growth).imputing(fills) for target in targets]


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
