"""The sentences of a `CalibrationResult`: where each model is too high or too low."""

from dataclasses import dataclass, replace

from explain.methods.calibration.amounts import amount, prediction_range
from explain.methods.calibration.ranking import worst_first
from explain.methods.calibration.result import (
    CalibrationResult,
    CalibrationSummary,
    Miscalibration,
    ModelCalibration,
)
from explain.plotting.headlines import Concern, Headline
from explain.plotting.selection import main_outputs, quantity
from explain.wording import MISSING, OTHER, capitalized, counted, joined, number, percent

MAX_CLASSES_NAMED = 3
MAX_RANGES_NAMED = 2
MAX_FEATURES_NAMED = 3
MAX_HEADLINES = 2
# Classes that hold more than this share of the rows are spoken of before rarer ones.
MOST_ROWS = 0.5
# A calibration slope is worth a sentence if it is further than this from 1.
SLOPE_TOLERANCE = 0.1


def findings(result: CalibrationResult) -> list[str]:
    return [sentence for model in result.models for sentence in Subject(result, model).findings()]


def headlines(result: CalibrationResult) -> list[Headline]:
    """The worst news of each model comes before any model's second worst."""
    if len(result.models) == 1:
        subject = Subject(result, result.models[0], alias="the model")
        return [replace(one, text=capitalized(one.text)) for one in subject.headlines()[:MAX_HEADLINES]]
    by_model = [Subject(result, model).headlines() for model in result.models]
    ranked = [(place, headline) for of_model in by_model for place, headline in enumerate(of_model)]
    ranked.sort(key=lambda entry: (entry[1].concern < Concern.NOTABLE, entry[0], -entry[1].concern))
    return [headline for _, headline in ranked[:MAX_HEADLINES]]


@dataclass(frozen=True)
class Miss:
    headline: Headline
    size: float
    """The weight of its rows times their difference. For a class, that is how many cases are miscounted."""


@dataclass(frozen=True)
class Subject:
    """One model, as the sentences speak of it."""

    result: CalibrationResult
    model: ModelCalibration
    alias: str | None = None

    @property
    def name(self) -> str:
        return self.alias or self.model.name

    @property
    def outputs(self) -> list[str]:
        names = [summary.output for summary in self.model.summaries]
        return main_outputs(names, self.result.provenance.positive_class)

    @property
    def summaries(self) -> list[CalibrationSummary]:
        """Of the outputs that are spoken of, the furthest off first."""
        outputs = self.outputs
        spoken_of = [summary for summary in self.model.summaries if summary.output in outputs]
        return sorted(spoken_of, key=lambda summary: -abs(summary.observed - summary.predicted))

    def findings(self) -> list[str]:
        overall = self._overall()
        by_prediction = self._by_prediction()
        by_feature = self._by_feature()
        if not (overall or by_prediction or by_feature):
            return [self._nothing_found().text]
        misses = overall[:MAX_CLASSES_NAMED] + by_prediction[:MAX_RANGES_NAMED]
        for _, of_feature in by_feature[:MAX_FEATURES_NAMED]:
            misses += of_feature[:MAX_RANGES_NAMED]
        sentences = [miss.headline.text for miss in misses]
        if not overall and len(self.summaries) == 1:
            sentences.insert(0, f"{capitalized(self._on_average(self.summaries[0]))}.")
        sentences += self._slopes()[:1]
        if len(overall) > MAX_CLASSES_NAMED:
            sentences.append(f"In all, {self.name} is off on average for {len(overall)} classes.")
        others = [feature for feature, _ in by_feature[MAX_FEATURES_NAMED:]]
        if others:
            sentences.append(f"{self.name} is also off for some values of {joined(others)}.")
        return sentences

    def headlines(self) -> list[Headline]:
        along_features = [of_feature[0] for _, of_feature in self._by_feature()]
        misses = self._overall()[:1] + along_features[:1] + self._by_prediction()[:1]
        misses.sort(key=lambda miss: -miss.headline.concern)
        return self._backwards() + [miss.headline for miss in self._ranked(misses)] or [self._nothing_found()]

    def _ranked(self, misses: list[Miss]) -> list[Miss]:
        """Among several classes, the largest first, since the clearest is often of a class that few rows have."""
        return sorted(misses, key=lambda miss: -miss.size) if len(self.outputs) > 1 else misses

    def _overall(self) -> list[Miss]:
        found = [summary.miscalibration for summary in self.summaries if summary.miscalibration]
        return [self._miss(one, "on average", self._topic_of_mean) for one in found]

    @property
    def _topic_of_mean(self) -> str:
        return f"mean of {self.model.name}"

    def _by_prediction(self) -> list[Miss]:
        misses = []
        for found in self._spoken_of(self.model.miscalibrations):
            predictions = prediction_range(self.model, found)
            misses.append(self._miss(found, f"where it predicts {predictions} ({counted(found.n_rows, 'row')})"))
        return self._ranked(misses)

    def _backwards(self) -> list[Headline]:
        """Only for a single output: of many classes, one may have a negative slope by chance."""
        summary, *others = self.summaries
        if others or not _is_backwards(summary) or not self._spoken_of(self.model.miscalibrations):
            return []
        text = f"{self.name} has {self._what(summary.output)} backwards: higher predictions go with lower outcomes."
        return [Headline(Concern.SERIOUS, text, topic=f"direction of {self.model.name}")]

    def _slopes(self) -> list[str]:
        """Where ranges of the prediction are off, whether that is because predictions vary too much or too little."""
        off = {found.output for found in self.model.miscalibrations}
        sentences = []
        for summary in self.summaries:
            if summary.output not in off or summary.slope is None or summary.slope_interval is None:
                continue
            lower, upper = summary.slope_interval
            if lower <= 1 <= upper or abs(summary.slope - 1) <= SLOPE_TOLERANCE:
                continue
            if _is_backwards(summary):
                fault = "backwards, so that higher predictions go with lower outcomes"
            elif lower <= 0:
                fault = "not shown to rise with the outcomes"
            else:
                fault = "too extreme" if summary.slope < 1 else "too close to their average"
            sentences.append(
                f"The predictions of {self.name} are {fault}: for {self._what(summary.output)}, its calibration "
                f"slope is {number(summary.slope)}, where 1 is ideal."
            )
        return sentences

    def _by_feature(self) -> list[tuple[str, list[Miss]]]:
        """The features along which the model is off, the worst first."""
        by_feature = []
        for effect in worst_first(self.model.effects, self.outputs):
            spoken_of = self._spoken_of(effect.miscalibrations)
            spoken_of.sort(key=lambda found: -effect.z_scores[found.output])
            misses = [self._miss(found, _where(effect.feature, found)) for found in spoken_of]
            if misses:
                by_feature.append((effect.feature, self._ranked(misses)))
        if len(self.outputs) > 1:
            by_feature.sort(key=lambda entry: -entry[1][0].size)
        return by_feature

    def _spoken_of(self, miscalibrations: list[Miscalibration]) -> list[Miscalibration]:
        outputs = self.outputs
        return [found for found in miscalibrations if found.output in outputs]

    def _miss(self, found: Miscalibration, where: str, topic: str | None = None) -> Miss:
        difference = found.observed - found.predicted
        predicted = amount(self.model, found.predicted, difference)
        observed = amount(self.model, found.observed, difference)
        verb = "overestimates" if found.direction == "too_high" else "underestimates"
        text = (
            f"{self.name} {verb} {self._what(found.output)} {where}: {predicted} predicted, against {observed} actual."
        )
        concern = Concern.SERIOUS if found.is_severe else Concern.NOTABLE
        return Miss(Headline(concern, text, topic=topic), found.weight * abs(difference))

    def _what(self, output: str) -> str:
        target = self.result.provenance.target
        if self.model.scale == "probability":
            return f"the {quantity(output, 'probability', target)}"
        return f"{target} per unit of exposure" if self.model.is_per_exposure else str(target)

    def _on_average(self, summary: CalibrationSummary) -> str:
        predicted = amount(self.model, summary.predicted, summary.tolerance)
        observed = amount(self.model, summary.observed, summary.tolerance)
        return f"on average, {self.name} puts {self._what(summary.output)} at {predicted}, against {observed} actual"

    def _nothing_found(self) -> Headline:
        """It reassures only if the rows could have shown a material difference on average."""
        name = self.name
        summaries = self.summaries
        unsure = [summary for summary in summaries if not _is_surely_close(summary)]
        if unsure:
            return Headline(Concern.NEUTRAL, f"{self._too_few_rows(unsure)}.", topic=self._topic_of_mean)
        nowhere = "no group of rows that was checked shows a clear, large bias"
        if len(summaries) > 1:
            text = f"On average, {name} predicts each class about as often as it occurs, and {nowhere}."
        else:
            text = f"{capitalized(self._on_average(summaries[0]))}, and {nowhere}."
        return Headline(Concern.REASSURING, text, topic=self._topic_of_mean)

    def _too_few_rows(self, unsure: list[CalibrationSummary]) -> str:
        """Of several classes, it leads with those that concern the most rows."""
        share_sure = sum(summary.observed for summary in self.summaries if _is_surely_close(summary))
        if share_sure > MOST_ROWS:
            classes = joined((summary.output for summary in unsure), conjunction="or")
            return (
                f"On average, {self.name} is about right for the classes that hold {percent(share_sure)} of the cases, "
                f"but the rows are too few to tell where {self.result.provenance.target} is {classes}"
            )
        summary = max(unsure, key=_largest_possible_miss)
        if summary.interval is None:
            return f"The rows are too few, or vary too little, to tell whether {self.name} is right on average"
        lower, upper = (amount(self.model, end, summary.tolerance) for end in summary.interval)
        predicted = amount(self.model, summary.predicted, summary.tolerance)
        return (
            f"{self.name} {_doubt(summary.predicted, summary.interval)}: it puts "
            f"{self._what(summary.output)} at {predicted} on average, and the truth may be {lower} to {upper}"
        )


def _doubt(predicted: float, interval: tuple[float, float]) -> str:
    """Words to follow the name of a model that is neither shown to be off nor shown to be close."""
    lower, upper = interval
    if lower <= predicted <= upper:
        return "shows no clear, large bias, but the rows are too few to rule one out"
    return f"may be too {'low' if predicted < lower else 'high'}, but the rows are too few to tell by how much"


def _is_backwards(summary: CalibrationSummary) -> bool:
    return summary.slope_interval is not None and summary.slope_interval[1] < 0


def _is_surely_close(summary: CalibrationSummary) -> bool:
    """Whether the whole interval lies within a material difference of the prediction."""
    return _largest_possible_miss(summary) <= summary.tolerance


def _largest_possible_miss(summary: CalibrationSummary) -> float:
    return max((abs(end - summary.predicted) for end in summary.interval or ()), default=float("inf"))


def _where(feature: str, found: Miscalibration) -> str:
    values = {MISSING: "is missing", OTHER: "has one of its rarer values"}.get(found.label, f"is {found.label}")
    return f"where {feature} {values} ({counted(found.n_rows, 'row')})"
