"""The class that findings and charts speak of, such as `bad` on a book of loans.

It is settled once, before a method's first stage, and from the whole table. So it is the same for every model and
every method, whatever rows they sample, and whatever rows `where` keeps.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from explain.core.parts import Part
from explain.core.stages import Stages, run_part, run_parts
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import ExplainError, InvalidRequest, listed
from explain.stats.labels import as_numbers, position_of, positions
from explain.values import Floats

# How many rows a model predicts, to show which class it finds rarer.
N_ROWS = 1000
# Labels that mean "no" and "yes". `False` and `True` count as 0 and 1.
NO_AND_YES = ([0, 1], [-1, 1])


def class_lists(study: Study) -> list[list[str]]:
    """Each classifier's classes. Without a classifier, the labels of a target that has just two."""
    of_models = [model.classes for model in study.models if model.classes]
    if of_models or study.roles.target is None:
        return of_models
    levels = study.dataset.column(study.roles.target).levels or []
    return [levels] if len(levels) == 2 else []


def known_class(label: str, known: list[list[str]]) -> str:
    """The class that the user's label names, as the models spell it."""
    for classes in known:
        position = position_of(label, classes)
        if position is not None:
            return classes[position]
    if not known:
        raise InvalidRequest("There are no classes here, only numbers. Leave out positive_class.", "positive_class")
    names = list(dict.fromkeys(name for classes in known for name in classes))
    message = f"positive_class is {label!r}, but the classes are {listed(names)}. Name one of those."
    raise InvalidRequest(message, "positive_class")


def choose_positive_class(study: Study, known: list[list[str]]) -> Stages[str | None]:
    """The class that the user named; or else, of two classes, 1 or the rarer. Of more, none is singled out."""
    if study.roles.positive_class is not None:
        return known_class(study.roles.positive_class, known)
    pair = next((classes for classes in known if len(classes) == 2), None)
    if pair is None:
        return None
    numbers = as_numbers(pair)
    if numbers is not None and sorted(numbers) in NO_AND_YES:
        return pair[numbers.index(1)]
    first, second = yield from _frequencies(study, pair)
    return pair[0] if first < second else pair[1]


def _frequencies(study: Study, pair: list[str]) -> Stages[Floats]:
    """How common each of the two classes is.

    The target comes first, since a model that was fitted with class weights may find the rare class the commoner.
    """
    if study.roles.target is not None:
        observed = yield from run_part(Part(None, partial(_kept, _observed_weights, pair)))
        if observed.all() and observed[0] != observed[1]:
            return observed
    parts = [
        Part(index, partial(_kept, _predicted_shares, pair))
        for index, model in enumerate(study.models)
        if min(positions(pair, model.outputs)) >= 0
    ]
    by_model = yield from run_parts(parts)
    return sum(by_model, np.zeros(2))


def _kept(count: Callable[[list[str], Workspace], Floats], pair: list[str], workspace: Workspace) -> Floats:
    """Counting takes longer than all the rest of a request for one case."""
    return workspace.keep(count.__name__, partial(_on_whole_table, count, pair, workspace), key=tuple(pair))


def _on_whole_table(count: Callable[[list[str], Workspace], Floats], pair: list[str], workspace: Workspace) -> Floats:
    """The kept rows decide only if the others cannot be used, as when they lack weights."""
    if workspace.roles.where is not None:
        with suppress(ExplainError):
            return count(pair, workspace.with_where(None))
    return count(pair, workspace)


def _observed_weights(pair: list[str], workspace: Workspace) -> Floats:
    """The weight of each class's rows. Other labels are passed over, since the method may not need the target."""
    assert workspace.roles.target is not None
    codes, labels = workspace.dataset.column(workspace.roles.target).factorize()
    # A missing value's code is -1, which takes the last item.
    class_of_row = np.array([*positions([str(label) for label in labels], pair), -1])[codes]
    return np.array([workspace.weights[class_of_row == position].sum() for position in range(2)])


def _predicted_shares(pair: list[str], workspace: Workspace) -> Floats:
    """Each class's mean probability. For a model that gives only scores, the share of rows that it puts there."""
    sample = workspace.sample(N_ROWS, seed=0)
    outputs = workspace.outputs
    predictions = workspace.bound.predict(workspace.bound.rows(sample.rows))
    if outputs.scale != "probability":
        predictions = np.eye(predictions.shape[1])[outputs.choices(predictions)]
    shares: Floats = sample.shares @ predictions
    return shares[positions(pair, outputs.names)]
