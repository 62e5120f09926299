"""What `Interactions` returns."""

from typing import Literal

from explain.core.result import Result
from explain.core.scales import ScaledModelResult
from explain.feature_names import FeatureName
from explain.values import Value


class Interaction(Value):
    h2: dict[str, float]
    """For each output, the share of the variance that comes from the interaction."""
    strength: dict[str, float]
    """For each output, the interaction's root mean square, in the units of `scale`."""


class Overall(Interaction):
    feature: FeatureName


class Pair(Interaction):
    features: tuple[FeatureName, FeatureName]


class ModelInteractions(ScaledModelResult):
    overall: list[Overall]
    """Each feature with all the others, strongest first. `h2` is a share of the predictions' variance."""
    pairs: list[Pair]
    """Strongest first. `h2` is a share of the variance of the pair's joint effect, however small that is."""
    link_is_unknown: bool = False
    """Whether they were measured on the predictions only because the model's link is not known. Give `link` with the
    model if it has one: effects that add up before a link seem to interact after it."""


class InteractionsResult(Result):
    method: Literal["interactions"] = "interactions"
    models: list[ModelInteractions]
