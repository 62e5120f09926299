"""Each method through each interface, beside the fastest peer."""

import warnings
from dataclasses import dataclass
from functools import partial

from benchmarks import peers
from benchmarks.interfaces import Interfaces
from benchmarks.subjects import SUBJECTS
from benchmarks.timing import (
    format_duration,
    format_ratio,
    median_time,
    print_header,
    print_row,
    time_once,
    time_repeatedly,
)

# dalex holds every varied row at once, which takes tens of gigabytes beyond this many cells.
MAX_DALEX_CELLS = 300_000_000
# H² by brute force asks for every row's value of every feature, one call at a time.
MAX_BRUTE_FORCE_FEATURES = 50
# On a table of more cells, a trial on a fifth of the rows picks the one peer that is timed in full.
TRIAL_ABOVE_CELLS = 100_000
GRID_SIZES = {"partial_dependence": 50, "ale": 21}


@dataclass(frozen=True)
class Comparison:
    """An analysis, and the other tools that give the same answer."""

    title: str
    analysis: dict
    peers: dict
    """Functions of `benchmarks.peers`, by name."""
    n_rows: int | None = None
    """For a method whose cost grows with the square of the rows, how many of the first rows to use."""

    @property
    def on_all_rows(self):
        """The analysis, without the sampling that it does by default."""
        return {"n_rows": None, **self.analysis}


def _with_each_n_jobs(peer):
    return {f"scikit-learn, n_jobs={n_jobs}": partial(peer, n_jobs=n_jobs) for n_jobs in (1, 2)}


IMPORTANCE = Comparison(
    "Importance, 10 shuffles",
    {"method": "permutation_importance", "n_repeats": 10},
    {**_with_each_n_jobs(peers.sklearn_importance), "dalex": peers.dalex_importance},
)
CURVES = Comparison(
    "PDP and ICE, 50 points",
    {"method": "partial_dependence"},
    {**_with_each_n_jobs(peers.sklearn_curves), "dalex": peers.dalex_curves},
)
MEANS = Comparison(
    "PDP alone, 50 points",
    {"method": "partial_dependence", "n_ice": 0},
    {
        "woodelf": partial(peers.woodelf_means, use_woodelfhd=False),
        "woodelf, HD": partial(peers.woodelf_means, use_woodelfhd=True),
    },
)
OTHERS = [
    Comparison("Performance", {"method": "performance"}, {"scikit-learn": peers.sklearn_performance}),
    Comparison(
        "Two-way PDP, one pair",
        {"method": "partial_dependence_2d", "pairs": [["x0", "x1"]]},
        {"scikit-learn": partial(peers.sklearn_surfaces, n_jobs=1)},
    ),
    Comparison("ALE", {"method": "ale"}, {"dalex": peers.dalex_ale}),
    Comparison("H², 200 rows", {"method": "interactions"}, {"scikit-learn": peers.sklearn_interactions}, n_rows=200),
    Comparison(
        "SHAP, 100 x 100 rows", {"method": "shap", "n_rows": 100, "n_background": 100}, {"shap": peers.shap_values}
    ),
    Comparison(
        "Surrogate tree", {"method": "surrogate_tree", "holdout": 0}, {"scikit-learn": peers.sklearn_surrogate_tree}
    ),
    Comparison(
        "Linear surrogate",
        {"method": "surrogate_linear", "holdout": 0},
        {"scikit-learn": peers.sklearn_surrogate_linear},
    ),
    Comparison("Report", {"method": "report", "n_rows": 10_000}, {}),
]
SIZES = ["small", "large", "wide"]


def models(server, is_wanted):
    """Importance and curves, on each kind of model."""
    _print_table("Models", server, is_wanted, [name for name in SUBJECTS if name not in SIZES], [IMPORTANCE, CURVES])


def methods(server, is_wanted):
    """Every method, on a small, a large and a wide table."""
    _print_table("Methods", server, is_wanted, SIZES, [IMPORTANCE, CURVES, MEANS, *OTHERS])


def _print_table(title, server, is_wanted, names, comparisons):
    print_header(title, "Subject", "Method", "Fastest peer", "Its time", "REST", "Ratio", "Library", "Command")
    for name in names:
        chosen = [comparison for comparison in comparisons if is_wanted(f"{name} {comparison.title}")]
        if not chosen:
            continue
        subject = SUBJECTS[name]()
        if subject is None:
            print_row(name, "skipped: set EXPLAIN_TEST_DATA")
            continue
        for comparison in chosen:
            print_row(name, comparison.title, *_measure(comparison, subject.head(comparison.n_rows), server))


def _measure(comparison, subject, server):
    """The cells of one row, from "Fastest peer" on."""
    interfaces = Interfaces(subject, server)
    analysis = comparison.on_all_rows
    result, rest = time_warm_job(interfaces, analysis)
    library = format_duration(median_time(partial(interfaces.library, analysis)))
    command = format_duration(median_time(partial(interfaces.command, analysis)))

    feasible = feasible_peers(comparison, subject)
    if not feasible:
        return "none", "", format_duration(rest), "", library, command
    name, seconds = fastest_peer(feasible, subject, result)
    return name, format_duration(seconds), format_duration(rest), format_ratio(seconds / rest), library, command


def time_warm_job(interfaces, analysis, seconds=2.0):
    """The job's result for its model, and its median time over REST."""
    for _ in range(3):  # so that every worker has the model
        result = interfaces.rest(analysis)
    return result["models"][0], median_time(partial(interfaces.rest, analysis), seconds)


def feasible_peers(comparison, subject):
    return {name: peer for name, peer in comparison.peers.items() if _is_feasible(name, comparison.analysis, subject)}


def _is_feasible(peer_name, analysis, subject):
    """Whether the peer can finish in reasonable time and memory."""
    n_features = subject.X.shape[1]
    if analysis["method"] == "interactions":
        return n_features <= MAX_BRUTE_FORCE_FEATURES
    n_varied_cells = subject.X.size * n_features * GRID_SIZES.get(analysis["method"], 0)
    return peer_name != "dalex" or n_varied_cells <= MAX_DALEX_CELLS


def fastest_peer(candidates, subject, result, seconds=2.0):
    """The name of the fastest peer, and its best time in about `seconds`. Its answer must agree with our `result`."""
    best_times = {}
    with warnings.catch_warnings(action="ignore"):
        for name, peer in _shortlist(candidates, subject, result).items():
            answers, durations = time_repeatedly(partial(peer, subject, result), seconds)
            answers.check()
            best_times[name] = min(durations)
    fastest = min(best_times, key=best_times.get)
    return fastest, best_times[fastest]


def _shortlist(candidates, subject, result):
    """The peers that are worth timing in full."""
    if len(candidates) > 1:
        for peer in candidates.values():  # to start its processes and compile its kernels
            peer(subject.head(100), result)
    if len(candidates) <= 2 or subject.X.size <= TRIAL_ABOVE_CELLS:
        return candidates
    fifth = subject.head(len(subject.X) // 5)
    trial_times = {name: time_once(partial(peer, fifth, result))[1] for name, peer in candidates.items()}
    winner = min(trial_times, key=trial_times.get)
    return {winner: candidates[winner]}
