"""One part: search for a block of cases, and have the model's own `predict` confirm each answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from explain.core.case_data import CaseData, case_ids, isolating_bad_records, read_cases
from explain.core.cases import Cases
from explain.core.workspace import Workspace
from explain.engines.base import FLOAT32_TOLERANCE
from explain.engines.offset import OFFSET
from explain.errors import ExplainError
from explain.methods.counterfactual.beam_search import BeamSearch
from explain.methods.counterfactual.candidates import all_candidates
from explain.methods.counterfactual.cells import cells_for
from explain.methods.counterfactual.exact_search import Outcome, exact_search
from explain.methods.counterfactual.moves import Answer, FreeFeature, Move
from explain.methods.counterfactual.options import Goal, Limit, SearchSettings
from explain.methods.counterfactual.result import Alternative, CaseCounterfactuals, Change, Status
from explain.methods.counterfactual.sentences import alternative_text
from explain.methods.counterfactual.target import Target
from explain.models.binding.columns import NewLevel
from explain.models.offsets import add_offsets
from explain.values import Cell, Floats, Ints

# If the model does not confirm an answer, the search must pass the goal by the next of these. The first few are within
# rounding, and so keep a proof. The others are for a classifier whose labels do not follow its probabilities.
LEADS = (0, 1e-9, FLOAT32_TOLERANCE, 1e-3, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True)
class SolvedBlock:
    cases: list[CaseCounterfactuals]
    scales: dict[str, float]
    with_too_many_levels: list[str]
    new_levels: list[NewLevel]


class _Predicted(NamedTuple):
    outputs: Floats
    label: int
    """The position of the predicted class."""


@dataclass
class _Case:
    """A case while it is being solved."""

    position: int
    """In the dataset, if it is a row."""
    row: Floats
    values: dict[str, Cell]
    moves: list[Move]
    target: Target = field(init=False)
    prediction: float = field(init=False)
    status: Status | None = None
    is_done: bool = False
    answers: list[Answer] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)
    n_unconfirmed: int = 0


def solve(settings: SearchSettings, cases: Cases, workspace: Workspace) -> SolvedBlock:
    solver = _Solver(settings, workspace)
    results = []
    new_levels = []
    for some, outcome in isolating_bad_records(solver.solve, cases):
        rows = some.rows.tolist() or [None] * len(some)
        ids = case_ids(workspace, some) or [None] * len(some)
        if isinstance(outcome, ExplainError):
            unusable = partial(CaseCounterfactuals, output=None, prediction=None, status=None, alternatives=[])
            results.append(unusable(row=rows[0], id=ids[0], error=str(outcome)))
            continue
        solved, data = outcome
        new_levels += data.new_levels
        results += map(_case_result, solved, rows, ids)
    scales = {name: free.scale for name, free in solver.free.items() if free.candidates.numbers is not None}
    never_changed = [feature for feature in solver.with_too_many_levels if feature not in settings.fixed]
    return SolvedBlock(results, scales, never_changed, new_levels)


def _case_result(case: _Case, row: int | None, id: Cell) -> CaseCounterfactuals:
    return CaseCounterfactuals(
        row=row,
        id=id,
        output=case.target.goal.output,
        prediction=case.prediction,
        error=None,
        status=case.status,
        alternatives=sorted(case.alternatives, key=lambda alternative: alternative.distance),
    )


class _Solver:
    def __init__(self, settings: SearchSettings, workspace: Workspace) -> None:
        self._settings = settings
        self._workspace = workspace
        self._engine = workspace.bound.engine
        candidates = workspace.keep("candidates", partial(all_candidates, workspace))
        self.with_too_many_levels = candidates.with_too_many_levels
        self.free = {
            name: FreeFeature.of(each, settings.limits.get(name, Limit()), settings.scales.get(name), workspace.binding)
            for name, each in candidates.by_feature.items()
            if name not in settings.fixed
        }
        self._cells = workspace.keep("cells", lambda: cells_for(self._engine, candidates.by_feature, self._any_row()))

    def solve(self, cases: Cases) -> tuple[list[_Case], CaseData]:
        """A call of the model itself takes longer than most searches. So the first search goes by the engine's
        prediction for each case, and one call then checks both the cases and their answers.
        """
        data = read_cases(self._workspace, cases)
        solved = self._start(cases, data)
        unchecked = solved
        while unchecked or not all(case.is_done for case in solved):
            searched = [(case, self._search(case)) for case in solved if not case.is_done]
            proposed = [(case, self._changes(case, outcome.answer)) for case, outcome in searched]
            own = self._own_predictions([*((case, []) for case in unchecked), *proposed])
            targets = [case.target for case, _ in searched]
            for case, of_case in zip(unchecked, own, strict=False):
                self._aim(case, of_case)
            for (case, outcome), (_, changes), target, of_answer in zip(
                searched, proposed, targets, own[len(unchecked) :], strict=True
            ):
                if not case.is_done and case.target.goal == target.goal:
                    self._accept(case, outcome, changes, of_answer)
            unchecked = []
        return solved, data

    def _any_row(self) -> Floats:
        row: Floats = self._workspace.bound.rows(self._workspace.sample(1, seed=0).rows)[0]
        return row

    def _start(self, cases: Cases, data: CaseData) -> list[_Case]:
        workspace = self._workspace
        by_case = zip(*(values.tolist() for values in data.values), strict=True)
        predictions = workspace.bound.predict(data.encoded)
        predicted = map(_Predicted, predictions, workspace.outputs.choices(predictions))
        started = []
        for position, row, cells, of_case in zip(
            cases.positions.tolist(), data.encoded, by_case, predicted, strict=True
        ):
            values = dict(zip(workspace.binding.features, cells, strict=True))
            moves = [move for name, free in self.free.items() for move in free.moves(values[name], workspace.binding)]
            started.append(_Case(position, row, values, moves))
            self._aim(started[-1], of_case)
        return started

    def _aim(self, case: _Case, predicted: _Predicted) -> None:
        """Set a case's goal from what is predicted for it."""
        outputs = self._workspace.outputs
        goal = self._settings.goal or Goal(output=outputs.names[1 - predicted.label])
        size = 1.0 if outputs.scale == "probability" else _size(goal, predicted.outputs)
        case.target = Target(outputs, goal, size=size)
        case.prediction = case.target.value_of(predicted.outputs)
        case.is_done = case.target.is_met(*predicted)
        case.status = "already" if case.is_done else None

    def _search(self, case: _Case) -> Outcome:
        if case.n_unconfirmed == len(LEADS):
            return Outcome(None, is_proved=False)
        target = replace(case.target, lead=LEADS[case.n_unconfirmed])
        max_changes = self._settings.max_changes
        exact = Outcome(None, is_proved=not case.moves)
        if self._cells is not None:
            exact = exact_search(self._engine, self._cells, case.row, case.moves, target, max_changes, case.answers)
        if exact.is_proved:
            return Outcome(exact.answer, is_proved=target.lead <= FLOAT32_TOLERANCE)
        found = BeamSearch(self._engine, case.row, case.moves, target).nearest(max_changes, case.answers)
        answers = [answer for answer in (exact.answer, found) if answer]
        return Outcome(min(answers, key=lambda answer: answer.distance, default=None), is_proved=False)

    def _accept(self, case: _Case, outcome: Outcome, changes: list[Change], predicted: _Predicted) -> None:
        """Keep an answer if the model itself then meets the goal."""
        if outcome.answer is None:
            case.status = case.status or ("impossible" if outcome.is_proved else "not_found")
            case.is_done = True
            return
        if not case.target.is_met(*predicted):
            case.n_unconfirmed += 1
            return
        case.status = case.status or ("optimal" if outcome.is_proved else "found")
        case.answers.append(outcome.answer)
        text = alternative_text(case.target.goal, case.target.outputs.scale, self._workspace.roles.target, changes)
        prediction = case.target.value_of(predicted.outputs)
        case.alternatives.append(
            Alternative(changes=changes, prediction=prediction, distance=outcome.answer.distance, text=text)
        )
        case.is_done = len(case.answers) == self._settings.n_alternatives

    def _changes(self, case: _Case, answer: Answer | None) -> list[Change]:
        if answer is None:
            return []
        moves = {move.feature: move for move in case.moves}
        changes = []
        for feature, point in answer.points.items():
            new_value = self.free[feature].candidates.values[point]
            [distance] = moves[feature].distances(np.array([point])).tolist()
            changes.append(Change(feature=feature, value=case.values[feature], new_value=new_value, distance=distance))
        return sorted(changes, key=lambda change: -change.distance)

    def _own_predictions(self, changed: Sequence[tuple[_Case, list[Change]]]) -> list[_Predicted]:
        """What the model itself predicts for each case, after its changes."""
        workspace = self._workspace
        model = workspace.model
        values = [case.values | {change.feature: change.new_value for change in changes} for case, changes in changed]
        frame = self._frame(values, np.array([case.position for case, _ in changed]))
        predictions = workspace.binding.call(model.predict, frame)
        has_offset = OFFSET in workspace.bound.fixed
        if has_offset:
            offsets = np.array([case.row[workspace.bound.fixed_column(OFFSET)] for case, _ in changed])
            predictions = add_offsets(predictions, offsets, model.info, model.offset_rule)
        goal = self._settings.goal
        if has_offset or (goal and not goal.is_class):
            return list(map(_Predicted, predictions, workspace.outputs.choices(predictions)))
        labels = workspace.binding.call(lambda rows: model.predict_classes(rows)[:, None].astype(np.float64), frame)
        return list(map(_Predicted, predictions, labels[:, 0].astype(np.int64)))

    def _frame(self, values: list[dict[str, Cell]], positions: Ints) -> pd.DataFrame:
        binding = self._workspace.binding
        columns = {feature: binding.read(feature, [own[feature] for own in values])[0] for feature in binding.features}
        return binding.assemble(columns, positions)


def _size(goal: Goal, predictions: Floats) -> float:
    bounds = [abs(bound) for bound in (goal.min, goal.max) if bound is not None]
    return float(max(np.abs(predictions).max(), *bounds, 0)) or 1.0
