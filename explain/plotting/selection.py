"""Which of a result's models, features and outputs a chart shows, and what to call them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from explain.errors import InvalidRequest, suggestion
from explain.stats.labels import position_of
from explain.values import Note

# Past this many, lines in one panel cannot be told apart.
MAX_SERIES = 8

METRICS = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "r2": "R²",
    "brier": "Brier score",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "error_rate": "error rate",
    "auc": "AUC",
    "one_minus_auc": "1 − AUC",
    "auc_labels": "AUC of labels",
    "accuracy_within_1": "accuracy within one class",
    "kappa": "kappa",
    "rps": "ranked probability score",
    "poisson_deviance": "Poisson deviance",
    "gamma_deviance": "gamma deviance",
    "tweedie_deviance": "Tweedie deviance",
    "mean_prediction": "mean prediction",
    "mean_target": "mean target",
}
_OF_CLASSES = {"probability": "probability", "score": "decision score", "log_odds": "log-odds"}


class Named(Protocol):
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=Named)


@dataclass(frozen=True)
class ChartOptions:
    """The features, models and outputs that a result has, and so that a `ChartSelection` may name."""

    features: Sequence[str] = ()
    models: Sequence[str] = ()
    outputs: Sequence[str] = ()

    @classmethod
    def of_records(cls, records: Sequence[dict[str, Any]]) -> "ChartOptions":
        def named(*columns: str) -> list[str]:
            return list(dict.fromkeys(row[column] for row in records for column in columns if column in row))

        return cls(named("feature", "feature_1", "feature_2"), named("model"), named("output"))

    def __or__(self, other: "ChartOptions") -> "ChartOptions":
        return ChartOptions(
            features=list(dict.fromkeys([*self.features, *other.features])),
            models=list(dict.fromkeys([*self.models, *other.models])),
            outputs=list(dict.fromkeys([*self.outputs, *other.outputs])),
        )


@dataclass(frozen=True)
class ChartSelection:
    """What the caller asked for. Whatever is None is left to the chart."""

    features: Sequence[str] | None = None
    models: Sequence[str] | None = None
    output: str | None = None

    @classmethod
    def of(
        cls, features: str | Sequence[str] | None, models: str | Sequence[str] | None, output: object
    ) -> "ChartSelection":
        """One name may stand for a list of one, and a class for its label."""
        return cls(_as_names(features), _as_names(models), None if output is None else str(output))

    def check(self, options: ChartOptions) -> None:
        """Refuse a name that the result does not have."""
        for field, names, known in [
            ("features", self.features, options.features),
            ("models", self.models, options.models),
            ("output", None if self.output is None else [self.output], options.outputs),
        ]:
            for name in names or ():
                if name not in known:
                    way_out = suggestion(name, known) if known else f"Leave out {field}."
                    raise InvalidRequest(f"This chart has no {field.removesuffix('s')} {name!r}. {way_out}", field)

    def among(self, models: Sequence[N]) -> list[tuple[int, N]]:
        """The chosen models with their places in the result, which give them the same colours in every chart."""
        return [(place, model) for place, model in enumerate(models) if not self.models or model.name in self.models]

    def top(self, ranked: Iterable[str], most: int) -> list[str]:
        """The chosen features, or else the first few."""
        known = list(ranked)
        if not self.features:
            return known[:most]
        return [name for name in dict.fromkeys(self.features) if name in known]

    def includes(self, *features: str) -> bool:
        """Whether any of these features is selected."""
        return not self.features or any(name in self.features for name in features)

    def outputs(self, names: Iterable[str], positive_class: str | None) -> list[str]:
        """The outputs to draw: the chosen one, or else the `main_outputs`."""
        if self.output is None:
            return main_outputs(names, positive_class)
        return [self.output] if self.output in names else []


def main_outputs(names: Iterable[str], positive_class: str | None) -> list[str]:
    """The outputs that findings speak of: the positive class; or an expected rank, the second of two, or all."""
    known = list(names)
    position = position_of(positive_class, known)
    if position is not None:
        return [known[position]]
    return known[-1:] if len(known) <= 2 or known[-1] == "expected_rank" else known


def _as_names(given: str | Sequence[str] | None) -> list[str] | None:
    if given is None:
        return None
    return [given] if isinstance(given, str) else [str(name) for name in given]


def quantity(output: str | None, scale: str, target: str | None, n_outputs: int = 1) -> str:
    """What a number measures, in words that can follow `the`. An output of None stands for several classes."""
    if scale == "log_odds" and n_outputs > 2:
        # They are against the classes' geometric mean, so the logistic function does not give the probability.
        return f"relative {quantity(output, scale, target)}"
    if scale == "linear_predictor":
        return "linear predictor" if output in (None, "prediction") else f"linear predictor of class {output}"
    response = f"predicted {target}" if target else "prediction"
    if scale not in _OF_CLASSES:
        return f"log of {response}" if scale == "log" else response
    if output == "prediction" and scale == "log_odds":  # a regressor that predicts a share
        return f"log-odds of {response}"
    if output is None:
        return _OF_CLASSES[scale]
    if output == "expected_rank":
        return f"expected rank of {target}" if target else "expected rank"
    if target is None or scale == "score":
        return f"{_OF_CLASSES[scale]} of class {output}"
    return f"{_OF_CLASSES[scale]} that {target} is {output}"


def at_zero_offset(offset: str | None) -> str:
    """Words to follow predictions from which the offset was left out. They start with a space, or are empty."""
    return "" if offset is None else " at an offset of 0"


def of_many(n_shown: int, n_all: int, things: str) -> str:
    """A sentence for the end of a caption, if not all things are shown."""
    return f" Shown: {n_shown:,} of {n_all:,} {things}." if n_shown < n_all else ""


def if_screened(notes: Iterable[Note]) -> str:
    """A sentence for a caption, if the result left out features. A chart is often seen without the result's notes."""
    is_screened = any(note.code == "features-left-out" for note in notes)
    return " Only the features that move the predictions most were measured." if is_screened else ""
