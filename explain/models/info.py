"""What is known of a model without loading it."""

from typing import Literal

from pydantic import Field

from explain.values import Value

Task = Literal["regression", "binary", "multiclass"]
Scale = Literal["response", "probability", "score"]
LinkName = Literal[
    "identity", "logit", "softmax", "log", "probit", "cloglog", "loglog", "cauchy", "inverse", "inverse_squared", "sqrt"
]
LinkSource = Literal["model", "hint", "unknown"]

# The Poisson and gamma deviances are the Tweedie deviances of these powers.
POISSON_POWER = 1.0
GAMMA_POWER = 2.0


class ModelInfo(Value):
    task: Task
    estimator: str
    """The class of the final estimator."""
    features: list[str] | None
    """The columns that the model takes, in its order; null if it was fitted on a bare array."""
    n_features: int
    classes: list[str] | None
    """A classifier's labels, as `str` writes them, in the order of its outputs."""
    knows_classes: bool = True
    """False if `classes` are only the codes 0, 1, 2 and so on, since the file does not record their labels."""
    scale: Scale
    """What it predicts: a regressor's response, probabilities, or decision scores."""
    link: LinkName
    """The function through which its additive score becomes a prediction; `identity` if it has none."""
    link_source: LinkSource = "model"
    """Where `link` comes from. If that is `unknown`, it is `identity`, although the model may have another."""
    gives_only_labels: bool = False
    """Whether it is a classifier without probabilities or scores. Its label then counts as a probability of 1."""
    deviance_power: float | None = None
    """The power of the deviance that a regressor was fitted under: 1 for Poisson, 2 for gamma, and any other for
    Tweedie. Null for any other loss."""
    needs_offset: bool = False
    """Whether it is known to have been fitted with an offset. Most libraries keep no record of one."""
    url: str | None = None
    """Where it is called, if it is served elsewhere."""
    versions: dict[str, str]
    """The releases of the libraries that it runs on."""
    own_modules: list[str] = Field(default_factory=list)
    """The modules from `EXPLAIN_TRUSTED_MODULES` whose classes or functions its file names."""
    hash: str

    @property
    def outputs(self) -> list[str]:
        return self.classes or ["prediction"]
