"""All that one model's SHAP values need besides the cases. A workspace keeps it, so that a later case takes no time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np

from explain.core.reference import about_reference
from explain.core.scales import on_scale
from explain.core.workspace import Workspace
from explain.engines.capabilities.shapley import BackgroundSummary, HasShapleyValues
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.shap.algorithms import Estimator, choose_algorithm
from explain.methods.shap.attributions import AgainstRows, AgainstSummary, Attributions, Explained
from explain.methods.shap.background import background_notes, draw_background
from explain.methods.shap.permutations import count_rounds
from explain.methods.shap.players import Players
from explain.models.agreement import Difference
from explain.values import Floats, Ints, Note

USUAL_N_BACKGROUND = 100
MAX_BACKGROUND_CELLS = 50_000_000
# The background is encoded in batches. Each takes some time for every column, however few its rows.
BATCH_CELLS = 4_000_000
MAX_SUMMARY_BYTES = 256 * 2**20
# `auto` takes the whole table if summarizing it, and then one case, take at most about so many nanoseconds.
MAX_AUTO_SUMMARY_COST = 100e9
MAX_AUTO_CASE_COST = 10e6


class ShapSettings(NamedTuple):
    """The options that do not depend on the cases."""

    n_background: int | Literal["auto"] | None
    n_permutations: int
    on_link: bool
    """Whether predictions are explained before the model's link, as in log-odds."""
    groups: tuple[tuple[str, tuple[str, ...]], ...]
    seed: int


@dataclass(frozen=True)
class ShapDetails:
    """How one model's values are computed."""

    players: Players
    n_background: int
    samples_background: bool
    samples_permutations: bool
    background_notes: list[Note]
    case_cost: float
    """Roughly, nanoseconds for one case."""

    @property
    def is_exact(self) -> bool:
        return not (self.samples_background or self.samples_permutations)


def prepared_shap(settings: ShapSettings, workspace: Workspace) -> "PreparedShap":
    return workspace.keep("shap", partial(PreparedShap, settings, workspace), key=settings)


class PreparedShap:
    """Making it only chooses the background and the algorithm. The background is read for the first case."""

    def __init__(self, settings: ShapSettings, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = settings
        players = Players.of(workspace.binding.features, settings.groups)
        self._explained = explained_model(workspace, players, settings.on_link)
        engine = self._explained.engine
        n_players = len(self._explained.columns)

        all_rows = (workspace.reference or workspace).sample(None, settings.seed)
        self._n_all_rows = len(all_rows)
        summary = self._empty_summary()
        usual_size = None if summary else USUAL_N_BACKGROUND
        size = usual_size if settings.n_background == "auto" else settings.n_background
        background = draw_background(all_rows, size, settings.seed)
        if not summary:
            _check_size(len(background) * len(players.features))

        n_rounds = count_rounds(settings.n_permutations, len(background))
        algorithm = choose_algorithm(engine, n_players, n_rounds)
        self._estimator = Estimator(algorithm, engine, self._explained.outputs_of, background, n_rounds, settings.seed)
        pairs_cost = self._estimator.case_cost(n_players, workspace.bound.n_columns)
        self.details = ShapDetails(
            players=players,
            n_background=len(background),
            samples_background=background.is_sampled,
            samples_permutations=algorithm == "permutations",
            background_notes=background_notes(all_rows, background),
            case_cost=summary.case_cost if summary else pairs_cost,
        )
        self._against: AgainstSummary | AgainstRows | None = None
        self._lock = Lock()

    def attribute(self, cases: Floats, shares: Floats) -> Attributions:
        """The values of encoded cases. `shares` are their weights in means."""
        return self.read_background().attribute(cases, shares)

    def read_background(self) -> AgainstSummary | AgainstRows:
        """Only the first call does any work."""
        with self._lock:
            self._against = self._against or self._against_background()
            return self._against

    def _empty_summary(self) -> BackgroundSummary | None:
        """None unless the background is to be the whole table, and a summary is the best way to use it."""
        settings = self._settings
        n_rows = self._n_all_rows
        engine = self._explained.engine
        is_sampled = isinstance(settings.n_background, int) and settings.n_background < n_rows
        if is_sampled or not isinstance(engine, HasShapleyValues) or engine.link.name != "identity":
            return None
        summary = engine.background_summary(list(self._explained.columns.values()), n_rows, MAX_SUMMARY_BYTES)
        if summary is None or settings.n_background != "auto":
            return summary
        is_cheap = summary.row_cost * n_rows <= MAX_AUTO_SUMMARY_COST and summary.case_cost <= MAX_AUTO_CASE_COST
        return summary if is_cheap else None

    def _against_background(self) -> AgainstSummary | AgainstRows:
        summary = self._empty_summary()
        if summary is None:
            return AgainstRows(self._explained, self._estimator, self._encode(self._estimator.background.rows))
        return AgainstSummary(self._explained, summary, self._batches())

    def _batches(self) -> Iterator[tuple[Floats, Floats]]:
        background = self._estimator.background
        size = max(1, BATCH_CELLS // max(self._workspace.bound.n_columns, self._explained.engine.n_margins))
        for start in range(0, len(background), size):
            yield self._encode(background.rows[start : start + size]), background.shares[start : start + size]

    def _encode(self, rows: Ints) -> Floats:
        """Background rows, at an offset of 0."""
        workspace = self._workspace
        if workspace.reference is None:
            return workspace.at_zero_offset.bound.passing_rows(rows)
        with about_reference():
            features = encode_reference(workspace, workspace.reference, rows)
        return features if workspace.roles.offset is None else np.column_stack([features, np.zeros(len(rows))])


def explained_model(workspace: Workspace, players: Players, on_link: bool) -> Explained:
    engine, add_expected_rank = on_scale(workspace, on_link)

    def outputs_of(margins: Floats) -> Floats:
        return add_expected_rank(engine.link.respond(margins))

    by_player = [workspace.bound.columns(players.members(name)) for name in players.names]
    columns = {position: own for position, own in enumerate(by_player) if len(own)}
    return Explained(workspace.bound, engine, outputs_of, workspace.outputs.extended, len(by_player), columns)


def encode_reference(workspace: Workspace, reference: Workspace, rows: Ints) -> Floats:
    """The engine was checked on the dataset's values alone, so each of these rows is checked too."""
    if workspace.binding.index is not None:
        raise InvalidRequest("The model reads the frame's index, so the background must be the dataset itself.")
    bound = workspace.without_offset
    frame = reference.binding.frame(rows)
    encoded = bound.encode_features(frame)
    difference = Difference.between(bound.predict(encoded), bound.model.predict(frame), bound.model.info.classes)
    if difference:
        raise InvalidRequest(
            f"For row {rows[difference.position]} the model predicts {difference.expected}, but {difference.found} "
            "once that row is read like the dataset's. Give both tables the same types and levels."
        )
    return encoded


def _check_size(n_cells: int) -> None:
    if n_cells > MAX_BACKGROUND_CELLS:
        message = f"The background would have {n_cells:,} cells, and the limit is {MAX_BACKGROUND_CELLS:,}."
        raise LimitExceeded(f"{message} Reduce n_background.", "analysis.n_background")
