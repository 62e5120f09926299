"""The options of `Report`, and which methods it runs in which order."""

from collections import Counter
from typing import Annotated, Literal, TypeVar

from pydantic import ConfigDict, Field

from explain.core.dimensions import Dimensions
from explain.core.method import FeatureMethod, Method, no_details
from explain.core.plan import common_notes
from explain.core.result import ModelResult, Result
from explain.core.stages import Stages, run_concurrently
from explain.core.study import Study
from explain.errors import ExplainError
from explain.methods.ale import Ale
from explain.methods.interactions import Interactions, InteractionsResult
from explain.methods.partial_dependence import PartialDependence, PartialDependenceResult
from explain.methods.partial_dependence_2d import PartialDependence2D, PartialDependence2DResult
from explain.methods.performance import Performance
from explain.methods.permutation_importance import PermutationImportance, PermutationImportanceResult
from explain.methods.report.failures import result_or_error
from explain.methods.report.result import ReportResult, SectionResult
from explain.methods.surrogates import SurrogateTree
from explain.plotting.view import heading_of, view_of
from explain.values import Note
from explain.wording import joined

R = TypeVar("R", bound=Result)

# Interactions cost the square of the rows. This many rank features and pairs well, and smooth a surface.
N_FEW_ROWS = 200
ROUGH_GRID_SIZE = 10
SURFACE_GRID_SIZE = 15
N_PAIRED_FEATURES = 4
MAX_N_ICE = 40
# A pair gets a picture if its stronger feature's interactions make up this share of the variance.
NOTABLE_H2 = 0.01

# Each section's result or error, by the class of its result, in the order of the page.
Outcomes = dict[type[Result], SectionResult | ExplainError]


class Report(FeatureMethod[ReportResult]):
    """Run a whole analysis: performance, importance, the top features' effects, interactions and a surrogate tree.

    Importance picks the features whose effects and interactions are shown. Accumulated local effects are added where
    features are correlated, and a surface for the strongest interaction. A section that fails leaves a note, and the
    others go on. `to_html` gives it all as one page.

    Examples
    --------
    >>> from explain import Explainer, Report, demo
    >>> report = Explainer(demo.models()["linear"], demo.flats(), target="rent").run(Report(n_top=2))
    >>> [section.method for section in report.sections][:3]
    ['performance', 'permutation_importance', 'partial_dependence']
    >>> report.to_html().lower().startswith("<!doctype html>")
    True
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "report"}]})

    method: Literal["report"] = "report"
    n_top: Annotated[int, Field(ge=1, le=12)] = 6
    """How many features, the most important, have their effects and interactions shown."""

    has_several_long_stages = True

    def check(self, study: Study) -> None:
        super().check(study)
        if study.roles.target is not None:
            Performance().check(study)

    def n_predictions(self, dimensions: Dimensions) -> float:
        top = dimensions.features_among(self.features, self.n_top)
        on_all_rows: list[Method[Result]] = [SurrogateTree()]
        on_few_rows: list[Method[Result]] = []
        if dimensions.study.roles.target is None:
            on_few_rows.append(PartialDependence(features=self.features, grid_size=ROUGH_GRID_SIZE))
        else:
            on_all_rows += [Performance(), PermutationImportance(features=self.features)]
        if top:
            on_all_rows.append(PartialDependence(features=top))
            on_few_rows.append(Interactions(features=top, n_top=N_PAIRED_FEATURES))
        # These two sections depend on what the others find.
        if len(top) > 1 and dimensions.choice != "cheapest":
            on_all_rows.append(Ale(features=top))
            on_few_rows.append(PartialDependence2D(pairs=[(top[-2], top[-1])], grid_size=SURFACE_GRID_SIZE))
        sections = [self._as_section(method, None) for method in on_all_rows]
        sections += [self._as_section(method, N_FEW_ROWS) for method in on_few_rows]
        return sum(section.n_predictions(dimensions) for section in sections)

    def stages(self, study: Study) -> Stages[ReportResult]:
        plans = yield from self.plan_models(study, no_details)
        sample = plans[0].sample

        runs = []
        if study.roles.target is not None:
            runs.append(self._section(Performance(), study))
        runs.append(self._sections_on_features(study))
        runs.append(self._section(SurrogateTree(features=self.features), study))
        outcomes = yield from _run_all(runs)

        sections = [outcome for outcome in outcomes.values() if not isinstance(outcome, ExplainError)]
        if not sections:
            raise next(outcome for outcome in outcomes.values() if isinstance(outcome, ExplainError))
        notes = _failure_notes(outcomes) + common_notes(sample, plans) + _section_notes(sections, study, len(sample))
        return ReportResult(
            n_rows=len(sample),
            notes=list(dict.fromkeys(notes)),
            provenance=self.provenance(study),
            models=[ModelResult(name=plan.name, engine=plan.engine, scale=plan.outputs.scale) for plan in plans],
            sections=sections,
        )

    def _as_section(self, method: Method[R], max_rows: int | None) -> Method[R]:
        """The method with the report's seed, on the report's rows or at most `max_rows`."""
        n_rows = min(filter(None, [self.n_rows, max_rows]), default=None)
        return method.model_copy(update={"seed": self.seed, "n_rows": n_rows})

    def _section(self, method: Method[SectionResult], study: Study, max_rows: int | None = None) -> Stages[Outcomes]:
        method = self._as_section(method, max_rows)

        def checked_stages() -> Stages[SectionResult]:
            method.check(study)
            return (yield from method.stages(study))

        outcome = yield from result_or_error(checked_stages())
        return {method.result_type(): outcome}

    def _sections_on_features(self, study: Study) -> Stages[Outcomes]:
        """Importance, and then the effects and interactions of the top features."""
        outcomes: Outcomes = {}
        if study.roles.target is not None:
            outcomes = yield from self._section(PermutationImportance(features=self.features), study)
        importance = outcomes.get(PermutationImportanceResult)
        if isinstance(importance, PermutationImportanceResult):
            ranked = _rank_by_importance(importance)
        else:
            ranked = yield from self._rank_by_effect(study)

        top = ranked[: self.n_top]
        runs = [self._effects(study, top)]
        if len(study.features) > 1:
            runs.append(self._interactions(study, top))
        return outcomes | (yield from _run_all(runs))

    def _rank_by_effect(self, study: Study) -> Stages[list[str]]:
        """The features, starting with the one whose rough partial dependence moves most."""
        rough = PartialDependence(features=self.features, n_ice=0, grid_size=ROUGH_GRID_SIZE)
        outcomes = yield from self._section(rough, study, N_FEW_ROWS)
        curves = outcomes[PartialDependenceResult]
        if isinstance(curves, ExplainError):
            return self.features or study.features
        return list(view_of(curves).chart_options().features)

    def _effects(self, study: Study, top: list[str]) -> Stages[Outcomes]:
        """Partial dependence misleads where features are correlated, so local effects then stand beside it."""
        n_ice = min(MAX_N_ICE, PartialDependence(features=top).resolve_n_ice(study))
        outcomes = yield from self._section(PartialDependence(features=top, n_ice=n_ice), study)
        curves = outcomes[PartialDependenceResult]
        if isinstance(curves, ExplainError) or any(note.code == "tied-features" for note in curves.notes):
            outcomes |= yield from self._section(Ale(features=top), study)
        return outcomes

    def _interactions(self, study: Study, top: list[str]) -> Stages[Outcomes]:
        outcomes = yield from self._section(Interactions(features=top, n_top=N_PAIRED_FEATURES), study, N_FEW_ROWS)
        interactions = outcomes[InteractionsResult]
        pair = _notable_pair(interactions) if isinstance(interactions, InteractionsResult) else None
        if pair is not None:
            surface = PartialDependence2D(pairs=[pair], grid_size=SURFACE_GRID_SIZE)
            outcomes |= yield from self._section(surface, study, N_FEW_ROWS)
        return outcomes


def _run_all(runs: list[Stages[Outcomes]]) -> Stages[Outcomes]:
    by_run = yield from run_concurrently(dict(enumerate(runs)))
    outcomes: Outcomes = {}
    for of_run in by_run.values():
        outcomes |= of_run
    return outcomes


def _rank_by_importance(result: PermutationImportanceResult) -> list[str]:
    """Each model has an equal say, whatever the size of its losses."""
    votes: Counter[str] = Counter()
    for model in result.models:
        largest = max((abs(row.difference) for row in model.importances), default=0) or 1
        votes.update({row.feature: row.difference / largest for row in model.importances})
    return [feature for feature, _ in votes.most_common()]


def _notable_pair(result: InteractionsResult) -> tuple[str, str] | None:
    """The strongest pair of the first model that has a notable one."""
    for model in result.models:
        if model.pairs and max(model.overall[0].h2.values()) >= NOTABLE_H2:
            return model.pairs[0].features
    return None


def _failure_notes(outcomes: Outcomes) -> list[Note]:
    return [
        Note(code="section-failed", message=f"{heading_of(result_type)} could not be computed. {outcome}")
        for result_type, outcome in outcomes.items()
        if isinstance(outcome, ExplainError)
    ]


def _section_notes(sections: list[SectionResult], study: Study, n_rows: int) -> list[Note]:
    """The sections' own notes, with one on correlated features and one on sampling in place of many."""
    found = [note for section in sections for note in section.notes]
    notes = [note for note in found if note.code not in ("sampled", "tied-features")]
    # Each section names the correlations among its own features, and the first looks at the most.
    notes += [note for note in found if note.code == "tied-features"][:1]
    if study.roles.target is None:
        message = "Without a target, performance and importance are left out. Features are ranked by their effects."
        notes.append(Note(code="no-target", message=message))
    on_few_rows = [
        section for section in sections if isinstance(section, InteractionsResult | PartialDependence2DResult)
    ]
    if on_few_rows and on_few_rows[0].n_rows < n_rows:
        headings = joined(f"“{heading_of(type(section))}”" for section in on_few_rows)
        message = f"For {headings}, a random sample of {on_few_rows[0].n_rows:,} rows was used."
        notes.append(Note(code="sampled", message=message))
    return notes
