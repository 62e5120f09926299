"""Turning a section's failure into a value, so that the rest of the report goes on."""

from functools import partial
from typing import TypeVar

from explain.core.parts import Part, Work
from explain.core.stages import Stages, run_parts
from explain.core.workspace import Workspace
from explain.errors import ExplainError

T = TypeVar("T")


def result_or_error(stages: Stages[T]) -> Stages[T | ExplainError]:
    """The result of the stages, or else the first error that they or one of their parts raised."""
    answers: list[object] | None = None
    while True:
        try:
            parts = next(stages) if answers is None else stages.send(answers)
        except StopIteration as end:
            result: T = end.value
            return result
        except Exception as error:
            return _as_explain_error(error)
        guarded = [Part(part.model, partial(_answer_or_error, part.work), part.likeness) for part in parts]
        answers = yield from run_parts(guarded)
        for answer in answers:
            if isinstance(answer, ExplainError):
                return answer


def _answer_or_error(work: Work[object], workspace: Workspace) -> object:
    try:
        return work(workspace)
    except Exception as error:
        return _as_explain_error(error)


def _as_explain_error(error: Exception) -> ExplainError:
    """An unexpected error's own message is left out, since it may quote the data."""
    if isinstance(error, ExplainError):
        return error.without_causes()
    return ExplainError(f"It met an unexpected {type(error).__name__}. Run that method alone to see where.")
