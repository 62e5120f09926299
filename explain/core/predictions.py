"""The model's own predictions for a sample of unchanged rows, made in parts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan
from explain.core.workspace import Workspace
from explain.values import Floats, Ints

# Roughly, the nanoseconds that a model's own `predict` takes for one row.
PREDICT_COST = 20_000
# Each call of `predict` has a fixed cost too, which fewer rows than this would not repay.
MIN_PART_ROWS = 4096


@dataclass(frozen=True)
class Predictions:
    values: Floats
    """`[row, output]`."""
    classes: Ints | None
    """The position of each row's predicted class; None for a regressor, or if classes were not asked for.

    It is the model's own label, which for an SVC or a tuned threshold need not be the likeliest class.
    """


def prediction_parts(plan: ModelPlan[object], *, with_classes: bool) -> list[Part[Predictions]]:
    """One part for each block of the sample's rows. Asking for the classes takes a second call of the model."""
    blocks = divide(len(plan.sample), PREDICT_COST, MIN_PART_ROWS)
    return [Part(plan.index, partial(predict, plan.sample.rows[block], with_classes)) for block in blocks]


def predict(rows: Ints, with_classes: bool, workspace: Workspace) -> Predictions:
    model = workspace.model
    has_classes = with_classes and bool(model.info.classes)
    if workspace.roles.offset is not None:
        # The model's own predictions and labels leave the offset out.
        values = workspace.bound.predict(workspace.bound.rows(rows))
        return Predictions(values, workspace.outputs.choices(values) if has_classes else None)
    frame = workspace.binding.frame(rows)
    values = model.predict(frame)
    classes = model.predict_classes(frame) if has_classes else None
    return Predictions(values, classes)


def concatenate(blocks: list[Predictions]) -> Predictions:
    values = np.concatenate([block.values for block in blocks])
    classes = [block.classes for block in blocks if block.classes is not None]
    return Predictions(values, np.concatenate(classes) if classes else None)
