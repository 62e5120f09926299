"""What imputers and scalers do to one number that is not missing, as the very operations that scikit-learn makes."""

from collections.abc import Callable, Sequence
from operator import add, mul, sub, truediv
from typing import Any

import numpy as np

from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.steps import (
    SELECTORS,
    flagged_columns,
    imputed_columns,
    imputes_only_nan,
    keeps_values,
    output_sources,
)
from explain.models.adapters.sklearn.structure import SIDE_BY_SIDE, branch_width, branches, flatten

Operation = tuple[Callable[[float, float], float], float]
Formula = tuple[Operation, ...]

UNCHANGED: Formula = ()
_ALWAYS_ZERO: Formula = ((mul, 0.0), (add, 0.0))


def evaluate(formula: Formula, number: float) -> float:
    for operation, operand in formula:
        number = operation(number, operand)
    return number


def output_formulas(steps: Sequence[Any], formulas: list[Formula | None]) -> list[Formula | None]:
    """For each column that comes out of these steps, its formula; None where a step does anything else.

    The steps must treat each column alone. `formulas` has those of the columns that go in.
    """
    for step in steps:
        formulas = _side_by_side(step, formulas) if sklearn_type(step) in SIDE_BY_SIDE else _after(step, formulas)
    return formulas


def _side_by_side(step: Any, formulas: list[Formula | None]) -> list[Formula | None]:
    outputs: list[Formula | None] = []
    for branch in branches(step, len(formulas)):
        steps = flatten(branch.transformer)
        if output_sources(steps, branch.columns) is None:  # Any code may have a branch with one column.
            outputs += [None] * branch_width(step, branch)
        else:
            outputs += output_formulas(steps, [formulas[column] for column in branch.columns])
    return [None] * len(outputs) if step.transformer_weights else outputs


def _after(step: Any, formulas: list[Formula | None]) -> list[Formula | None]:
    sources = output_sources([step], np.arange(len(formulas)))
    assert sources is not None
    own_formulas = _own_formulas(step, len(sources))
    if own_formulas is None:
        return [None] * len(sources)
    earlier = [formulas[source] for source in sources]
    return [None if before is None else before + own for before, own in zip(earlier, own_formulas, strict=True)]


def _own_formulas(step: Any, n_outputs: int) -> list[Formula] | None:
    name = sklearn_type(step)
    if name in SELECTORS or keeps_values(step):
        return [UNCHANGED] * n_outputs
    if name == "SimpleImputer" and imputes_only_nan(step):
        return [UNCHANGED] * len(imputed_columns(step)) + [_ALWAYS_ZERO] * len(flagged_columns(step))
    scaling = _scaling(step)
    if scaling is None:
        return None
    used = [(operation, operands) for operation, operands in scaling if operands is not None]
    return [tuple((operation, float(operands[column])) for operation, operands in used) for column in range(n_outputs)]


def _scaling(step: Any) -> list[tuple[Callable[[float, float], float], Any]] | None:
    """A scaler's operations, each with its operands by column, or with None if it is turned off."""
    if getattr(step, "clip", False):
        return None
    match sklearn_type(step):
        case "StandardScaler":
            return [(sub, step.mean_ if step.with_mean else None), (truediv, step.scale_)]
        case "RobustScaler":
            return [(sub, step.center_), (truediv, step.scale_)]
        case "MinMaxScaler":
            return [(mul, step.scale_), (add, step.min_)]
        case "MaxAbsScaler":
            return [(truediv, step.scale_)]
    return None
