"""What `WeakSpots` returns."""

from typing import Any, Literal

from pydantic import Field

from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.grids import FeatureType
from explain.stats.losses import LossName
from explain.values import Cell, Value

Diagnosis = Literal["too_high", "too_low", "overconfident", "imprecise", "hard", "large_values", "unclear"]


class SliceCondition(Value):
    """The values of one feature that a slice holds: a range, some levels, or only missing values."""

    feature: FeatureName
    type: FeatureType
    min: Cell = None
    """Inclusive, as is `max`. A time is text."""
    max: Cell = None
    levels: list[Cell] | None = None
    other_levels: list[Cell] | None = None
    """All the levels that are not in `levels`, if they are the shorter list."""
    any_value: bool = False
    """Whether the range holds every value, and so keeps out only missing ones."""
    missing: bool = False
    """Whether rows that lack a value are in the slice."""


class WeakSpot(Value):
    """A slice of the rows. Losses and means are from the measuring rows, which had no part in choosing it."""

    text: str
    """Its conditions in words."""
    features: list[FeatureName]
    conditions: list[SliceCondition]
    where: dict[str, Any] | None
    """The same conditions, as the `where` role takes them. Null if one of them joins a range to missing values."""
    n_rows: int
    """How many of all the rows it holds."""
    share: float
    """Its share of the weight of all the rows."""
    n_measuring_rows: int
    loss: float
    interval: tuple[float, float]
    """A 95% confidence interval for `loss`."""
    rest_loss: float
    """The loss outside the slice."""
    expected_loss: float | None
    """The loss that the predictions lead one to expect: by a classifier's own probabilities, or by the size of a
    regressor's predictions. Null for decision scores."""
    loss_of_all_rows: float
    """Its loss on all its rows. That tends to be too high, since the search chose it on some of them."""
    diagnosis: Diagnosis
    """Why the loss is high. The model is wrong if it is `too_high`, `too_low` or `overconfident`."""
    is_model_wrong: bool
    output: str | None
    """What the two means are of: a class, or `prediction` for a regressor. Null for decision scores."""
    mean_prediction: float | None
    mean_target: float | None
    """For a class, its share of the rows."""


class ModelWeakSpots(ModelResult):
    loss: LossName
    deviance_power: float | None
    """The Tweedie power, if the loss is a deviance."""
    overall_loss: float
    """On all the rows."""
    spots: list[WeakSpot]
    """The confirmed slices whose loss is above the rest's, worst first."""
    biased_slices: list[WeakSpot] = Field(default_factory=list)
    """Confirmed slices where predictions are too high or too low, but which add no high loss to that of `spots`."""
    n_tried: int
    """How many slices the search put forward for confirmation."""
    has_enough_rows: bool
    """Whether a slice with a tenth of the rows and twice the mean loss would probably have been found."""


class WeakSpotsResult(Result):
    method: Literal["weak_spots"] = "weak_spots"
    n_search_rows: int
    """The rows on which slices were sought. In these three counts, copies of a row count once."""
    n_confirming_rows: int
    """The rows on which they were tested."""
    n_measuring_rows: int
    """The rows on which those that passed were measured."""
    models: list[ModelWeakSpots]
