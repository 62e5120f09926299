"""Whether a request that comes with a job's Idempotency-Key is the one that made the job."""

from explain.resources import JobRequest
from service.storage.record_fields import record_fields, with_only_fields

# For each method, the defaults that release 0.1.0 filled in, and that are now "auto".
EARLIER_DEFAULTS = {
    "challenger": {"n_splits": 30},
    "partial_dependence": {"n_ice": 50},
    "report": {"n_rows": 10_000},
    "shap": {"n_rows": 100, "n_background": 100},
}


def is_same_request(stored_json: str, request: JobRequest) -> bool:
    if stored_json == request.model_dump_json():
        return True
    stored = JobRequest.model_validate_json(stored_json)
    current_json = stored.model_dump_json()
    is_from_earlier_release = current_json != stored_json  # it lacks the roles and options that were added since
    # Not every earlier release had the earlier defaults.
    readings = [request, _with_earlier_defaults(request)] if is_from_earlier_release else [request]
    fields = record_fields(stored)
    return any(current_json == with_only_fields(reading, fields).model_dump_json() for reading in readings)


def _with_earlier_defaults(request: JobRequest) -> JobRequest:
    analysis = request.analysis
    defaults = EARLIER_DEFAULTS.get(analysis.method, {})
    left_out = {option: value for option, value in defaults.items() if getattr(analysis, option) == "auto"}
    return request.model_copy(update={"analysis": analysis.model_copy(update=left_out)})
