"""A method's whole run as one task. For a few cases, sending each part to a worker would take longer than the work."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from pydantic_core import to_json

from explain.core.method import Method
from explain.core.parts import Part
from explain.core.reproduction import KnownRows
from explain.core.result import Result
from explain.core.stages import run_stages
from explain.core.study import Study
from explain.errors import InvalidRequest, LimitExceeded
from service.execution.cache import WorkerCache
from service.execution.inputs import InputFiles
from service.execution.loading import PartContext
from service.execution.tasks import Task
from service.settings import MB

MAX_RESULT_MB = 16
Contexts = Mapping[int | None, PartContext]

# Request after request has the same study, and unpickling it would take longer than explaining a record.
_parse_study = lru_cache(32)(Study.model_validate_json)


def whole_run_task(
    method: Method[Result], study: Study, inputs: InputFiles, known_rows: Mapping[int, KnownRows], key: str
) -> Task[bytes]:
    """The task answers with the result's JSON. Runs with the same `key` need the same things prepared."""
    releases = {model.sklearn_release for model in inputs.models} - {None}
    if len(releases) > 1:
        message = "The models were saved by different releases of scikit-learn. Send a request for each, or a job."
        raise InvalidRequest(message, "model_ids")
    models = [(None, None), *enumerate(inputs.models)]
    contexts = {
        position: replace(PartContext.of(inputs.tables, study.roles, model), id=key) for position, model in models
    }
    files = (*inputs.tables.values(), *(model.name for model in inputs.models))
    return Task(
        partial(_run, method, study.model_dump_json(), contexts, known_rows),
        min(filter(None, releases), default=None),
        files,
        (key,),
    )


def _run(
    method: Method[Result], study_json: str, contexts: Contexts, known_rows: Mapping[int, KnownRows], cache: WorkerCache
) -> bytes:
    study = _parse_study(study_json)

    def run_stage(parts: Sequence[Part[object]]) -> list[object]:
        return [contexts[part.model].task(part.work).call(cache) for part in parts]

    run_stage([Part(model, partial(rows.verify, study.names[model])) for model, rows in known_rows.items()])
    result = to_json(run_stages(method.compute(study), run_stage))
    if len(result) > MAX_RESULT_MB * MB:
        message = f"The result is larger than {MAX_RESULT_MB} MB. Send fewer records or features, or create a job."
        raise LimitExceeded(message, "analysis.records")
    return result
