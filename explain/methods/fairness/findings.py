"""The sentences of a `FairnessResult`. They report differences, and never say whether one is fair."""

from collections.abc import Sequence

from explain.methods.fairness.comparisons import (
    ERROR_METRICS,
    PREDICTION_METRICS,
    Comparison,
    clear_differences,
    comparisons,
    groupings_of,
    prediction_differences,
)
from explain.methods.fairness.names import Names
from explain.methods.fairness.result import OFFSET_TERM, FairnessGroup, FairnessResult, ModelFairness
from explain.methods.fairness.sentences import (
    STARTING_VALUES,
    carriers,
    error_sentence,
    gap_text,
    offset_sentence,
    prediction_headline,
    prediction_text,
    ratio_text,
)
from explain.plotting.effects.curves import group_by
from explain.plotting.headlines import Concern, Headline
from explain.wording import capitalized, counted, joined

# Of one column's groups, so many get sentences of their own.
MAX_TOLD_GROUPS = 3


def findings(result: FairnessResult) -> list[str]:
    sentences = []
    for model in result.models:
        names = Names(result, model)
        for groups in groupings_of(model):
            sentences += _of_grouping(names, groups)
    return sentences


def headlines(result: FairnessResult) -> list[Headline]:
    """Each column's largest clear difference in predictions, and the largest of all in errors."""
    groupings = [(model, groups) for model in result.models for groups in groupings_of(model)]
    in_predictions = [each for model, groups in groupings for each in prediction_differences(model, groups)]
    in_errors = [each for model, groups in groupings for each in clear_differences(model, groups, ERROR_METRICS)]
    has_several_models = len(result.models) > 1
    found = []
    for first in _largest_of_each_column(in_predictions):
        names = Names(result, first.model)
        subject = first.model.name if has_several_models else "The model"
        if first.is_from_offset:
            found.append(Headline(Concern.NEUTRAL, offset_sentence(names, first, subject)))
        else:
            found.append(Headline(Concern.NOTABLE, f"{subject} {prediction_headline(names, first)}."))
    if in_errors:
        first = min(in_errors, key=_rank)
        text = error_sentence(Names(result, first.model), first, first.model.name if has_several_models else None)
        found.append(Headline(Concern.NOTABLE, text))
    return found or [_no_difference_headline(result, groupings)]


def _largest_of_each_column(differences: Sequence[Comparison]) -> list[Comparison]:
    """A column that went unnamed would seem to have no difference. Intersections count only if no column has one."""
    ranked = sorted(differences, key=lambda each: (each.is_from_offset, *_rank(each)))
    of_columns = [each for each in ranked if len(each.group.levels) == 1]
    by_column = group_by(of_columns, lambda each: tuple(each.group.levels))
    return [of_column[0] for of_column in by_column.values()] or ranked[:1]


def _rank(each: Comparison) -> tuple[int, float]:
    return len(each.group.levels), -each.least_size


def _of_grouping(names: Names, groups: Sequence[FairnessGroup]) -> list[str]:
    model = names.model
    columns = joined(groups[0].levels)
    if len(groups) == 1:
        return [f"All rows are in one group of {columns}, so there is nothing to compare for {model.name}."]
    in_predictions = prediction_differences(model, groups)
    in_errors = clear_differences(model, groups, ERROR_METRICS)
    n_told = MAX_TOLD_GROUPS if len(groups[0].levels) == 1 else 1

    sentences = []
    for each in in_predictions[:n_told]:
        if each.is_from_offset:
            sentences.append(offset_sentence(names, each, model.name))
        else:
            sentences.append(f"{model.name} {prediction_text(names, each)}{ratio_text(each)}.{gap_text(names, each)}")
    if len(in_predictions) > n_told:
        more = counted(len(in_predictions) - n_told, "more group")
        sentences.append(f"The predictions of {model.name} differ clearly for {more} of {columns}.")
    if _has_proxies(model, in_predictions) and len(groups[0].levels) == 1:
        sentences.append(
            f"{model.name} does not use {columns}, so the features that carry these gaps may act as proxies for it."
        )
    if not in_predictions:
        sentences.append(_no_difference_text(model, groups, PREDICTION_METRICS, "predictions", names.unit))
    if in_errors:
        sentences.append(error_sentence(names, in_errors[0], model.name))
    elif comparisons(model, groups, ERROR_METRICS):
        sentences.append(_no_difference_text(model, groups, ERROR_METRICS, "errors", names.unit))
    return sentences


def _no_difference_text(
    model: ModelFairness, groups: Sequence[FairnessGroup], metrics: Sequence[str], what: str, unit: str
) -> str:
    columns = joined(groups[0].levels)
    compared = comparisons(model, groups, metrics)
    subject = f"The {what} of {model.name}" + (f",{unit}," if unit else "")
    text = f"{subject} show no clear, large difference between the groups of {columns}"
    doubt = _doubt(compared)
    if doubt:
        return f"{text}, but {doubt}."
    if what == "errors" and model.target_kind in ("count", "amount"):
        return f"{subject} differ little between the groups of {columns}, allowing for the size of their values."
    return f"{subject} differ little between the groups of {columns}."


def _doubt(compared: Sequence[Comparison]) -> str | None:
    """Why finding no difference is no reassurance."""
    if any(each.is_hidden_by_offset for each in compared):
        return f"there would be one without {STARTING_VALUES}"
    if any(each.may_be_material for each in compared):
        return "the rows are too few to rule one out"
    return None


def _no_difference_headline(
    result: FairnessResult, groupings: Sequence[tuple[ModelFairness, Sequence[FairnessGroup]]]
) -> Headline:
    columns = joined(result.by)
    metrics = (*PREDICTION_METRICS, *ERROR_METRICS)
    compared = [each for model, groups in groupings for each in comparisons(model, groups, metrics)]
    if not compared:
        return Headline(Concern.NEUTRAL, f"All rows are in one group of {columns}, so no groups could be compared.")
    whose = "the model's" if len(result.models) == 1 else "each model's"
    what = "predictions and errors" if result.provenance.target else "predictions"
    if all(model.is_per_exposure for model in result.models):
        what += " per unit of exposure"
    doubt = _doubt(compared)
    if doubt:
        text = f"No clear, large difference by {columns} shows in {whose} {what}"
        return Headline(Concern.NEUTRAL, f"{text}, but {doubt}.")
    return Headline(Concern.REASSURING, f"{capitalized(whose)} {what} differ little by {columns}.")


def _has_proxies(model: ModelFairness, clear: Sequence[Comparison]) -> bool:
    """Whether features carry a gap between groups that the model is not told of."""
    unknown = [
        each.group for each in clear if not each.is_from_offset and set(each.group.levels) <= set(model.unused_columns)
    ]
    return any(name != OFFSET_TERM for group in unknown for name, _ in carriers(group))
