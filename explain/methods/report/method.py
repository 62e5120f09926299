"""The options of `Report`, and which methods it runs in which order."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from explain.core.case_method import DrawnRows
from explain.core.dimensions import Dimensions
from explain.core.method import FeatureMethod, Method, no_details
from explain.core.plan import common_notes
from explain.core.references import ColumnKey, KeysAreColumns
from explain.core.result import ModelResult, Result
from explain.core.stages import Stages
from explain.core.study import REFERENCE, Study
from explain.core.threshold import Threshold, check_threshold
from explain.methods.calibration import Calibration
from explain.methods.compare import Compare
from explain.methods.fairness import Fairness
from explain.methods.fairness.method import Columns
from explain.methods.performance import Performance
from explain.methods.report.labels import check_labels, labelled
from explain.methods.report.notes import failure_notes, section_notes
from explain.methods.report.on_features import likely_requests, sections_on_features
from explain.methods.report.result import ReportResult, SectionResult
from explain.methods.report.sections import MAX_AUTO_ROWS, Failure, Sections, run_all
from explain.methods.report.summary import headlines_by_method, on_what_is_covered, summarize
from explain.methods.surrogates import SurrogateTree
from explain.methods.weak_spots import WeakSpots

DisplayText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


class Report(FeatureMethod[ReportResult]):
    """Validate and explain a model on one page, which opens with a summary for a reviewer.

    With a target it has performance, calibration, weak spots and importance. It has fairness if `by` names groups, and
    what has changed if there is a reference table. Then come the top features' effects, their interactions and a
    surrogate tree. A section that fails leaves a note, and the others go on. `to_html` gives it all as one page.

    Examples
    --------
    >>> from explain import Explainer, Report, demo
    >>> report = Explainer(demo.models()["linear"], demo.flats(), target="rent").run(Report(n_top=2))
    >>> [section.method for section in report.sections][:4]
    ['performance', 'calibration', 'weak_spots', 'permutation_importance']
    >>> report.to_html().lower().startswith("<!doctype html>")
    True
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "report"}]})

    method: Literal["report"] = "report"
    n_rows: DrawnRows = "auto"  # type: ignore[assignment]
    """The most rows to use, drawn at random; null for every row. `auto` is 100,000 for the sections that validate,
    and 10,000 for those that explain."""
    n_top: Annotated[int, Field(ge=1, le=12)] = 6
    """How many features, the most important, have their effects and interactions shown."""
    by: Columns | None = None
    """Columns whose groups are compared for fairness. The first also divides performance into segments."""
    threshold: Threshold = None
    title: DisplayText | None = None
    """The page's title."""
    labels: Annotated[dict[ColumnKey, DisplayText], KeysAreColumns] = Field(default_factory=dict)
    """A readable name for any column. Sentences, charts and the page use it; the data keep the column's own."""

    has_several_long_stages = True
    uses_reference = True

    def check(self, study: Study) -> None:
        super().check(study)
        check_labels(self.labels, study)
        check_threshold(self.threshold, study)
        if study.roles.target is not None:
            Performance().check(study)
        if self.by is not None:
            Fairness(by=self.by).check(study)

    def n_predictions(self, dimensions: Dimensions) -> float:
        sections = self._sections(dimensions.study)
        methods: list[Method[SectionResult]] = [*self._validations(dimensions.study), SurrogateTree()]
        if REFERENCE in dimensions.study.tables:
            methods.append(Compare())
        requests: list[Method[Result]] = [sections.request(method) for method in methods]
        requests += likely_requests(sections, self.features, self.n_top, dimensions)
        return sum(request.n_predictions(dimensions) for request in requests)

    def stages(self, study: Study) -> Stages[ReportResult]:
        on_most_rows = self.model_copy(update={"n_rows": self._most_rows(study)})
        plans = yield from on_most_rows.plan_models(study, no_details)
        sample = plans[0].sample

        sections = self._sections(study)
        runs = [sections.run(method) for method in self._validations(study)]
        if REFERENCE in study.tables:
            runs += [sections.run_on_model(Compare(), plan.index) for plan in plans]
        runs.append(sections_on_features(sections, self.features, self.n_top))
        runs.append(sections.run(SurrogateTree(features=self.features)))
        outcomes = yield from run_all(runs)

        results = [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
        failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
        if not results:
            raise failures[0].error
        notes = failure_notes(failures) + common_notes(sample, plans) + section_notes(results, study, len(sample))
        return ReportResult(
            n_rows=len(sample),
            notes=list(dict.fromkeys(notes)),
            provenance=self.provenance(study),
            models=[ModelResult(name=plan.name, engine=plan.engine, scale=plan.outputs.scale) for plan in plans],
            summary=self._summary(results, failures, study),
            sections=results,
        )

    def _resolve_n_rows(self, study: Study) -> int | None:
        """The rows of the sections that explain, which take most of the time."""
        return SurrogateTree().n_rows if self.n_rows == "auto" else self.n_rows

    def _most_rows(self, study: Study) -> int | None:
        has_validation = bool(self._validations(study)) or REFERENCE in study.tables
        return MAX_AUTO_ROWS if self.n_rows == "auto" and has_validation else self._resolve_n_rows(study)

    def _sections(self, study: Study) -> Sections:
        return Sections(study, self.seed, self.n_rows)

    def _validations(self, study: Study) -> list[Method[SectionResult]]:
        methods: list[Method[SectionResult]] = []
        if study.roles.target is not None:
            methods.append(Performance(by=self.by[0] if self.by else None, threshold=self.threshold))
            if all(model.scale != "score" for model in study.models):
                methods.append(Calibration(features=self.features))
            methods.append(WeakSpots(features=self.features))
        if self.by is not None:
            methods.append(Fairness(by=self.by, threshold=self.threshold))
        return methods

    def _summary(self, results: list[SectionResult], failures: list[Failure], study: Study) -> list[str]:
        coverage = on_what_is_covered(study.roles, [failure.heading for failure in failures], self.labels)
        shown = [labelled(result, self.labels) for result in results]
        return summarize([coverage, *headlines_by_method(shown)])
