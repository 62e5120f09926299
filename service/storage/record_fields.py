"""A record may come with fields that no model reads, such as a customer's name. A job is stored without them."""

from collections.abc import Set

from explain.core.cases import Record
from explain.core.references import Labels
from explain.core.study import Study
from explain.resources import JobRequest


def without_unread_fields(request: JobRequest, study: Study) -> JobRequest:
    """The request, with only the features, the offset and the id in each of its records."""
    fields = record_fields(request)
    if not fields:
        return request
    labels = Labels(study.dataset.names)
    read = {*study.features, study.roles.offset, study.roles.id_column}
    return with_only_fields(request, {field for field in fields if labels.column(field, "records") in read})


def record_fields(request: JobRequest) -> set[str]:
    """Every field that any of the request's records has."""
    return {field for record in records_of(request) for field in record}


def with_only_fields(request: JobRequest, fields: Set[str]) -> JobRequest:
    records = [{field: value for field, value in record.items() if field in fields} for record in records_of(request)]
    if not records:
        return request
    return request.model_copy(update={"analysis": request.analysis.model_copy(update={"records": records})})


def records_of(request: JobRequest) -> list[Record]:
    """Every method that takes records calls its option `records`."""
    return getattr(request.analysis, "records", None) or []
