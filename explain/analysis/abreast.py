"""Running several methods' stages side by side, so that the workers stay busy and one failure spares the rest."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from explain.analysis.parts import Part, Stages, Work
from explain.analysis.workspace import Workspace
from explain.errors import ExplainError

K = TypeVar("K")
T = TypeVar("T")


def abreast(runs: Mapping[K, Stages[T]]) -> Stages[dict[K, T]]:
    """Each stage holds the next stage of every run that is not done. The results come in the order of `runs`."""
    results: dict[K, T] = {}
    answers: dict[K, Any] = dict.fromkeys(runs)
    while answers:
        stages: dict[K, Sequence[Part]] = {}
        for key, answer in answers.items():
            try:
                stages[key] = runs[key].send(answer)
            except StopIteration as end:
                results[key] = end.value
        parts = [part for stage in stages.values() for part in stage]
        given = iter((yield parts) if parts else ())
        answers = {key: list(islice(given, len(stage))) for key, stage in stages.items()}
    return {key: results[key] for key in runs}


def attempted(stages: Stages[T]) -> Stages[T | ExplainError]:
    """The result; or else the error, whether the stages raise it or one of their parts."""
    answers: Any = None
    while True:
        try:
            parts = stages.send(answers)
        except StopIteration as end:
            result: T = end.value
            return result
        except Exception as error:
            return _told(error)
        answers = yield [Part(part.model, partial(_attempt, part.work)) for part in parts]
        if failure := next((answer for answer in answers if isinstance(answer, ExplainError)), None):
            return failure


def _attempt(work: Work, workspace: Workspace) -> Any:
    try:
        return work(workspace)
    except Exception as error:
        return _told(error)


def _told(error: Exception) -> ExplainError:
    if isinstance(error, ExplainError):
        return error
    return ExplainError(f"It met an unexpected {type(error).__name__}. Run that method alone to see where.")
