"""`Challenger`, and its stages. Its options are in `options.py`."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import ConfigDict

from explain.core.forecast import Clock, Forecast, JobSize
from explain.core.parts import Part, divide
from explain.core.result import ModelResult
from explain.core.stages import Stages, run_batches, run_both, run_part, run_parts
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.methods.challenger.candidates import DEFAULT_LEARNERS, Candidate
from explain.methods.challenger.checks import check_request
from explain.methods.challenger.comparison import Evaluation, compare
from explain.methods.challenger.evaluation import ContenderSpec, SplitSpec, evaluate, refine_on_all_rows
from explain.methods.challenger.forecast import MIN_TIMED_ROWS, timed_forecast, untimed_forecast
from explain.methods.challenger.options import ChallengerOptions, Setup
from explain.methods.challenger.preflight import DataSummary, summarize_data
from explain.methods.challenger.result import ChallengerResult
from explain.methods.challenger.target import read_target

# Rough costs in nanoseconds. They decide only how many splits go into one part.
BLACK_BOX_COST = 1e9
WHITE_BOX_FIXED_COST = 1e6
TREE_COST_PER_CELL = 100
LINEAR_COST_PER_CELL = 20
# A linear model's normal equations add a nanosecond to each cell for every so many columns.
COLUMNS_PER_EXTRA_NANOSECOND = 5
# One cross-validation costs about this many fits.
FITS_PER_CROSS_VALIDATION = 2.5
# The default refinements are one for each feature, and about this many more.
N_OTHER_REFINEMENTS = 5


class Challenger(ChallengerOptions):
    """Ask whether a readable model would do as well as the black box, and hand over the best one.

    The black box and several white boxes (trees, linear and additive models) are fitted and scored on the same splits
    of the data. The black box is your model, refitted on each split, or gradient boosting if you give none. A test of
    non-inferiority on the paired differences gives each candidate a verdict: better, no_worse, inconclusive or worse.
    Its margin is a share of what the black box gains over a constant prediction. The best white box is selected by
    cross-validation within the training rows, and is refitted on all rows.

    References
    ----------
    Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning, 52(3).

    Rudin (2019). Stop explaining black box machine learning models for high stakes decisions and use interpretable
    models instead. Nature Machine Intelligence, 1(5).

    Examples
    --------
    >>> from explain import Challenger, Explainer, demo
    >>> flats = demo.flats()
    >>> result = Explainer(demo.models()["linear"], flats, target="rent").run(Challenger(n_splits=5))
    >>> result.contenders[0].name, result.contenders[0].verdict
    ('regression_tree', 'worse')
    >>> result.best.name, result.best.verdict
    ('additive', 'better')
    >>> result.estimator().predict(flats.head(3)).shape
    (3,)
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "challenger", "n_splits": 10}]})

    method: Literal["challenger"] = "challenger"

    def check(self, study: Study) -> None:
        # Not `super().check`, which refuses classes that the model does not know. Here those may be dropped.
        check_request(self, study)
        if not study.awaits_subset:
            self.check_positive_class(study)

    def class_lists(self, study: Study) -> list[list[str]]:
        """The target's classes, without the dropped ones."""
        classes = read_target(study, self.task, self.drop_classes).classes
        return [classes] if classes else []

    def job_size(self, study: Study) -> JobSize:
        return "large"  # It fits many models, however few the rows.

    def forecast(self, study: Study, clock: Clock) -> Stages[Forecast]:
        study = yield from self._on_subset(study)
        setup = Setup.of(self, study)
        n_splits = len(self.splits) if self.splits else setup.n_splits
        n_rows = min(study.dataset.n_rows, self.n_rows or study.dataset.n_rows)
        if n_rows < MIN_TIMED_ROWS:
            forecast = untimed_forecast(n_splits)
        else:
            candidates = _candidates(setup)
            contenders = [_black_box(setup, study, candidates), *candidates]
            work = partial(timed_forecast, setup, contenders, n_rows, n_splits, clock)
            forecast = yield from run_part(Part(_model_index(setup), work))
        # No option makes fewer or smaller splits of those that the request gives.
        return replace(forecast, reductions=[]) if self.splits else forecast

    def stages(self, study: Study) -> Stages[ChallengerResult]:
        # The description that an older release stored lacks the deviance, so the model itself is asked.
        deviance_power = (yield from run_part(Part(0, _deviance_power))) if study.models else None
        setup = Setup.of(self, study, deviance_power)
        given_splits = [SplitSpec(number, np.array(rows)) for number, rows in enumerate(self.splits or [])]
        summary = yield from run_part(Part(_model_index(setup), partial(summarize_data, setup, given_splits)))
        splits = given_splits or [SplitSpec(number) for number in range(summary.n_splits)]

        candidates = _candidates(setup)
        black_box = _black_box(setup, study, candidates)
        baseline = _baseline(setup, candidates)
        # The black box is the slowest. It goes first, so that no worker is left alone with it at the end.
        contenders = [black_box, *candidates]
        if baseline not in candidates:
            contenders.append(baseline)
        evaluations = yield from _evaluate_all(setup, contenders, splits, summary)

        of_candidates = evaluations[1 : 1 + len(candidates)]
        work = partial(compare, setup, of_candidates, evaluations[0], evaluations[contenders.index(baseline)])
        comparison = yield from run_part(Part(_model_index(setup), work))
        return ChallengerResult(
            n_rows=len(summary.sample),
            notes=summary.sample.notes + summary.notes + comparison.notes,
            provenance=self.provenance(study, metric=setup.metric, margin=comparison.margin, n_splits=setup.n_splits),
            models=[ModelResult(name=study.names[0], engine="predict", scale=model.scale) for model in study.models],
            task=setup.target.kind,
            classes=setup.target.classes,
            metric=setup.metric,
            margin=comparison.margin,
            constant=comparison.constant,
            deviance_power=setup.deviance_power,
            n_splits=summary.n_splits,
            black_box=black_box.name,
            contenders=comparison.contenders,
            best=comparison.best,
        )


def _deviance_power(workspace: Workspace) -> float | None:
    return workspace.model.info.deviance_power


def _model_index(setup: Setup) -> int | None:
    """Every part needs the model, if there is one, since the columns are read as that model takes them."""
    return 0 if setup.has_model else None


def _candidates(setup: Setup) -> list[ContenderSpec]:
    candidates = setup.candidates()
    n_white_boxes = sum(candidate.is_white_box for candidate in candidates)
    return [ContenderSpec(str(candidate.name), candidate, needs_cv_score=n_white_boxes > 1) for candidate in candidates]


def _black_box(setup: Setup, study: Study, candidates: list[ContenderSpec]) -> ContenderSpec:
    learner = setup.options.black_box
    name = study.names[0] if study.models else learner
    if any(candidate.name == name for candidate in candidates):
        name += " (black box)"
    return ContenderSpec(name, None if study.models else Candidate(name=name, learner=learner))


def _baseline(setup: Setup, candidates: list[ContenderSpec]) -> ContenderSpec:
    """The plain tree: the first candidate that is an unrefined one, or else one with the default settings."""
    learner = DEFAULT_LEARNERS[setup.target.kind][0]
    for spec in candidates:
        if spec.candidate and spec.candidate.learner == learner and not spec.candidate.refine:
            return spec
    return ContenderSpec(learner, Candidate(name=learner, learner=learner))


def _evaluate_all(
    setup: Setup, contenders: list[ContenderSpec], splits: list[SplitSpec], summary: DataSummary
) -> Stages[list[Evaluation]]:
    """One stage: every contender on every split, and the refining of candidates on all rows."""
    model = _model_index(setup)
    batches = []
    refining_parts = {}
    for index, contender in enumerate(contenders):
        blocks = divide(len(splits), _cost_of_a_split(contender, summary), min_rows=1)
        batches.append([Part(model, partial(evaluate, setup, contender, splits[block]), index) for block in blocks])
        if contender.candidate and contender.candidate.refine:
            refining_parts[index] = Part(model, partial(refine_on_all_rows, setup, contender.candidate), index)

    answers, refined = yield from run_both(run_batches(batches), run_parts(list(refining_parts.values())))
    refined_by_index = dict(zip(refining_parts, refined, strict=True))
    evaluations = []
    for index, contender in enumerate(contenders):
        results = [result for block in answers[index] for result in block]
        evaluations.append(Evaluation(contender, results, refined_by_index.get(index)))
    return evaluations


def _cost_of_a_split(contender: ContenderSpec, summary: DataSummary) -> float:
    """Roughly, the nanoseconds that one split takes."""
    candidate = contender.candidate
    if candidate is None or not candidate.is_white_box:
        return BLACK_BOX_COST

    cost_per_row: float
    if "tree" in candidate.learner:
        cost_per_row = TREE_COST_PER_CELL * summary.n_features
    else:
        n_columns = summary.n_one_hot_columns
        cost_per_row = n_columns * (LINEAR_COST_PER_CELL + n_columns / COLUMNS_PER_EXTRA_NANOSECOND)
    cost_of_a_fit = WHITE_BOX_FIXED_COST + cost_per_row * len(summary.sample)

    if candidate.refine:
        n_refinements = len(candidate.listed_refinements) or summary.n_features + N_OTHER_REFINEMENTS
        n_cross_validations = 1 + n_refinements
    else:
        n_cross_validations = 1 if contender.needs_cv_score else 0
    return cost_of_a_fit * (1 + FITS_PER_CROSS_VALIDATION * n_cross_validations)
