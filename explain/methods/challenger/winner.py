"""The winner: the selected white box, fitted on all rows, described as rules or terms, and packed for storage."""

from dataclasses import replace
from functools import partial

from explain.methods.challenger.candidates import Candidate
from explain.methods.challenger.data import ChallengerData
from explain.methods.challenger.result import Best, Packed, ScoreSummary
from explain.methods.challenger.target import Target
from explain.methods.challenger.white_boxes import WhiteBoxFitter
from explain.values import Floats
from explain.whitebox.box import WhiteBox
from explain.whitebox.linear import Linear
from explain.whitebox.rules import TreeDescription, describe_tree, shares
from explain.whitebox.state import WhiteBoxState, dump_state
from explain.whitebox.terms import describe_term
from explain.wording import chance


def fit_winner(data: ChallengerData, candidate: Candidate, summary: ScoreSummary) -> Best:
    fitter = WhiteBoxFitter(data, candidate, data.splitter.all_rows)
    candidate = fitter.screened_candidate
    box = fitter.fit()
    design = fitter.design
    names = [feature.name for feature in design.features]
    importances = shares(names, box.importances(design.values, data.weights))
    classes = [data.target.classes[position] for position in box.classes or []]

    trees = _described_trees(box, data.target, classes)
    terms = []
    intercepts = {}
    if box.linear is not None:
        scores = _score_names(box, classes)
        linear = _for_positive_class(box.linear, data.target)
        terms = [describe_term(linear, design, names.index(share.feature), scores) for share in importances]
        intercept_names = _intercept_names(box, data.target, classes)
        intercepts = dict(zip(intercept_names, linear.intercepts.tolist(), strict=True))

    assert summary.verdict is not None, "Only the black box has no verdict."
    return Best(
        metrics=summary.metrics,
        scores=summary.scores,
        percent_of_baseline=summary.percent_of_baseline,
        versus_black_box=summary.versus_black_box,
        verdict=summary.verdict,
        name=str(candidate.name),
        candidate=candidate.model_copy(update={"refine": False}),
        size=box.size,
        trees=[tree.root() for tree in trees],
        rules=[rule for tree in trees for rule in tree.rules()],
        terms=terms,
        intercepts=intercepts,
        importances=importances,
        model=_pack(data, candidate, box),
    )


def _for_positive_class(linear: Linear, target: Target) -> Linear:
    """A model of two classes is fitted to the log-odds of the second. Those of the first are their negative."""
    if target.kind != "binary" or target.classifier_outputs.positive != 0:
        return linear
    return linear._replace(coefficients=-linear.coefficients, intercepts=-linear.intercepts)


def _score_names(box: WhiteBox, classes: list[str]) -> list[str]:
    """What the terms of a linear or additive model add up to."""
    if box.link == "identity":
        return ["prediction"]
    if box.link == "logit":
        return ["log_odds"]
    return classes


def _intercept_names(box: WhiteBox, target: Target, classes: list[str]) -> list[str]:
    """An intercept in log-odds is named for its event: being above a class, or being the positive one of two."""
    if box.link != "logit":
        return _score_names(box, classes)
    return _above_each_class(classes) if target.class_order else [target.positive_class or classes[1]]


def _above_each_class(classes: list[str]) -> list[str]:
    """The events that an ordinal model gives the probabilities of. Nothing is above the last class."""
    return [f"above {name}" for name in classes[:-1]]


def _described_trees(box: WhiteBox, target: Target, classes: list[str]) -> list[TreeDescription]:
    if box.link == "above":
        return [
            TreeDescription(
                tree, box.features, partial(_probability_by_name, event), partial(_probability_in_words, event)
            )
            for tree, event in zip(box.trees, _above_each_class(classes), strict=True)
        ]
    outputs = replace(target.classifier_outputs, classes=classes) if classes else target.regressor_outputs
    return [describe_tree(tree, box.features, outputs) for tree in box.trees]


def _probability_by_name(event: str, value: Floats) -> dict[str, float]:
    return {event: float(value[0])}


def _probability_in_words(event: str, value: Floats) -> str:
    return f"{event} with probability {chance(value[0])}"


def _pack(data: ChallengerData, candidate: Candidate, box: WhiteBox) -> Packed:
    """The estimator's keywords and its fitted state, both as JSON."""
    keywords = candidate.model_dump(exclude={"name", "refine"})
    keywords["categorical"] = [feature.name for feature in box.features if feature.type == "category"]
    keywords["class_order"] = data.labels if data.target.class_order else None
    labels = [data.labels[position] for position in box.classes] if box.classes else None
    return Packed(recipe=keywords, state=dump_state(WhiteBoxState(box, labels)))
