"""A method is one frozen class. Its fields are the Python keywords, the JSON keys and the command's flags."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

from pydantic import ConfigDict, Field, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from explain.core import docstrings
from explain.core.dimensions import Dimensions
from explain.core.forecast import (
    MAX_SMALL_PREDICTIONS,
    Clock,
    Forecast,
    JobSize,
    Options,
    combine,
    forecast_model,
    round_numbers_below,
)
from explain.core.parts import Part
from explain.core.plan import ModelPlan
from explain.core.positive_class import choose_positive_class, class_lists, known_class
from explain.core.provenance import Provenance
from explain.core.reference import check_reference
from explain.core.references import ColumnName, Labels
from explain.core.result import Result
from explain.core.sampling import Sample
from explain.core.stages import Stages, run_parts
from explain.core.study import DATASET, Study
from explain.core.subset import subset_note, with_subset
from explain.core.target import check_codes, check_target
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, LimitExceeded
from explain.stats.outputs import Outputs
from explain.values import Value

Result_co = TypeVar("Result_co", bound=Result, covariant=True)
Details = TypeVar("Details")

RowLimit = Annotated[
    Annotated[int, Field(ge=1)] | None, Field(description="The most rows to use, drawn at random; null for every row.")
]

# Ten times all rows of a 1,000,000 x 50 table at 50 grid points.
MAX_PREDICTIONS = 25_000_000_000
# Fewer rows than this are not worth suggesting in place of a request that would take too long.
MIN_SUGGESTED_ROWS = 10


def no_details(workspace: Workspace, sample: Sample) -> None:
    """What a method with nothing of its own to prepare gives `plan_models`."""


def check_scored_target(study: Study) -> None:
    """Refuse a target against which the models' errors cannot be measured."""
    target = study.roles.target
    assert target is not None
    for model in study.models:
        check_codes(study.tables[DATASET].column(target), model, is_scored=True)
    study.check_target_is_no_feature()
    for model in study.models:
        outputs = Outputs(model.scale, model.classes, study.roles.class_order)
        check_target(study.dataset.column(target), outputs, with_labels=not study.awaits_subset)


class Method(Value, Generic[Result_co]):
    """The options of one analysis, and how to compute it. Its type argument is the class of its result."""

    # A DataFrame's columns may be numbered. `matched` validates an instance anew.
    model_config = ConfigDict(coerce_numbers_to_str=True, revalidate_instances="always")

    method: str
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes every random draw."""
    n_rows: RowLimit = 10_000

    needs_target: ClassVar[bool] = False
    needs_model: ClassVar[bool] = True
    needs_engine: ClassVar[bool] = True
    """False if it only calls the model's own `predict`, which spares choosing and checking an engine."""
    breaks_correlations: ClassVar[bool] = False
    """Whether it gives rows values from anywhere in a column, which misleads where features are correlated."""
    has_several_long_stages: ClassVar[bool] = False
    """Whether the time that one stage takes says little of the whole."""
    uses_reference: ClassVar[bool] = False
    """Whether it reads the reference table, if there is one."""
    gated_field: ClassVar[str | None] = None
    """A figure of its result that should stay low. Its command then has the flag `--fail-above`."""
    n_models_in_example: ClassVar[int] = 1
    """On how many models the example in its schema runs."""
    prepared_from: ClassVar[tuple[str, ...] | None] = None
    """If it can answer for `records` at once, without a job: the options on which all that it keeps depends."""

    @abstractmethod
    def stages(self, study: Study) -> Stages[Result_co]:
        """Compute the result. The study has passed `check`, and its `positive_class` is settled."""

    def compute(self, study: Study) -> Stages[Result_co]:
        """Settle the rows that `where` keeps and the positive class, and then go through the method's own stages."""
        study = yield from self._on_subset(study)
        positive_class = yield from choose_positive_class(study, self.class_lists(study))
        roles = study.roles.model_copy(update={"positive_class": positive_class})
        result = yield from self.stages(study.model_copy(update={"roles": roles}))
        if study.roles.where is None:
            return result
        note = subset_note(study)
        return result.model_copy(update={"notes": [note, *(other for other in result.notes if other != note)]})

    def _on_subset(self, study: Study) -> Stages[Study]:
        """The study with its `subset`. The checks that had to wait for it run now."""
        if study.awaits_subset:
            study = yield from with_subset(study)
            self.check(study)
        return study

    def class_lists(self, study: Study) -> list[list[str]]:
        """The classes among which the positive one is chosen: a list for each classifier."""
        return class_lists(study)

    def matched(self, labels: Labels) -> Self:
        """These options with the dataset's own spelling of each column. Refuses index labels in place of positions."""
        return self.model_validate(self, context=labels)

    def check_positive_class(self, study: Study) -> None:
        if study.roles.positive_class is not None:
            known_class(study.roles.positive_class, self.class_lists(study))

    def check_before_rows(self, study: Study) -> None:
        """`check`, for a caller that has read no row. The rows that `where` keeps may be within a limit."""
        try:
            self.check(study)
        except LimitExceeded:
            if not study.awaits_subset:
                raise

    def check(self, study: Study) -> None:
        """Refuse what the metadata shows to be wrong."""
        if self.needs_model and not study.models:
            raise InvalidRequest(f"{self.method} needs at least one model.", "model_ids")
        study.check()
        if self.uses_reference:
            check_reference(study)
        study.check_class_order()
        self.check_positive_class(study)
        if self.needs_target:
            if study.roles.target is None:
                raise InvalidRequest(f"{self.method} measures error, so it needs a target column.", "target")
            check_scored_target(study)
        elif study.roles.target is not None:
            for model in study.models:
                check_codes(study.tables[DATASET].column(study.roles.target), model, is_scored=False)

    def _resolve_n_rows(self, study: Study) -> int | None:
        """A method whose default `n_rows` depends on the study overrides this."""
        return self.n_rows

    def _with_n_rows(self, study: Study) -> Self:
        """A copy whose `n_rows` is a count or None."""
        return self.model_copy(update={"n_rows": self._resolve_n_rows(study)})

    def check_size(self, study: Study, per_row: int, options: str) -> None:
        """Refuse a request for too many predictions. `options` names those that the user could reduce."""
        n_rows = min(study.dataset.n_rows, self.n_rows or study.dataset.n_rows)
        size = n_rows * per_row * len(study.models)
        if size > MAX_PREDICTIONS:
            message = f"This needs {size:,} predictions, and the limit is {MAX_PREDICTIONS:,}. Reduce {options}."
            raise LimitExceeded(message, "analysis")

    def n_predictions(self, dimensions: Dimensions) -> float:
        """About how many distinct rows it will have one model predict. The forecast of its time rests on this."""
        return dimensions.rows_up_to(self.n_rows)

    def smaller_options(self, study: Study) -> list[Options]:
        """Ever smaller requests, of which one may be suggested if this one would take too long."""
        n_rows = min(study.dataset.n_rows, self._resolve_n_rows(study) or study.dataset.n_rows)
        return [{"n_rows": smaller} for smaller in round_numbers_below(n_rows, MIN_SUGGESTED_ROWS)]

    def job_size(self, study: Study) -> JobSize:
        """What the metadata shows of how long it takes."""
        method = self._with_n_rows(study)
        counts = [method.n_predictions(Dimensions.of(study, model)) for model in range(len(study.models))]
        return "small" if sum(counts) <= MAX_SMALL_PREDICTIONS else "unknown"

    def forecast(self, study: Study, clock: Clock) -> Stages[Forecast]:
        """Time the models with `clock`, and work out how long `compute` will take."""
        study = yield from self._on_subset(study)
        method = self._with_n_rows(study)
        reduced = [(options, method.model_copy(update=options)) for options in method.smaller_options(study)]
        parts = [
            Part(model, partial(forecast_model, method, reduced, Dimensions.of(study, model), clock))
            for model in range(len(study.models))
        ]
        return combine((yield from run_parts(parts)))

    def plan_models(
        self, study: Study, prepare: Callable[[Workspace, Sample], Details]
    ) -> Stages[list[ModelPlan[Details]]]:
        """The usual first stage: bind each model and draw the rows. `prepare` makes each plan's `details`."""
        plan = partial(self._plan_model, prepare, study.roles.positive_class)
        parts = [Part(index, partial(plan, index, name)) for index, name in enumerate(study.names)]
        return run_parts(parts)

    def _sample(self, workspace: Workspace) -> Sample:
        """The rows to use."""
        return workspace.sample(self.n_rows, self.seed, labelled=self.needs_target)

    def _plan_model(
        self,
        prepare: Callable[[Workspace, Sample], Details],
        positive_class: str | None,
        index: int,
        name: str,
        workspace: Workspace,
    ) -> ModelPlan[Details]:
        sample = self._sample(workspace)
        has_offset = workspace.roles.offset is not None  # Only an engine adds it.
        bound = workspace.bound if self.needs_engine or has_offset else None
        return ModelPlan(
            index=index,
            name=name,
            features=workspace.binding.features,
            engine=bound.engine.name if bound else "predict",
            cost=bound.engine.cost if bound else 0.0,
            grid_cost=bound.engine.cost / bound.engine.grid_speedup if bound else 0.0,
            outputs=replace(workspace.outputs, positive_class=positive_class),
            sample=sample,
            notes=workspace.binding.notes + (bound.notes if bound else []),
            correlated_pairs=workspace.correlated_pairs if self.breaks_correlations else [],
            details=prepare(workspace, sample),
        )

    def provenance(self, study: Study, **resolved: object) -> Provenance:
        """For the result. `resolved` holds the values that the method chose for options that were left to it."""
        return Provenance.of(study, self.model_dump(mode="json") | resolved, self.uses_reference)

    @classmethod
    def result_type(cls) -> type[Result]:
        """The class that the method names as its type argument, as in `Method[ShapResult]`."""
        generics = (getattr(base, "__pydantic_generic_metadata__", {}) for base in cls.__mro__)
        result: type[Result] = next(generic["args"][0] for generic in generics if generic.get("args"))
        return result

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        """List the options in the docstring, for `help`. Each is described once, beside its field."""
        if cls.__doc__:
            cls.__doc__ = docstrings.with_parameters(cls.__doc__, cls.model_fields)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        """Keep the docstring's Python sections out of the OpenAPI document and the command's help."""
        schema = handler(core_schema)
        handler.resolve_ref_schema(schema)["description"] = docstrings.introduction(cls.__doc__ or "")
        return schema


class FeatureMethod(Method[Result_co]):
    """A method that reports on features."""

    features: Annotated[list[ColumnName], Field(min_length=1)] | None = None
    """Columns of the dataset; by default, all that the models take, or of very many those that matter most."""

    def check(self, study: Study) -> None:
        super().check(study)
        study.require_features(self.features or [], "analysis.features")
