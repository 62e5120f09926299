"""A stack: a final estimator that reads the members' outputs, and with `passthrough` the input too."""

from typing import Any

import numpy as np

from explain.engines.converters import dense
from explain.engines.ensemble.engine import Combination
from explain.engines.ensemble.members import Member, MemberFactory, Method
from explain.engines.linear import LinearEngine
from explain.engines.predict import PredictEngine
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.links import Link
from explain.values import Floats


def stacking(model: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    with factory.running():
        final_inputs = model._transform(inputs.copy())
        if final_inputs.dtype == object:  # As from a frame of numbers and Booleans. Text fails here.
            final_inputs = dense(final_inputs)
    final = factory.member(model.final_estimator_, method, final_inputs)
    is_linear = type(final.engine) is LinearEngine and final.encoding is not None
    if not is_linear and not isinstance(final_inputs, np.ndarray):
        return None  # It will be given dense arrays, and may read a sparse matrix's absent cells otherwise.

    members = []
    for estimator, stack_method in zip(model.estimators_, model.stack_method_, strict=True):
        if stack_method == "predict" and hasattr(model, "classes_"):
            members.append(_predicting(estimator, inputs, factory))
        else:
            members.append(factory.member(estimator, stack_method, inputs))
    n_passed = inputs.shape[1] if model.passthrough else 0
    if sum(member.n_outputs for member in members) + n_passed != final_inputs.shape[1]:
        return None
    if is_linear:
        return _under_linear_model(members, final, inputs, n_passed)
    return _under_any_model(members, final, inputs, n_passed)


def _predicting(estimator: Any, inputs: Inputs, factory: MemberFactory) -> Member:
    """A stacked classifier's member whose `predict` is read. It gives a class's position, or it is a regressor."""
    if not hasattr(estimator, "classes_"):
        return factory.member(estimator, "predict", inputs)
    return factory.member(estimator, "labels", inputs).times(np.asarray(estimator.classes_, np.float64)[:, None])


def _under_linear_model(members: list[Member], final: Member, inputs: Inputs, n_passed: int) -> Combination:
    """The final margins are a weighted sum of the members' outputs, and of the columns that are passed through."""
    linear = final.engine
    assert isinstance(linear, LinearEngine)
    ends = np.cumsum([member.n_outputs for member in members])
    *by_member, of_inputs = np.split(linear.coefficients, ends)
    terms = [member.times(coefficients) for member, coefficients in zip(members, by_member, strict=True)]
    if n_passed:
        engine = LinearEngine(of_inputs, np.zeros(linear.n_margins), links.IDENTITY)
        terms.append(Member(engine, dense, np.arange(n_passed), engine.margins(dense(inputs)), final.encoding))

    def finish(sums: Floats) -> Floats:
        return _where_certain(linear.link, sums + linear.intercepts)

    link = Link(finish, "identity" if linear.link.name == "identity" else None)
    return Combination(terms, link, finish_tolerance=linear.tolerance)


def _where_certain(link: Link, margins: Floats) -> Floats:
    """Some links refuse NaN, so they are kept from it."""
    is_nan = np.isnan(margins)
    if not is_nan.any():
        return link.respond(margins)
    outputs = link.respond(np.where(is_nan, 0, margins))
    return np.where(is_nan.any(axis=-1, keepdims=True), np.nan, outputs)


def _under_any_model(members: list[Member], final: Member, inputs: Inputs, n_passed: int) -> Combination:
    """The final estimator may jump, as a tree does. So it is run on both sides of what the members may have rounded."""
    roundings = np.concatenate([np.full(member.n_outputs, member.rounding) for member in members])
    n_outputs = len(roundings)
    roundings = np.pad(roundings, (0, n_passed))
    tolerance = max(member.engine.tolerance for member in [*members, final])
    if n_passed:
        passed = dense(inputs)
        members = [*members, Member(PredictEngine(dense, passed, n_passed), dense, np.arange(n_passed), passed)]

    def predict(rows: Floats) -> Floats:
        return final.engine.link.respond(final.engine.margins(final.encode(rows)))

    def finish(outputs: Floats) -> Floats:
        rows = outputs.reshape(-1, outputs.shape[-1])
        is_certain = ~np.isnan(rows[:, :n_outputs]).any(axis=1)
        answers = np.full((len(rows), final.n_outputs), np.nan)
        if is_certain.any():
            certain_rows = rows[is_certain]
            below = predict(certain_rows - roundings)
            above = predict(certain_rows + roundings)
            jumps = np.abs(above - below) > tolerance * final.scale
            answers[is_certain] = np.where(jumps, np.nan, (below + above) / 2)
        return answers.reshape(*outputs.shape[:-1], final.n_outputs)

    cost = 2 * final.engine.margins_cost()
    return Combination(members, Link(finish), is_sum=False, finish_cost=cost, finish_tolerance=tolerance)
