"""A fitted white box: trees or a sum of effects, and the way from their outputs to predictions."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from explain.errors import Mismatch, listed
from explain.values import Floats
from explain.whitebox.features import Feature
from explain.whitebox.linear import Linear
from explain.whitebox.logistic import sigmoid
from explain.whitebox.tree import Tree

# `above` takes the chance of exceeding each class but the last, and `logit` the log-odds of that.
Link = Literal["identity", "above", "logit", "softmax"]


@dataclass(frozen=True, eq=False)
class WhiteBox:
    features: list[Feature]
    link: Link
    trees: list[Tree] = field(default_factory=list)
    linear: Linear | None = None
    classes: list[int] | None = None
    """The positions of the classes that it was fitted on. It gives a probability for each."""

    @property
    def size(self) -> int:
        """Its leaves, or its coefficients and intercepts."""
        if self.linear is not None:
            return self.linear.coefficients.size + self.linear.intercepts.size
        return sum(tree.n_leaves for tree in self.trees)

    def encode(self, frame: pd.DataFrame) -> Floats:
        if absent := [feature.name for feature in self.features if feature.name not in frame.columns]:
            raise Mismatch(f"The model needs the columns {listed(absent)}. Add them, even if they are empty.")
        return np.array([feature.encode(frame[feature.name]) for feature in self.features])

    def predict(self, values: Floats) -> Floats:
        """`[row, output]`, from `[feature, row]`."""
        if self.linear is not None:
            outputs = self.linear.margins(values)
        else:
            outputs = np.hstack([tree.predict(values) for tree in self.trees])
        if self.link == "identity":
            return outputs
        if self.link == "softmax":
            odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            shares: Floats = odds / odds.sum(axis=1, keepdims=True)
            return shares
        # Separate trees may contradict each other. Sorting leaves no negative probability, and the same expected rank.
        above = np.sort(sigmoid(outputs) if self.link == "logit" else outputs.clip(0, 1), axis=1)
        return np.diff(above, axis=1, prepend=0.0, append=1.0)[:, ::-1]

    def importances(self, values: Floats, weights: Floats) -> Floats:
        """The error that each feature's splits remove, or the standard deviation of its effect on these rows."""
        if self.linear is not None:
            rows = np.flatnonzero(weights)
            return self.linear.spreads(values[:, rows], weights[rows])
        gains: Floats = np.sum([tree.gains(len(self.features)) for tree in self.trees], axis=0)
        return gains
