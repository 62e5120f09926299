"""Each method through each interface, beside the fastest peer."""

import warnings
from dataclasses import dataclass
from functools import partial

from benchmarks import peers
from benchmarks.interfaces import Interfaces
from benchmarks.subjects import SUBJECTS
from benchmarks.timing import duration, median_time, print_header, print_row, ratio, times

# dalex holds every varied row at once, which takes tens of gigabytes beyond this many cells.
MAX_DALEX_CELLS = 300_000_000
# H² by brute force asks for every row's value of every feature, one call at a time.
MAX_BRUTE_FORCE_FEATURES = 50


@dataclass(frozen=True)
class Contest:
    title: str
    analysis: dict
    rivals: dict
    n_rows: int | None = None
    """For a method whose cost grows with the square of the rows, the first so many."""


def _either_n_jobs(rival):
    return {f"scikit-learn, n_jobs={n_jobs}": partial(rival, n_jobs=n_jobs) for n_jobs in (1, 2)}


IMPORTANCE = Contest(
    "Importance, 10 shuffles",
    {"method": "permutation_importance", "n_repeats": 10},
    {**_either_n_jobs(peers.sklearn_importance), "dalex": peers.dalex_importance},
)
CURVES = Contest(
    "PDP and ICE, 50 points",
    {"method": "partial_dependence"},
    {**_either_n_jobs(peers.sklearn_curves), "dalex": peers.dalex_curves},
)
MEANS = Contest(
    "PDP alone, 50 points",
    {"method": "partial_dependence", "n_ice": 0},
    {
        "woodelf": partial(peers.woodelf_means, use_woodelfhd=False),
        "woodelf, HD": partial(peers.woodelf_means, use_woodelfhd=True),
    },
)
OTHERS = [
    Contest("Performance", {"method": "performance"}, {"scikit-learn": peers.sklearn_performance}),
    Contest(
        "Two-way PDP, one pair",
        {"method": "partial_dependence_2d", "pairs": [["x0", "x1"]]},
        {"scikit-learn": partial(peers.sklearn_surfaces, n_jobs=1)},
    ),
    Contest("ALE", {"method": "ale"}, {"dalex": peers.dalex_ale}),
    Contest("H², 200 rows", {"method": "interactions"}, {"scikit-learn": peers.sklearn_interactions}, n_rows=200),
    Contest("SHAP, 100 x 100 rows", {"method": "shap", "n_rows": 100}, {"shap": peers.shap_values}),
    Contest(
        "Surrogate tree", {"method": "surrogate_tree", "holdout": 0}, {"scikit-learn": peers.sklearn_surrogate_tree}
    ),
    Contest(
        "Linear surrogate",
        {"method": "surrogate_linear", "holdout": 0},
        {"scikit-learn": peers.sklearn_surrogate_linear},
    ),
    Contest("Report", {"method": "report", "n_rows": 10_000}, {}),
]
SIZES = ["small", "large", "wide"]


def models(server, keep):
    """Importance and curves, on each kind of model."""
    _table("Models", server, keep, [name for name in SUBJECTS if name not in SIZES], [IMPORTANCE, CURVES])


def methods(server, keep):
    """Every method, on a small, a large and a wide table."""
    _table("Methods", server, keep, SIZES, [IMPORTANCE, CURVES, MEANS, *OTHERS])


def _table(title, server, keep, names, contests):
    print_header(title, "Subject", "Method", "Fastest peer", "Its time", "REST", "Ratio", "Library", "Command")
    for name in names:
        chosen = [contest for contest in contests if keep(f"{name} {contest.title}")]
        if chosen and (subject := SUBJECTS[name]()) is None:
            print_row(name, "skipped: set EXPLAIN_TEST_DATA")
            continue
        for contest in chosen:
            print_row(name, contest.title, *_measure(contest, subject.head(contest.n_rows), server))


def _measure(contest, subject, server):
    ways, analysis = Interfaces(subject, server), {"n_rows": None, **contest.analysis}
    for _ in range(3):  # so that every worker has the model
        result = ways.rest(analysis)
    rest, library, command = (median_time(partial(way, analysis)) for way in (ways.rest, ways.library, ways.command))
    rivals = {name: rival for name, rival in contest.rivals.items() if _fits(name, contest, subject)}
    if not rivals:
        return "none", "", duration(rest), "", duration(library), duration(command)
    with warnings.catch_warnings(action="ignore"):
        name, seconds = _fastest(rivals, subject, result["models"][0])
    return name, duration(seconds), duration(rest), ratio(seconds / rest), duration(library), duration(command)


def _fits(rival, contest, subject):
    if contest.analysis["method"] == "interactions":
        return subject.X.shape[1] <= MAX_BRUTE_FORCE_FEATURES
    n_points = {"partial_dependence": 50, "ale": 21}.get(contest.analysis["method"], 0)
    return rival != "dalex" or subject.X.size * subject.X.shape[1] * n_points <= MAX_DALEX_CELLS


def _fastest(rivals, subject, found):
    """Each rival's best time. On large tables, a heat on a fifth of the rows picks the one that runs in full."""
    if len(rivals) > 1:
        for rival in rivals.values():  # to start its processes and compile its kernels
            rival(subject.head(100), found)
    if len(rivals) > 2 and subject.X.size > 100_000:
        heat = {
            name: times(partial(run, subject.head(len(subject.X) // 5), found), 0)[1] for name, run in rivals.items()
        }
        rivals = {(winner := min(heat, key=heat.get)): rivals[winner]}
    best = {}
    for name, rival in rivals.items():
        answers, durations = times(partial(rival, subject, found))
        answers.check()
        best[name] = min(durations)
    return min(best.items(), key=lambda item: item[1])
