"""A method is one frozen class. Its fields are the Python keywords, the JSON keys and the command's flags."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import ConfigDict, Field

from explain.analysis.outputs import Outputs
from explain.analysis.parts import Part, Stages
from explain.analysis.result import ModelProvenance, Provenance, Result, versions
from explain.analysis.sampling import Sample
from explain.analysis.study import Study
from explain.analysis.truth import check_target
from explain.analysis.workspace import Workspace
from explain.engines.base import EngineName
from explain.errors import InvalidRequest, LimitExceeded
from explain.values import Note, Value

R = TypeVar("R", bound=Result, covariant=True)

RowLimit = Annotated[
    Annotated[int, Field(ge=1)] | None, Field(description="The most rows to use, drawn at random; null for every row.")
]

# Ten times all rows of a 1,000,000 x 50 table at 50 grid points.
MAX_PREDICTIONS = 25_000_000_000


@dataclass(frozen=True)
class Brief:
    """What the first stage learns of one model."""

    index: int
    name: str
    features: list[str]
    engine: EngineName
    cost: float
    """Roughly, nanoseconds for one varied prediction."""
    grid_cost: float
    """The same, for one point of a feature's grid."""
    outputs: Outputs
    sample: Sample
    notes: list[Note]
    ties: list[tuple[str, str]]
    """Pairs of closely tied features, if the method `mixes_rows`."""
    plan: Any
    """Whatever the method's `plan` returned."""

    @property
    def entry(self) -> dict[str, Any]:
        """The fields of `Entry`."""
        return {"name": self.name, "engine": self.engine, "scale": self.outputs.scale}

    def takes(self, features: Iterable[str]) -> list[str]:
        taken = set(self.features)
        return [feature for feature in features if feature in taken]

    def note(self, code: str, message: str) -> Note:
        return Note(code=code, message=f"{self.name}: {message}")


class Method(Value, Generic[R]):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A DataFrame's columns may be numbered.

    method: str
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes every random draw."""
    n_rows: RowLimit = 10_000

    needs_target: ClassVar[bool] = False
    needs_model: ClassVar[bool] = True
    needs_engine: ClassVar[bool] = True
    mixes_rows: ClassVar[bool] = False
    """Whether it gives rows values from anywhere in a column, which ties between features make impossible."""

    @abstractmethod
    def stages(self, study: Study) -> Stages[R]:
        """Compute the result. The study has passed `check`."""

    @classmethod
    def result_type(cls) -> type[Result]:
        """The class that the method names as its `R`."""
        generics = (getattr(base, "__pydantic_generic_metadata__", {}) for base in cls.__mro__)
        result: type[Result] = next(generic["args"][0] for generic in generics if generic.get("args"))
        return result

    def check(self, study: Study) -> None:
        """Refuse what the metadata shows to be wrong."""
        if self.needs_model and not study.models:
            raise InvalidRequest(f"{self.method} needs at least one model.", "model_ids")
        study.check()
        study.check_class_order()
        if not self.needs_target:
            return
        if study.roles.target is None:
            raise InvalidRequest(f"{self.method} measures error, so it needs a target column.", "target")
        for model in study.models:
            outputs = Outputs(model.scale, model.classes, study.roles.class_order)
            check_target(study.table.column(study.roles.target), outputs)

    def check_size(self, study: Study, per_row: int, options: str) -> None:
        """Refuse a request for more predictions than could be made in reasonable time."""
        n_rows = min(study.table.n_rows, self.n_rows or study.table.n_rows)
        if (size := n_rows * per_row * len(study.models)) > MAX_PREDICTIONS:
            message = f"This needs {size:,} predictions, and the limit is {MAX_PREDICTIONS:,}. Reduce {options}."
            raise LimitExceeded(message, "analysis")

    def plan(self, workspace: Workspace, sample: Sample) -> Any:
        """Work to do for each model in the first stage, such as choosing grids."""
        return None

    def briefs(self, study: Study) -> Stages[list[Brief]]:
        """The usual first stage: bind each model, fix the rows, and `plan`."""
        answers = yield [Part(index, self._survey) for index in range(len(study.models))]
        return [Brief(index, study.names[index], **answer) for index, answer in enumerate(answers)]

    def _survey(self, workspace: Workspace) -> dict[str, Any]:
        sample = workspace.sample(self.n_rows, self.seed, labelled=self.needs_target)
        bound = workspace.bound if self.needs_engine else None
        return {
            "features": workspace.binding.features,
            "engine": bound.engine.name if bound else "predict",
            "cost": bound.engine.cost if bound else 0.0,
            "grid_cost": bound.engine.cost / bound.engine.grid_saving if bound else 0.0,
            "outputs": workspace.outputs,
            "sample": sample,
            "notes": workspace.binding.notes + (bound.notes if bound else []),
            "ties": workspace.ties if self.mixes_rows else [],
            "plan": self.plan(workspace, sample),
        }

    def header(
        self,
        study: Study,
        sample: Sample,
        briefs: Sequence[Brief],
        notes: Iterable[Note] = (),
        resolved: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The fields of `Result`. `resolved` holds the options whose values were left to the method."""
        of_models = [brief.note(note.code, note.message) for brief in briefs for note in brief.notes]
        provenance = Provenance(
            **study.roles.model_dump(include={"target", "weights", "class_order"}),
            options={**self.model_dump(mode="json"), **(resolved or {})},
            dataset_hash=study.table.hash,
            models=[ModelProvenance(hash=m.hash, estimator=m.estimator, versions=m.versions) for m in study.models],
            versions=versions(),
        )
        return {"n_rows": len(sample), "notes": [*sample.notes, *of_models, *notes], "provenance": provenance}


class FeatureMethod(Method[R]):
    """A method that reports on features."""

    features: Annotated[list[str], Field(min_length=1)] | None = None
    """Columns of the dataset; by default, all that the models take."""

    def check(self, study: Study) -> None:
        super().check(study)
        study.require_features(self.features or [], "analysis.features")


def together(batches: Sequence[Sequence[Part]]) -> Stages[list[list[Any]]]:
    """Run batches of parts, usually one for each model, as one stage, and hand the answers back by batch."""
    answers = iter((yield [part for batch in batches for part in batch]))
    return [list(islice(answers, len(batch))) for batch in batches]
