"""Running a method as a section of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from explain.core.method import Method
from explain.core.result import Result
from explain.core.stages import Stages, run_concurrently, run_parts
from explain.core.study import Study
from explain.errors import ExplainError
from explain.methods.report.failures import result_or_error
from explain.methods.report.result import SectionResult
from explain.plotting.view import heading_of

R = TypeVar("R", bound=Result)

# For the methods that by default take every row. Each predicts them anew, and the model may be slow.
MAX_AUTO_ROWS = 100_000


@dataclass(frozen=True)
class Failure:
    heading: str
    error: ExplainError


Outcome = SectionResult | Failure


@dataclass(frozen=True)
class Sections:
    """What a report passes on to all its sections."""

    study: Study
    seed: int
    n_rows: int | Literal["auto"] | None

    def request(self, method: Method[R], max_rows: int | None = None) -> Method[R]:
        """The method with the report's seed, on the report's rows or at most `max_rows`."""
        wanted = (method.n_rows or MAX_AUTO_ROWS) if self.n_rows == "auto" else self.n_rows
        n_rows = min(filter(None, [wanted, max_rows]), default=None)
        return method.model_copy(update={"seed": self.seed, "n_rows": n_rows})

    def run(self, method: Method[SectionResult], max_rows: int | None = None) -> Stages[list[Outcome]]:
        """A list of the one outcome, so that it can be joined with others."""
        request = self.request(method, max_rows)

        def checked_stages() -> Stages[SectionResult]:
            request.check(self.study)
            return (yield from request.stages(self.study))

        outcome = yield from result_or_error(checked_stages())
        if isinstance(outcome, ExplainError):
            return [Failure(heading_of(method.result_type()), outcome)]
        return [outcome]

    def run_on_model(self, method: Method[SectionResult], model: int) -> Stages[list[Outcome]]:
        """As if the study had only the model at this position."""
        study = self.study.model_copy(update={"models": [self.study.models[model]], "names": [self.study.names[model]]})
        stages = replace(self, study=study).run(method)
        try:
            parts = next(stages)
            while True:
                moved = [part if part.model is None else replace(part, model=model) for part in parts]
                parts = stages.send((yield from run_parts(moved)))
        except StopIteration as end:
            outcomes: list[Outcome] = end.value
            return outcomes


def run_all(runs: Sequence[Stages[list[Outcome]]]) -> Stages[list[Outcome]]:
    """Side by side. The outcomes are in the order of the runs."""
    by_run = yield from run_concurrently(dict(enumerate(runs)))
    return [outcome for outcomes in by_run.values() for outcome in outcomes]
