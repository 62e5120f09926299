"""Which features a linear or additive candidate gets, where all of them would give it too many coefficients.

Each feature is scored alone against the target (Fan and Lv's sure independence screening). That is done anew on each
split's training rows. Done once on all rows, it would let the test rows choose the features, and flatter the candidate.
"""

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
# Choosing a basis copies its features, so columns are counted for this many at a time.
BLOCK_FEATURES = 250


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
    n_columns = _count_columns(design, weights, n_hinges)
    if n_columns.sum() <= max_columns:
        return candidate

    scores = _scores(data, design, weights)
    scores[[feature.name in candidate.recode for feature in design.features]] = np.inf
    strongest_first = np.argsort(-scores, kind="stable")
    n_kept = max(1, np.count_nonzero(np.cumsum(n_columns[strongest_first]) <= max_columns))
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


def _count_columns(design: Design, weights: Floats, n_hinges: int) -> Ints:
    """How many columns each feature would get."""
    counts = []
    for start in range(0, len(design.features), BLOCK_FEATURES):
        block = slice(start, start + BLOCK_FEATURES)
        part = Design(design.features[block], design.values[block], design.order[block])
        counts.append(np.bincount(choose_basis(part, weights, n_hinges).column_features, minlength=len(part.features)))
    return np.concatenate(counts)


def _scores(data: ChallengerData, design: Design, weights: Floats) -> Floats:
    """For each feature, how much of the target it explains alone, less what chance would (as in AIC).

    A numeric feature gets the better of two fits: a mean for each bin, which finds any shape, and a trend over the
    bins, which finds a weaker effect.
    """
    from scipy.sparse import csr_array

    rows = np.flatnonzero(weights)
    shares = weights[rows] / weights.sum()
    is_nominal = data.target.kind in ("binary", "multiclass")
    targets = np.eye(len(data.target.classes))[data.classes[rows]] if is_nominal else data.numbers[rows, None]
    deviations = targets - shares @ targets
    weighted = shares[:, None] * deviations
    # What one useless coefficient explains on average is the variance divided by the effective number of rows.
    penalty = 2 * np.vdot(weighted, deviations) * (shares @ shares)

    edges = design.quantiles(np.arange(len(design.features)), weights, np.arange(1, N_QUANTILE_BINS) / N_QUANTILE_BINS)
    scores = np.empty(len(design.features))
    for position, values in enumerate(design.values):
        is_numeric = not design.n_codes[position]
        bins = _bins(values[rows], edges[position] if is_numeric else None)
        bin_shares = np.bincount(bins, shares).astype(np.float64)
        sums = csr_array((np.ones(len(rows)), bins, np.arange(len(rows) + 1))).T @ weighted
        is_used = bin_shares > 0
        explained = np.square(sums[is_used]).sum(axis=1) @ (1 / bin_shares[is_used])
        scores[position] = explained - penalty * (is_used.sum() - 1)
        if is_numeric:
            scores[position] = max(scores[position], _explained_by_trend(sums[1:], bin_shares[1:]) - penalty)
    return scores


def _bins(values: Floats, edges: Floats | None) -> Ints:
    """Each row's bin, or without `edges` its level. Bin 0 holds the missing values."""
    # A value on an edge gets a bin of its own, so that a feature that is nearly always the same still has two.
    codes = values if edges is None else np.searchsorted(edges, values) + np.searchsorted(edges, values, side="right")
    return np.where(np.isnan(values), 0, codes + 1).astype(np.int64)


def _explained_by_trend(sums: Floats, bin_shares: Floats) -> float:
    """The variance that a line over the bins' mid-ranks explains. `sums[bin, output]` are of the centred targets."""
    ranks = np.cumsum(bin_shares) - (bin_shares + bin_shares.sum()) / 2
    variance = bin_shares @ ranks**2
    return float(np.square(ranks @ sums).sum() / variance) if variance else 0.0
