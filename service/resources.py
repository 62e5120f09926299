"""The bodies of requests and responses that only the server needs. `explain.resources` has those of the client too."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from explain.core.reproduction import KnownCases
from explain.methods import AnyResult
from explain.models.adapters.remote.description import RemoteModel
from explain.models.hints import ModelHints
from explain.resources import JobLifecycle, JobRequest
from explain.tags import Tags
from service.problems import Problem


class ModelForm(KnownCases, ModelHints):
    """The fields beside an uploaded model."""

    @model_validator(mode="before")
    @classmethod
    def _nest_single_prediction(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """With a field for each record, a classifier's prediction for a single record looks like the whole list."""
        predictions = fields.get("predictions", [])
        is_flat = not any(isinstance(prediction, list) for prediction in predictions)
        if len(fields.get("records", [])) == 1 and len(predictions) > 1 and is_flat:
            return fields | {"predictions": [predictions]}
        return fields

    @property
    def hints(self) -> ModelHints:
        return ModelHints(**{field: getattr(self, field) for field in ModelHints.model_fields})

    @property
    def cases(self) -> KnownCases:
        return KnownCases(records=self.records, predictions=self.predictions)


class RemoteUpload(RemoteModel):
    """A model behind a URL, as the JSON body of an upload."""

    tags: Tags = Field({})


class JobState(JobLifecycle):
    """A job without its request and its result."""

    error: Problem | None
    """Why it failed."""


class JobSummary(JobRequest, JobState):
    """A job without its result."""


class Job(JobSummary):
    """A request with its defaults filled in, and what came of it."""

    result: AnyResult | None


class Chart(BaseModel):
    """A Vega-Lite specification, with its data inside. `$schema` describes its other keys."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    json_schema: str = Field(alias="$schema")
    description: str
    """The titles of its figures."""
