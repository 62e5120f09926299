"""What sentences, charts and tables call the groups and the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

from explain.methods.fairness.comparisons import is_rate
from explain.methods.fairness.groupings import RARER
from explain.methods.fairness.result import FairnessGroup, FairnessResult, ModelFairness
from explain.plotting.selection import quantity
from explain.wording import MISSING, chance, joined, number

TITLES = {
    "selection_rate": "Selection rate",
    "true_positive_rate": "True positive rate",
    "false_positive_rate": "False positive rate",
    "precision": "Precision",
    "mean_prediction": "Mean prediction",
    "mean_target": "Actual mean",
    "mean_error": "Mean error",
    "mae": "Mean absolute error",
}


def group_name(group: FairnessGroup, equals: str = " = ", separator: str = ", ") -> str:
    """Such as `sex = Female, age = 18 to 30`."""
    if group.label == RARER:
        return f"the combination of {joined(group.levels)}{equals}rare"
    levels = {column: "missing" if level == MISSING else level for column, level in group.levels.items()}
    return separator.join(f"{column}{equals}{level}" for column, level in levels.items())


def marked(group: FairnessGroup) -> str:
    """Its label in a chart or a table."""
    marks = [mark for mark, holds in (("largest", group.is_largest), ("small", group.is_small)) if holds]
    return f"{group.label} ({', '.join(marks)})" if marks else group.label


@dataclass(frozen=True)
class Names:
    result: FairnessResult
    model: ModelFairness

    @property
    def is_classifier(self) -> bool:
        return "selection_rate" in self.model.groups[0].metrics

    @property
    def target(self) -> str:
        return (self.result.provenance.target or "the target") + self.unit

    @property
    def unit(self) -> str:
        """Words to follow a quantity."""
        return " per unit of exposure" if self.model.is_per_exposure else ""

    @property
    def outcome(self) -> str:
        """The positive class, such as `status “bad”`."""
        target = self.result.provenance.target
        return f"{target} “{self.model.output}”" if target else f"class {self.model.output}"

    @property
    def prediction(self) -> str:
        """What `mean_prediction` is the mean of."""
        return quantity(self.model.output, self.model.prediction_scale, self.result.provenance.target) + self.unit

    @property
    def explained(self) -> str:
        """What a gap is measured in."""
        model = self.model
        return quantity(model.output, model.scale, self.result.provenance.target, model.n_outputs) + self.unit

    def meaning(self, metric: str) -> str:
        """A few plain words, for an axis."""
        return {
            "selection_rate": f"Share predicted as {self.outcome}",
            "true_positive_rate": "Share of the real cases that are found",
            "false_positive_rate": "Share of the rest that are selected",
            "mean_prediction": f"Mean {self.prediction}",
            "mean_error": f"Predicted minus actual {self.target}",
            "mae": f"Size of the error in {self.target}",
        }[metric]

    def values(self, metric: str, values: Sequence[float | None]) -> list[str]:
        if is_rate(metric, self.model):
            return ["–" if value is None else chance(value) for value in values]
        # Means may differ only in a late digit, as years do.
        known = {value for value in values if value is not None}
        figures = next(
            (count for count in range(3, 8) if len({number(each, count) for each in known}) == len(known)), 3
        )
        return [number(value, figures) for value in values]
