"""The class that rates speak of, where there are more than two and the request names none."""

import numpy as np

from explain.core.parts import Part
from explain.core.positive_class import N_ROWS
from explain.core.predictions import predict
from explain.core.stages import Stages, run_part
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.values import Note


def with_positive_class(study: Study) -> Stages[tuple[Study, list[Note]]]:
    """The highest class of an ordinal target. Of unordered ones, that which the first classifier predicts most."""
    classifiers = [position for position, model in enumerate(study.models) if model.classes]
    if study.roles.positive_class is not None or not classifiers:
        return study, []
    chosen = yield from run_part(Part(classifiers[0], _default_class))
    reason = "the highest" if study.roles.class_order else "the one that is predicted most often"
    message = f"Rates and gaps are about the class {chosen!r}, {reason}. Set positive_class for another."
    roles = study.roles.model_copy(update={"positive_class": chosen})
    return study.model_copy(update={"roles": roles}), [Note(code="class-chosen", message=message)]


def _default_class(workspace: Workspace) -> str:
    outputs = workspace.outputs
    if outputs.class_order is not None:
        return outputs.names[outputs.class_ranks.argmax()]
    sample = workspace.sample(N_ROWS, seed=0)
    predicted = predict(sample.rows, True, workspace).classes
    assert predicted is not None
    return outputs.names[np.bincount(predicted, sample.weights).argmax()]
