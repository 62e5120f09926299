"""What `PermutationImportance` returns."""

from typing import Literal

from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.losses import LossName
from explain.values import Value

Repeats = int | Literal["exact"]


class Importance(Value):
    feature: FeatureName
    """A column, or the name of a group."""
    permuted_loss: float
    """The loss when its values are shuffled among the rows."""
    difference: float
    """`permuted_loss` minus `baseline_loss`."""
    ratio: float | None
    """`permuted_loss` divided by `baseline_loss`; null if that is 0."""
    interval: tuple[float, float]
    """A 95% interval for this model's `difference` in the population that the rows come from."""
    repeats: list[float]
    """The loss after each shuffle; empty if the result is exact."""


class ModelImportances(ModelResult):
    loss: LossName
    deviance_power: float | None = None
    """The Tweedie power of `loss`, if that is a deviance."""
    baseline_loss: float
    """The loss on the rows as they are."""
    n_repeats: Repeats
    """How many shuffles were made, or `exact` for all pairs of rows."""
    importances: list[Importance]
    """The largest `difference` first."""


class PermutationImportanceResult(Result):
    method: Literal["permutation_importance"] = "permutation_importance"
    models: list[ModelImportances]
