"""One case's SHAP values, as a sentence, a table or a waterfall plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from explain.core.roles import Roles
from explain.methods.shap.players import label
from explain.methods.shap.plot_estimates import bars_table, estimated_bar, margin_of, moved_most_by, with_margin
from explain.methods.shap.result import ModelShap
from explain.models.links import GLM_LINKS, sigmoid, softmax, with_complement
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import Mark, Row, extent, waterfall
from explain.plotting.panels.vega import Series, Spec
from explain.plotting.rankings import Bar, largest_first
from explain.plotting.selection import ChartSelection, quantity
from explain.plotting.text_table import TextTable
from explain.wording import apart, capitalized, case_name, chance, column, number

MAX_WATERFALL_BARS = 10
# What the other features add gets no bar if it is below this share of the largest bar, since it is then rounding.
NEGLIGIBLE_REST = 1e-6


@dataclass(frozen=True)
class _Case:
    """What is shown of one case. Of several classes, that is the positive one, or else the likeliest."""

    name: str
    """Such as `the row at position 3`, which cannot be taken for a label of the index."""
    quantity: str
    """What is explained, such as `predicted rent`."""
    after_link: str | None
    """What the numbers become after the link, if that is shown."""
    is_exact: bool
    base_value: float
    prediction: float
    base_response: float
    """The base value after the link."""
    response: float
    bars: list[Bar]
    """The SHAP values, largest first, with labels such as `area = 60`."""
    fixed: dict[str, float]
    """What its `index` label and its `offset` add, if the model has those."""

    @classmethod
    def of(cls, model: ModelShap, case: int, selection: ChartSelection, roles: Roles) -> "_Case":
        outputs = selection.outputs(model.values, roles.positive_class)
        output = max(outputs, key=lambda name: model.predictions[name][case])
        bars = []
        for index, feature in enumerate(model.features):
            if selection.includes(feature):
                text = label(feature, model.feature_values[case][index], feature in model.groups)
                error = model.standard_errors[output][case][index]
                bars.append(estimated_bar(text, model.values[output][case][index], error))
        return cls(
            name=case_name(
                model.rows[case] if model.rows else case, model.ids[case] if model.ids else None, not model.rows
            ),
            quantity=quantity(output, model.scale, roles.target, len(model.values)),
            after_link=_after_link(model),
            is_exact=model.exact,
            base_value=model.base_value[output],
            prediction=model.predictions[output][case],
            base_response=_base_response(model, output),
            response=model.responses[output][case],
            bars=largest_first(bars),
            fixed=_fixed_values(model, output, case),
        )

    def end_texts(self) -> list[str]:
        """The base value and the prediction, with enough decimals to show the SHAP values between them."""
        largest = max((abs(bar.value) for bar in self.bars), default=0)
        return apart([self.base_value, self.prediction], largest)

    def response_text(self, response: float) -> str:
        return chance(response) if self.after_link == "probability" else number(response)

    def headline(self, model_name: str) -> str:
        average, prediction = self.end_texts()
        if self.after_link:
            prediction += f" (a {self.after_link} of {self.response_text(self.response)})"
        if not self.is_exact:
            average = f"about {average}"
        headline = f"In {model_name}, the {self.quantity} for {self.name} is {prediction}, against {average} on average"
        if "offset" in self.fixed:
            headline += " at an offset of 0"
        for name, value in self.fixed.items():
            if value:
                headline += f"; its {name} adds {number(value, signed=True)}"
        return headline


def _fixed_values(model: ModelShap, output: str, case: int) -> dict[str, float]:
    """What is added to the base value before the features are, in that order."""
    terms = {"index": model.index_values, "offset": model.offsets}
    return {name: term[output][case] for name, term in terms.items() if term is not None}


def _after_link(model: ModelShap) -> str | None:
    if model.scale == "log_odds" or _is_binary_glm(model):
        return "probability"
    return "prediction" if model.scale == "log" else None


def _is_binary_glm(model: ModelShap) -> bool:
    """Whether it is a classifier with another link than logit, such as probit."""
    return model.scale == "linear_predictor" and model.link is not None and len(model.base_value) == 2


def _base_response(model: ModelShap, output: str) -> float:
    base_values = np.array(list(model.base_value.values()))
    if model.scale == "log":
        base_values = np.exp(base_values)
    elif model.scale == "log_odds":
        base_values = softmax(base_values) if len(base_values) > 2 else sigmoid(base_values)
    elif model.link and _is_binary_glm(model):
        # The server draws charts, and does not import SciPy, which the engines' probit needs.
        inverse = np.vectorize(NormalDist().cdf) if model.link == "probit" else GLM_LINKS[model.link].inverse
        base_values = with_complement(inverse(base_values[1:]))
    return float(base_values[list(model.base_value).index(output)])


def case_finding(model: ModelShap, index: int, roles: Roles) -> str:
    case = _Case.of(model, index, ChartSelection(), roles)
    bars = [bar for bar in case.bars if bar.value]
    if not bars:
        return f"{case.headline(model.name)}."
    texts = [f"{bar.label} ({with_margin(bar, signed=True)})" for bar in bars]
    joint = ". Of the features, it is" if case.fixed else "; it is"
    return f"{case.headline(model.name)}{joint} {moved_most_by(bars, texts)}."


def case_table(model: ModelShap, index: int, roles: Roles) -> TextTable:
    case = _Case.of(model, index, ChartSelection(), roles)
    return bars_table(case.headline(model.name), "SHAP value", case.bars, signed=True)


def waterfall_figure(models: Sequence[ModelShap], selection: ChartSelection, roles: Roles) -> Figure:
    """A panel for each model and case."""
    max_bars = None if selection.features else MAX_WATERFALL_BARS
    panels = []
    has_intervals = False
    for model in models:
        for index in range(len(model.feature_values)):
            case = _Case.of(model, index, selection, roles)
            panels.append(_waterfall_panel(case, max_bars, model.name))
            has_intervals |= any(bar.interval for bar in case.bars[:max_bars])
    caption = "From the average prediction at the top, each feature's value moves it up or down (SHAP values)."
    if any(model.offsets for model in models):
        caption += " The average is at an offset of 0, so the case's offset is a step too."
    if has_intervals:
        caption += " Whiskers are 95% intervals for each step, from sampling."
    for response in dict.fromkeys(map(_after_link, models)):
        if response:
            caption += f" In brackets is the {response} at that point, which at the top is not the average {response}."
    return Figure("How each prediction comes about", caption, panels)


def _waterfall_panel(case: _Case, max_bars: int | None, model_name: str) -> Spec:
    bars = [Bar(capitalized(name), value) for name, value in case.fixed.items()] + case.bars[:max_bars]
    rest = case.prediction - case.base_value - sum(bar.value for bar in bars)
    largest = max((abs(bar.value) for bar in bars), default=0)
    if abs(rest) > NEGLIGIBLE_REST * largest:
        bars.append(Bar("all other features", rest))
    values = [bar.value for bar in bars]
    average_text, prediction_text = case.end_texts()
    if case.after_link:
        average_text += f" ({case.response_text(case.base_response)})"
        prediction_text += f" ({case.response_text(case.response)})"

    rows = [Row("Average", [Mark(case.base_value)], average_text)]
    total = case.base_value
    for bar, text in zip(bars, column(values, signed=True), strict=True):
        colour = Series("", 1 if bar.value > 0 else 0)
        end = total + bar.value
        interval = (end - margin_of(bar), end + margin_of(bar)) if bar.interval else None
        rows.append(Row(bar.label, [Mark(end, colour, interval, start=total)], text))
        total = end
    rows.append(Row("Prediction", [Mark(case.prediction)], prediction_text))
    return waterfall(capitalized(case.name), rows, capitalized(case.quantity), extent(rows), model_name)
