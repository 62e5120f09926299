"""One part of `Reasons`: the leading SHAP values of a block of cases. They are put into words only when read."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explain.core.case_data import CaseData, case_ids, isolating_bad_records, read_cases
from explain.core.cases import Cases
from explain.core.workspace import Workspace
from explain.errors import ExplainError
from explain.methods.shap.players import Players, label
from explain.methods.shap.prepared import PreparedShap, ShapSettings, prepared_shap
from explain.models.binding.columns import NewLevel
from explain.stats.intervals import Z_95
from explain.values import Cell, Floats, Ints
from explain.wording import number

Direction = Literal["both", "up", "down"]

# A value below this share of a case's largest is only a rounding error.
ROUNDING = 1e-10


class Choice(NamedTuple):
    """Which values become reasons."""

    top: int
    direction: Direction
    output: int | None
    """The position of the output to explain. None for each case's own predicted class."""


class Wording(NamedTuple):
    players: Players
    outputs: list[str]
    quantities: list[str]
    """For each output, what a contribution moves, such as `log-odds that status is bad`."""


@dataclass(frozen=True)
class Leading:
    """For each case its output and prediction, and then `[case, rank]`. A contribution of 0 is no reason."""

    outputs: Ints
    predictions: Floats
    players: Ints
    own_values: NDArray[np.object_]
    contributions: Floats
    standard_errors: Floats
    base_value: Floats
    """`[output]`."""
    new_levels: list[NewLevel]


@dataclass(frozen=True)
class Run:
    """Consecutive cases that were explained, or one record with its error."""

    n_cases: int
    rows: Ints
    ids: list[Cell] | None
    outcome: Leading | str

    def entries(self, wording: Wording, cases: slice) -> list[dict[str, Any]]:
        """Some of its cases, each as the fields of a `CaseReasons`."""
        nothing = [None] * len(range(self.n_cases)[cases])
        rows = self.rows[cases].tolist() or nothing
        ids = self.ids[cases] if self.ids else nothing
        if isinstance(self.outcome, str):
            unusable: dict[str, Any] = {"output": None, "prediction": None, "error": self.outcome, "reasons": []}
            return [{"row": row, "id": id, **unusable} for row, id in zip(rows, ids, strict=True)]
        found = self.outcome
        arrays = (found.outputs, found.predictions, found.players, found.own_values, found.contributions)
        lists = [array[cases].tolist() for array in (*arrays, found.standard_errors)]
        entries = []
        for row, id, output, prediction, *by_rank in zip(rows, ids, *lists, strict=True):
            ranks = zip(*by_rank, strict=True)
            reasons = [
                _reason(wording, output, player, value, size, error) for player, value, size, error in ranks if size
            ]
            explained = {"output": wording.outputs[output], "prediction": prediction, "error": None, "reasons": reasons}
            entries.append({"row": row, "id": id, **explained})
        return entries


def _reason(
    wording: Wording, output: int, player: int, value: Cell, contribution: float, error: float
) -> dict[str, Any]:
    feature = wording.players.names[player]
    subject = label(feature, value, feature in wording.players.groups)
    verb = "raises" if contribution > 0 else "lowers"
    text = f"{subject} {verb} the {wording.quantities[output]} by {number(abs(contribution))}"
    if error:
        text += f" ± {number(Z_95 * error, 2)}"
    return {"feature": feature, "value": value, "contribution": contribution, "standard_error": error, "text": text}


def find_reasons(
    settings: ShapSettings, choice: Choice, cases: Cases, shares: Floats, workspace: Workspace
) -> list[Run]:
    prepared = prepared_shap(settings, workspace)
    prepared.read_background()  # A fault there is no record's.

    def explain(some: Cases) -> Leading:
        return _leading(prepared, choice, workspace, read_cases(workspace, some))

    return [
        Run(len(some), some.rows, case_ids(workspace, some), str(found) if isinstance(found, ExplainError) else found)
        for some, found in isolating_bad_records(explain, cases)
    ]


def _leading(prepared: PreparedShap, choice: Choice, workspace: Workspace, data: CaseData) -> Leading:
    n_cases = len(data.encoded)
    found = prepared.attribute(data.encoded, np.zeros(n_cases))
    if choice.output is None:
        outputs = workspace.outputs.choices(found.responses[:, : len(workspace.model.info.outputs)])
    else:
        outputs = np.full(n_cases, choice.output)
    each = np.arange(n_cases)
    values = found.values[each, :, outputs]

    sizes = np.abs(values)
    is_reason = sizes > ROUNDING * sizes.max(axis=1, keepdims=True)
    if choice.direction != "both":
        is_reason &= (values > 0) == (choice.direction == "up")
    players = _largest_first(sizes * is_reason, choice.top)
    leading = (each[:, None], players)

    own_values = np.empty(players.shape, dtype=object)
    by_player = prepared.details.players.own_values(data.values)
    for player in np.unique(players).tolist():
        cases, ranks = np.nonzero(players == player)
        own_values[cases, ranks] = by_player[player][cases]
    return Leading(
        outputs=outputs,
        predictions=found.responses[each, outputs],
        players=players,
        own_values=own_values,
        contributions=(values * is_reason)[leading],
        standard_errors=found.errors.total[each, :, outputs][leading] if found.errors else np.zeros(players.shape),
        base_value=found.base_value,
        new_levels=data.new_levels,
    )


def _largest_first(sizes: Floats, count: int) -> Ints:
    """`[case, rank]`: the positions of each case's largest sizes. Of equal ones, the earlier comes first.

    Few of thousands may be wanted, so they are picked one by one and not sorted.
    """
    remaining = sizes.copy()
    positions = np.empty((len(sizes), min(count, sizes.shape[1])), dtype=np.int64)
    for rank in range(positions.shape[1]):
        positions[:, rank] = remaining.argmax(axis=1)
        remaining[np.arange(len(sizes)), positions[:, rank]] = -1
    return positions
