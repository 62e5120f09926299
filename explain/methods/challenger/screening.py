"""Which features a linear or additive candidate gets, where all of them would give it too many coefficients.

Each feature is scored alone against the target (Fan and Lv's sure independence screening). That is done anew on each
split's training rows. Done once on all rows, it would let the test rows choose the features, and flatter the candidate.
"""

from collections.abc import Iterator

import numpy as np

from explain.methods.challenger.candidates import Candidate
from explain.methods.challenger.data import ChallengerData
from explain.values import Bools, Floats, Ints, Note
from explain.whitebox.basis import MAX_CELLS, MAX_COLUMNS, check_size, choose_basis
from explain.whitebox.features import Design
from explain.whitebox.recipe import LinearSettings, n_hinges_of
from explain.wording import joined

# A fit takes time in the square of its columns, so on a wide table a candidate gets no more than this.
MAX_WIDE_COLUMNS = 1000
# A multinomial model has a coefficient for each column and class.
MAX_COEFFICIENTS = 20_000
N_QUANTILE_BINS = 8
# Features are scored, and their columns counted, in blocks of about this many cells.
BLOCK_CELLS = 1 << 19


def screened(data: ChallengerData, candidate: Candidate, train: Bools) -> Candidate:
    """The candidate, with the features that it has no room for added to its `exclude`.

    If the request names its features, none is left out.
    """
    settings = candidate.recipe.settings
    if data.setup.options.features or not isinstance(settings, LinearSettings):
        return candidate
    design = data.design_for(candidate)
    weights = data.weights * train
    n_hinges = n_hinges_of(settings, weights)
    max_columns = _max_columns(data)
    # This bound spares ordinary tables the exact count. The last term is a flag for missing values.
    if np.where(design.n_codes, design.n_codes, 1 + n_hinges).sum() + len(design.features) <= max_columns:
        return candidate

    scores = _scores(data, design, weights)
    scores[[feature.name in candidate.recode for feature in design.features]] = np.inf
    strongest_first = np.argsort(-scores, kind="stable")
    n_kept = max(1, _count_that_fit(design, strongest_first, weights, n_hinges, max_columns))
    if n_kept == len(design.features):
        return candidate
    left_out = [design.features[position].name for position in np.sort(strongest_first[n_kept:])]
    return candidate.model_copy(update={"exclude": candidate.exclude + left_out})


def check_room(data: ChallengerData, candidate: Candidate) -> None:
    """Refuse at once a candidate that would have too many coefficients for the features that the request names."""
    if not data.setup.options.features or not candidate.is_white_box:
        return
    settings = candidate.recipe.settings
    if isinstance(settings, LinearSettings):
        basis = choose_basis(data.design_for(candidate), data.weights, n_hinges_of(settings, data.weights))
        check_size(basis, len(data.sample))


def screening_notes(data: ChallengerData, candidates: list[Candidate], train: Bools) -> list[Note]:
    """A note that names the candidates that lose features on these training rows, if any do."""
    counts = []
    for candidate in candidates:
        narrowed = screened(data, candidate, train) if candidate.is_white_box else candidate
        if narrowed is not candidate:
            counts.append(f"{candidate.name} got {len(data.columns.keys() - narrowed.exclude):,}")
    if not counts:
        return []
    message = (
        f"Of the {len(data.columns):,} features, {joined(counts)} on the first split. Each split takes those most "
        "related to the target in its own training rows. With more features, a candidate might score better: name "
        "them in features."
    )
    return [Note(code="features-left-out", message=message)]


def _max_columns(data: ChallengerData) -> int:
    by_width = MAX_WIDE_COLUMNS if data.setup.is_wide else MAX_COLUMNS
    n_scores = len(data.target.classes) if data.target.kind == "multiclass" else 1
    return min(by_width, MAX_COEFFICIENTS // n_scores, MAX_CELLS // len(data.sample))


def _blocks(design: Design, positions: Ints) -> Iterator[Design]:
    """The features at these positions, a few at a time."""
    size = max(1, BLOCK_CELLS // design.values.shape[1])
    for start in range(0, len(positions), size):
        block = positions[start : start + size]
        yield Design([design.features[position] for position in block], design.values[block], design.order[block])


def _count_that_fit(design: Design, positions: Ints, weights: Floats, n_hinges: int, max_columns: int) -> int:
    """How many of the features at these positions, taken in turn, have at most `max_columns` columns together."""
    n_columns: list[int] = []
    for block in _blocks(design, positions):
        column_features = choose_basis(block, weights, n_hinges).column_features
        n_columns += np.bincount(column_features, minlength=len(block.features)).tolist()
        if sum(n_columns) > max_columns:
            break
    return int(np.count_nonzero(np.cumsum(n_columns) <= max_columns))


def _scores(data: ChallengerData, design: Design, weights: Floats) -> Floats:
    """For each feature, how much of the target it explains alone, less what chance would (as in AIC).

    A numeric feature gets the better of two fits: a mean for each bin, which finds any shape, and a trend over the
    bins, which finds a weaker effect.
    """
    rows = np.flatnonzero(weights)
    shares = weights[rows] / weights.sum()
    is_nominal = data.target.kind in ("binary", "multiclass")
    targets = np.eye(len(data.target.classes))[data.classes[rows]] if is_nominal else data.numbers[rows, None]
    deviations = targets - shares @ targets
    weighted = shares[:, None] * deviations
    # What one useless coefficient explains on average is the variance divided by the effective number of rows.
    penalty = 2 * np.vdot(weighted, deviations) * (shares @ shares)

    scores = []
    for block in _blocks(design, np.arange(len(design.features))):
        totals = _sum_by_bin(_bins(block, weights)[:, rows], np.column_stack([shares, weighted]))
        bin_shares = totals[:, :, 0]
        sums = totals[:, :, 1:]
        is_used = bin_shares > 0
        explained = (np.square(sums).sum(axis=2) / np.where(is_used, bin_shares, np.inf)).sum(axis=1)
        of_means = explained - penalty * (is_used.sum(axis=1) - 1)
        of_trend = _explained_by_trend(sums[:, 1:], bin_shares[:, 1:]) - penalty
        scores.append(np.where(block.n_codes, of_means, np.maximum(of_means, of_trend)))
    return np.concatenate(scores)


def _bins(design: Design, weights: Floats) -> Ints:
    """`[feature, row]`: the bin of a number, or the level. Bin 0 holds the missing values."""
    shares = np.arange(1, N_QUANTILE_BINS) / N_QUANTILE_BINS
    codes = np.zeros(design.values.shape, dtype=np.int8)
    for edges in design.quantiles(np.arange(len(design.features)), weights, shares).T:
        # A value on an edge gets a bin of its own, so that a feature that is nearly always the same still has two.
        codes += design.values >= edges[:, None]
        codes += design.values > edges[:, None]
    bins = np.where(design.n_codes[:, None], design.values, codes) + 1
    return np.where(design.is_missing, 0, bins).astype(np.int64)


def _sum_by_bin(bins: Ints, values: Floats) -> Floats:
    """`[feature, bin, column]`, from `bins[feature, row]` and `values[row, column]`."""
    from scipy.sparse import csc_array

    n_features, n_rows = bins.shape
    n_bins = int(bins.max()) + 1
    positions = (bins.T + n_bins * np.arange(n_features)).ravel()
    starts = n_features * np.arange(n_rows + 1)
    is_in_bin = csc_array((np.ones(bins.size), positions, starts), shape=(n_features * n_bins, n_rows))
    return np.reshape(is_in_bin @ values, (n_features, n_bins, -1))


def _explained_by_trend(sums: Floats, bin_shares: Floats) -> Floats:
    """For each feature, the variance that a line over its bins' mid-ranks explains.

    `sums[feature, bin, output]` are of the centred targets.
    """
    ranks = np.cumsum(bin_shares, axis=1) - (bin_shares + bin_shares.sum(axis=1, keepdims=True)) / 2
    variances = (bin_shares * ranks**2).sum(axis=1)
    covariances = np.einsum("fb,fbo->fo", ranks, sums)
    explained: Floats = np.square(covariances).sum(axis=1) / np.where(variances > 0, variances, np.inf)
    return explained
