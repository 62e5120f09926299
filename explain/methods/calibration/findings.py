"""The sentences of a `CalibrationResult`: where each model is too high or too low."""

from dataclasses import dataclass, replace
from math import isclose

from explain.methods.calibration.ranking import worst_first
from explain.methods.calibration.result import (
    CalibrationBin,
    CalibrationResult,
    CalibrationSummary,
    Miscalibration,
    ModelCalibration,
)
from explain.plotting.headlines import Concern, Headline
from explain.plotting.selection import main_outputs, quantity
from explain.wording import MISSING, OTHER, capitalized, chance, counted, joined, number

MAX_CLASSES_NAMED = 3
MAX_RANGES_NAMED = 2
MAX_FEATURES_NAMED = 3
MAX_HEADLINES = 2
# A calibration slope is worth a sentence if it is further than this from 1.
SLOPE_TOLERANCE = 0.1


def findings(result: CalibrationResult) -> list[str]:
    return [sentence for model in result.models for sentence in Subject(result, model).findings()]


def headlines(result: CalibrationResult) -> list[Headline]:
    """The worst news of each model comes before any model's second worst."""
    if len(result.models) == 1:
        subject = Subject(result, result.models[0].model_copy(update={"name": "the model"}))
        return [replace(one, text=capitalized(one.text)) for one in subject.headlines()[:MAX_HEADLINES]]
    by_model = [Subject(result, model).headlines() for model in result.models]
    ranked = [(place, headline) for of_model in by_model for place, headline in enumerate(of_model)]
    ranked.sort(key=lambda entry: (entry[1].concern < Concern.NOTABLE, entry[0], -entry[1].concern))
    return [headline for _, headline in ranked[:MAX_HEADLINES]]


def amount(model: ModelCalibration, value: float, difference: float = 0) -> str:
    """A mean prediction or target, with enough digits to show this difference."""
    if model.scale == "probability":
        is_blurred = difference and chance(value) in (chance(value + difference), chance(value - difference))
        return f"{number(100 * value)}%" if is_blurred and 0 < value < 1 else chance(value)
    figures = 3
    while difference and figures < 8 and abs(value) > abs(difference) * 10 ** (figures - 1):
        figures += 1
    return number(value, figures)


def prediction_range(model: ModelCalibration, rows: CalibrationBin) -> str:
    """Such as `1.2% to 4.5%`."""
    ends = [end for end in rows.bounds or () if isinstance(end, float)]
    width = 0 if isclose(ends[0], ends[1], rel_tol=1e-6) else ends[1] - ends[0]
    return " to ".join(dict.fromkeys(amount(model, end, width) for end in ends))


@dataclass(frozen=True)
class Subject:
    """One model, as the sentences speak of it."""

    result: CalibrationResult
    model: ModelCalibration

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
        concerns = overall[:MAX_CLASSES_NAMED] + by_prediction[:MAX_RANGES_NAMED]
        for _, of_feature in by_feature[:MAX_FEATURES_NAMED]:
            concerns += of_feature[:MAX_RANGES_NAMED]
        sentences = [concern.text for concern in concerns]
        if not overall and len(self.summaries) == 1:
            sentences.insert(0, f"{capitalized(self._on_average(self.summaries[0]))}.")
        sentences += self._slopes()[:1]
        if len(overall) > MAX_CLASSES_NAMED:
            sentences.append(f"In all, {self.model.name} is off on average for {len(overall)} classes.")
        others = [feature for feature, _ in by_feature[MAX_FEATURES_NAMED:]]
        if others:
            sentences.append(f"{self.model.name} is also off for some values of {joined(others)}.")
        return sentences

    def headlines(self) -> list[Headline]:
        along_features = [of_feature[0] for _, of_feature in self._by_feature()]
        concerns = self._overall()[:1] + along_features[:1] + self._by_prediction()[:1]
        return sorted(concerns, key=lambda headline: -headline.concern) or [self._nothing_found()]

    def _overall(self) -> list[Headline]:
        found = [summary.miscalibration for summary in self.summaries if summary.miscalibration]
        return [self._concern(one, "on average") for one in found]

    def _by_prediction(self) -> list[Headline]:
        concerns = []
        for found in self._spoken_of(self.model.miscalibrations):
            predictions = prediction_range(self.model, found)
            concerns.append(self._concern(found, f"where it predicts {predictions} ({counted(found.n_rows, 'row')})"))
        return concerns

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
            fault = "too extreme" if summary.slope < 1 else "too close to their average"
            sentences.append(
                f"The predictions of {self.model.name} are {fault}: for {self._what(summary.output)}, its calibration "
                f"slope is {number(summary.slope)}, where 1 is ideal."
            )
        return sentences

    def _by_feature(self) -> list[tuple[str, list[Headline]]]:
        """The features along which the model is off, the worst first."""
        by_feature = []
        for effect in worst_first(self.model.effects, self.outputs):
            spoken_of = self._spoken_of(effect.miscalibrations)
            spoken_of.sort(key=lambda found: -effect.z_scores[found.output])
            concerns = [self._concern(found, _where(effect.feature, found)) for found in spoken_of]
            if concerns:
                by_feature.append((effect.feature, concerns))
        return by_feature

    def _spoken_of(self, miscalibrations: list[Miscalibration]) -> list[Miscalibration]:
        outputs = self.outputs
        return [found for found in miscalibrations if found.output in outputs]

    def _concern(self, found: Miscalibration, where: str) -> Headline:
        difference = found.observed - found.predicted
        predicted = amount(self.model, found.predicted, difference)
        observed = amount(self.model, found.observed, difference)
        verb = "overestimates" if found.direction == "too_high" else "underestimates"
        text = (
            f"{self.model.name} {verb} {self._what(found.output)} {where}: "
            f"{predicted} predicted, against {observed} actual."
        )
        return Headline(Concern.SERIOUS if found.is_severe else Concern.NOTABLE, text)

    def _what(self, output: str) -> str:
        target = self.result.provenance.target
        if self.model.scale == "probability":
            return f"the {quantity(output, 'probability', target)}"
        return f"{target} per unit of exposure" if self.model.is_per_exposure else str(target)

    def _on_average(self, summary: CalibrationSummary) -> str:
        predicted = amount(self.model, summary.predicted, summary.tolerance)
        observed = amount(self.model, summary.observed, summary.tolerance)
        return (
            f"on average, {self.model.name} puts {self._what(summary.output)} at {predicted}, against {observed} actual"
        )

    def _nothing_found(self) -> Headline:
        """It reassures only if the rows could have shown a material difference on average."""
        name = self.model.name
        summaries = self.summaries
        unsure = [summary for summary in summaries if not _is_surely_close(summary)]
        if unsure:
            summary = unsure[0]
            text = f"The rows are too few, or vary too little, to tell whether {name} is right on average"
            if summary.interval:
                lower, upper = (amount(self.model, end, summary.tolerance) for end in summary.interval)
                predicted = amount(self.model, summary.predicted, summary.tolerance)
                text = (
                    f"{name} shows no clear, large bias, but the rows are too few to rule one out: it puts "
                    f"{self._what(summary.output)} at {predicted} on average, and the truth may be {lower} to {upper}"
                )
            return Headline(Concern.NEUTRAL, f"{text}.")
        nowhere = "no group of rows that was checked shows a clear, large bias"
        if len(summaries) > 1:
            text = f"On average, {name} predicts each class about as often as it occurs, and {nowhere}."
        else:
            text = f"{capitalized(self._on_average(summaries[0]))}, and {nowhere}."
        return Headline(Concern.REASSURING, text)


def _is_surely_close(summary: CalibrationSummary) -> bool:
    """Whether the whole interval lies within a material difference of the prediction."""
    if summary.interval is None:
        return False
    return all(abs(end - summary.predicted) <= summary.tolerance for end in summary.interval)


def _where(feature: str, found: Miscalibration) -> str:
    values = {MISSING: "is missing", OTHER: "has one of its rarer values"}.get(found.label, f"is {found.label}")
    return f"where {feature} {values} ({counted(found.n_rows, 'row')})"
