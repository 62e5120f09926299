"""What partial dependence and ALE both do with grids: agree on one for all models, and encode it for an engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

import numpy as np

from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.engines.base import BLOCK_CELLS, Engine, Swap, joined
from explain.stats.grids import MAX_LEVELS, FeatureType
from explain.values import Cell, Floats, Note

MAX_GRID_SIZE = 1000
# The most margins that `vary_each` holds at once, unless one swap has more.
MAX_BATCH_CELLS = 2 * BLOCK_CELLS

GridsByFeature = Mapping[str, Sequence[Cell]]


class HasGrid(Protocol):
    @property
    def type(self) -> FeatureType: ...

    @property
    def grid(self) -> list[Cell]: ...


WithGrid = TypeVar("WithGrid", bound=HasGrid)


def shared_grids(by_model: Iterable[Mapping[str, WithGrid]]) -> dict[str, WithGrid]:
    """For each feature, the one of the models' grids that all of them will use. That is usually the first.

    If any model takes the feature as categorical, the grid must hold levels. Some models take unseen levels as missing,
    so the grid comes from the model that tells the most levels apart.
    """
    shared: dict[str, WithGrid] = {}
    for grids in by_model:
        for feature, candidate in grids.items():
            if feature not in shared or _n_levels(candidate) > _n_levels(shared[feature]):
                shared[feature] = candidate
    return shared


def _n_levels(candidate: HasGrid) -> int:
    """-1 unless the feature is categorical, so that any grid of levels is preferred."""
    if candidate.type != "category":
        return -1
    return sum(point is not None for point in candidate.grid)


def encode_grids(grids: GridsByFeature, sample: Sample, workspace: Workspace) -> tuple[Floats, list[Swap]]:
    """The donors and swaps with which an engine sets each feature to each point of its grid.

    Donor `i` holds point `i` of every grid. One call encodes them all, since each feature is encoded on its own.
    """
    bound = workspace.bound
    swaps = [Swap(bound.columns([feature]), np.arange(len(grid))) for feature, grid in grids.items()]
    donors = bound.grid_cases(grids, like_row=int(sample.rows[0]))
    return donors, swaps


def vary_each(engine: Engine, cases: Floats, donors: Floats, swaps: Iterable[Swap]) -> Iterator[Floats]:
    """For each swap in turn, the margins of all the cases: `[row, variant, margin]`. Few are held at once."""
    for batch in swap_batches(swaps, max_variants=MAX_BATCH_CELLS // (len(cases) * engine.n_margins)):
        blocks = [margins for _, margins in engine.vary_in_blocks(cases, donors, batch)]
        for of_swap in zip(*blocks, strict=True):
            yield joined(of_swap)


def swap_batches(swaps: Iterable[Swap], max_variants: int) -> Iterator[list[Swap]]:
    """The swaps in order, in lists of at most so many variants. A swap with more is a list of its own."""
    batch: list[Swap] = []
    n_variants = 0
    for swap in swaps:
        if batch and n_variants + swap.n_variants > max_variants:
            yield batch
            batch = []
            n_variants = 0
        batch.append(swap)
        n_variants += swap.n_variants
    if batch:
        yield batch


def rare_levels_note(feature: str) -> Note:
    return Note(code="rare-levels", message=f"The grid of {feature!r} holds only its {MAX_LEVELS} commonest levels.")
