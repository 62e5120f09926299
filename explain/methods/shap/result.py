"""What `Shap` returns."""

from typing import Literal

from pydantic import Field

from explain.core.by_case import ByCase
from explain.core.result import Result
from explain.core.scales import ScaledModelResult
from explain.models.info import LinkName
from explain.values import Cell, Value


class MeanAbsolute(Value):
    feature: str
    mean_absolute: dict[str, float]
    """For each output, the mean over the cases of the feature's absolute SHAP value."""
    standard_error: dict[str, float] | None = None
    """Of `mean_absolute`, from all that was sampled: the cases, the background and any permutations."""


class ModelShap(ScaledModelResult):
    link: LinkName | None = None
    """The model's link, if the values come before it."""
    exact: bool
    """Whether the values rest on no sampling, of the background or of permutations. If not, see `standard_errors`."""
    n_background: int | None = None
    """How many distinct rows its background has."""
    rows: ByCase[int]
    """The cases' positions in the dataset, counted from 0; empty if the cases are `records`."""
    ids: ByCase[Cell] | None = None
    """Each case's id. Null without an `id_column`."""
    features: list[str]
    """Those that are in no group, and then the groups."""
    groups: dict[str, list[str]] = Field({})
    """Each group's members."""
    feature_values: ByCase[list[Cell]]
    """The cases' own values, by case and feature. A group's is a text with its members' values."""
    base_value: dict[str, float]
    """For each output, the mean prediction over the background, at an offset of 0."""
    values: dict[str, ByCase[list[float]]]
    """The SHAP values for each output, by case and feature. With `base_value`, `rest`, and any `offsets` and
    `index_values`, a case's values add up to its prediction."""
    standard_errors: dict[str, ByCase[list[float]]]
    """The standard errors of `values`, from sampling the background and any permutations; 0 if `exact`."""
    rest: dict[str, ByCase[float]]
    """For each output and case, the sum of the values that the option `features` left out."""
    offsets: dict[str, ByCase[float]] | None = None
    """For each output and case, what its offset adds to the base value. Null without an offset."""
    index_values: dict[str, ByCase[float]] | None = None
    """The same for the case's label in the frame's index. Null unless the model reads that index."""
    predictions: dict[str, ByCase[float]]
    """Each case's own prediction, on `scale`."""
    responses: dict[str, ByCase[float]]
    """Each case's own prediction as the model gives it: a probability, say, where `scale` is `log_odds`."""
    importances: list[MeanAbsolute]
    """The largest first."""


class ShapResult(Result):
    method: Literal["shap"] = "shap"
    n_background: int
    """How many distinct rows the background has. If the models' backgrounds differ, the fewest."""
    models: list[ModelShap]
