"""The error for a run that cannot end within its time limit, with options that would let it."""

from explain.core.forecast import Options, Reduction
from explain.core.method import Method
from explain.core.result import Result
from explain.core.study import Study
from explain.errors import ExplainError
from explain.progress import rough_duration
from explain.wording import joined
from service.errors import TimedOut
from service.execution.control import TimeLimit

# Named options must fit in this share of the limit on one worker, which is all that a busy server may spare.
FITTING_SHARE = 0.6


def too_slow(
    method: "Method[Result]", study: Study, reductions: list[Reduction], work: float, limit: TimeLimit
) -> TimedOut:
    """`work` is the seconds that the whole run would take on one core."""
    cause = (
        f"This would take one core about {rough_duration(work)}, and cannot end within the time limit of "
        f"{limit.seconds:g} s."
    )
    for options, share in reductions:
        if share * work <= FITTING_SHARE * limit.seconds and _is_accepted(method, options, study):
            named = joined(f"{name}={value}" for name, value in options.items())
            return TimedOut(f"{cause} It would fit with {named}. Or raise {limit.setting}.", "analysis")
    return TimedOut(f"{cause} Ask for fewer features or models, or raise {limit.setting}.", "analysis")


def _is_accepted(method: "Method[Result]", options: Options, study: Study) -> bool:
    try:
        method.model_copy(update=options).check(study)
    except ExplainError:
        return False
    return True
