"""One part of `Shap`, and how the parts' blocks of cases become one model's result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explain.core.by_case import Piece, by_case, joined_by_case
from explain.core.case_data import case_ids, naming_bad_record, read_cases
from explain.core.cases import Cases
from explain.core.scales import scale_name, scaled_outputs
from explain.core.workspace import Workspace
from explain.engines.offset import OFFSET
from explain.methods.shap.attributions import Attributions
from explain.methods.shap.base import ShapPlan
from explain.methods.shap.prepared import ShapSettings, prepared_shap
from explain.methods.shap.result import MeanAbsolute, ModelShap
from explain.methods.shap.standard_errors import variance_from_cases
from explain.models.binding.columns import NewLevel
from explain.models.binding.row_index import INDEX
from explain.models.info import ModelInfo
from explain.stats.outputs import Outputs
from explain.values import Cell, Floats, Ints


@dataclass(frozen=True)
class ShapBlock:
    rows: Ints
    ids: list[Cell] | None
    shares: Floats
    """The cases' weights in means over all blocks."""
    own_values: list[NDArray[Any]]
    """For each player."""
    found: Attributions
    new_levels: list[NewLevel]
    n_usable_rows: int
    """From how many rows the cases were drawn, if they were."""

    @property
    def standard_errors(self) -> Floats:
        errors = self.found.errors
        return errors.total if errors else np.broadcast_to(0.0, self.found.values.shape)


def explain_block(settings: ShapSettings, cases: Cases, shares: Floats, workspace: Workspace) -> ShapBlock:
    prepared = prepared_shap(settings, workspace)
    data = naming_bad_record(partial(read_cases, workspace), cases)
    return ShapBlock(
        rows=cases.rows,
        ids=case_ids(workspace, cases),
        shares=shares,
        own_values=prepared.details.players.own_values(data.values),
        found=prepared.attribute(data.encoded, shares),
        new_levels=data.new_levels,
        n_usable_rows=workspace.keep("usable rows", lambda: int(np.count_nonzero(workspace.weights))),
    )


def model_result(
    plan: ShapPlan, model: ModelInfo, blocks: Sequence[ShapBlock], features: list[str], on_link: bool, are_drawn: bool
) -> ModelShap:
    """`features` are the players to list. A large result's cases stay in their blocks."""
    outputs = scaled_outputs(plan.outputs, model, on_link)
    position_of = {name: position for position, name in enumerate(plan.details.players.names)}
    listed = [position_of.pop(name) for name in features]
    unlisted = list(position_of.values())
    by_output = partial(_by_output, blocks, outputs.names)

    def fixed_term(name: str) -> dict[str, Sequence[Any]] | None:
        if name not in blocks[0].found.fixed_terms:
            return None
        return by_output(lambda block: block.found.fixed_terms[name])

    own_values = [Piece(len(block.shares), partial(_own_values, block, listed)) for block in blocks]
    return ModelShap.model_construct(  # Validating would copy every value, and take as long as computing it.
        name=plan.name,
        engine=plan.engine,
        scale=scale_name(model, on_link),
        link=model.link if on_link and model.link != "identity" else None,
        exact=plan.details.is_exact,
        n_background=plan.details.n_background,
        rows=joined_by_case([Piece.of(block.rows) for block in blocks]),
        ids=None if blocks[0].ids is None else by_case([id for block in blocks for id in block.ids or ()]),
        features=features,
        groups=plan.details.players.groups,
        feature_values=joined_by_case(own_values, len(listed)),
        base_value=outputs.by_name(blocks[0].found.base_value),
        values=by_output(lambda block: block.found.values, listed),
        standard_errors=by_output(lambda block: block.standard_errors, listed),
        rest=by_output(lambda block: block.found.values[:, unlisted].sum(axis=1)),
        offsets=fixed_term(OFFSET),
        index_values=fixed_term(INDEX),
        predictions=by_output(lambda block: block.found.predictions),
        responses=_by_output(blocks, plan.outputs.names, lambda block: block.found.responses),
        importances=_importances(
            blocks, dict(zip(features, listed, strict=True)), outputs, len(model.outputs), are_drawn
        ),
    )


def _own_values(block: ShapBlock, players: list[int], cases: slice) -> list[list[Cell]]:
    by_player = [block.own_values[player][cases].tolist() for player in players]
    return list(map(list, zip(*by_player, strict=True))) if players else [[] for _ in block.shares[cases]]


def _by_output(
    blocks: Sequence[ShapBlock],
    names: list[str],
    numbers: Callable[[ShapBlock], Floats],
    players: list[int] | None = None,
) -> dict[str, Sequence[Any]]:
    """From each block's `[case, output]`, or from its `[case, player, output]` for these players."""

    def entries(of_output: Floats, cases: slice) -> list[Any]:
        chosen: list[Any] = (of_output[cases] if players is None else of_output[cases][:, players]).tolist()
        return chosen

    arrays = [numbers(block) for block in blocks]
    by_name = {}
    for output, name in enumerate(names):
        pieces = [Piece(len(array), partial(entries, array[..., output])) for array in arrays]
        by_name[name] = joined_by_case(pieces, len(players or [0]))
    return by_name


def _importances(
    blocks: Sequence[ShapBlock], players: dict[str, int], outputs: Outputs, n_own_outputs: int, are_drawn: bool
) -> list[MeanAbsolute]:
    means: Floats = np.sum([np.tensordot(block.shares, np.abs(block.found.values), 1) for block in blocks], axis=0)
    errors = _errors_of_means(blocks, means, are_drawn)
    totals = means[:, :n_own_outputs].sum(axis=1)  # without an expected rank
    return [
        MeanAbsolute(
            feature=name, mean_absolute=outputs.by_name(means[player]), standard_error=outputs.by_name(errors[player])
        )
        for name, player in sorted(players.items(), key=lambda item: -totals[item[1]])
    ]


def _errors_of_means(blocks: Sequence[ShapBlock], means: Floats, are_drawn: bool) -> Floats:
    """`[player, output]`. Named cases stand for themselves, and drawn ones for the whole table."""
    n_cases = sum(len(block.shares) for block in blocks)
    chance = n_cases / blocks[0].n_usable_rows if are_drawn else 1
    variances = np.zeros_like(means)
    if chance < 1:
        for block in blocks:
            variances += variance_from_cases(np.abs(block.found.values) - means, block.shares, chance, n_cases)
    sampled = [(block.shares, block.found.errors) for block in blocks if block.found.errors]
    if sampled:
        variances += np.square(np.sum([errors.size_deviations for _, errors in sampled], axis=0)).sum(axis=0)
        # All cases get the same permutations, so at worst their errors do not cancel at all.
        by_block = [np.tensordot(shares, errors.from_permutations, 1) for shares, errors in sampled]
        variances += np.square(np.sum(by_block, axis=0))
    return np.sqrt(variances)
