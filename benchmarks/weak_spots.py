"""Finding a planted slice of three conditions, which holds 2% of the rows."""

from functools import partial

import numpy as np
import pysubgroup
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks.interfaces import Interfaces
from benchmarks.subjects import Subject, trained
from benchmarks.timing import format_duration, format_ratio, median_time, print_header, print_row, time_once
from explain import Explainer, WeakSpots

ANALYSIS = {"method": "weak_spots"}
N_FEATURES = 12
MODELS = {"Ridge": Ridge, "Logistic": LogisticRegression, "LightGBM's defaults": partial(LGBMRegressor, verbose=-1)}
# Each condition holds for 27% of the rows.
THRESHOLD = 0.6
PLANTED_FEATURES = ["x5", "x8", "x11"]


def weak_spots(server, is_wanted):
    """A planted slice in 50,000 rows, beside pysubgroup; and 100,000 rows against a million."""
    columns = ("pysubgroup", "Library", "Ratio", "REST", "Ratio", "Overlap: pysubgroup", "Overlap: library")
    print_header("Weak spots in 50,000 rows, predictions included", "Model", *columns)
    for name, make in MODELS.items():
        if is_wanted(f"{name} weak_spots"):
            print_row(name, *_beside_pysubgroup(Interfaces(with_planted_slice(make(), 50_000), server)))

    print_header("Weak spots in a million rows", "Model", "100,000 rows", "1,000,000 rows", "Ratio")
    for name, make in MODELS.items():
        if is_wanted(f"{name} weak_spots million"):
            subject = with_planted_slice(make(), 1_000_000)
            small, large = (median_time(partial(_library, subject.head(n_rows))) for n_rows in (100_000, 1_000_000))
            print_row(name, format_duration(small), format_duration(large), format_ratio(large / small))


def with_planted_slice(model, n_rows):
    """In the slice, a regressor's target is 3 higher than in training, and a classifier's is the other class."""
    subject = trained(model, n_rows, N_FEATURES)
    changed = 1 - subject.y if hasattr(model, "classes_") else subject.y + 3
    return Subject(subject.model, subject.X, subject.y.mask(_planted(subject.X), changed))


def _planted(X):
    return (X[PLANTED_FEATURES] >= THRESHOLD).all(axis=1).to_numpy()


def _library(subject):
    return Explainer(subject.model, subject.X, subject.y).run(WeakSpots())


def _pysubgroup(subject):
    """Its depth-first search, for the same measure of a slice. Its five bins to a feature are its default."""
    table = subject.X.assign(loss=np.square(subject.y - subject.predict(subject.X)))
    task = pysubgroup.SubgroupDiscoveryTask(
        table,
        pysubgroup.NumericTarget("loss"),
        pysubgroup.create_selectors(table, ignore=["loss"]),
        qf=pysubgroup.StandardQFNumeric(0.5),
        result_set_size=8,
        depth=3,
    )
    return [subgroup.covers(table) for _, subgroup, _ in pysubgroup.DFS().execute(task).results]


def _beside_pysubgroup(interfaces):
    subject = interfaces.subject
    their_slices, _ = time_once(partial(_pysubgroup, subject))
    our_slices = [_members(subject.X, spot) for spot in interfaces.library(ANALYSIS).models[0].spots]
    interfaces.rest(ANALYSIS)  # The workers load the model.

    theirs = median_time(partial(_pysubgroup, subject), seconds=4)
    cells = [format_duration(theirs)]
    for interface in (interfaces.library, interfaces.rest):
        ours = median_time(partial(interface, ANALYSIS))
        cells += [format_duration(ours), format_ratio(theirs / ours)]
    return *cells, _best_overlap(subject.X, their_slices), _best_overlap(subject.X, our_slices)


def _members(X, spot):
    inside = np.ones(len(X), bool)
    for feature, bounds in spot.where.items():
        inside &= X[feature].between(bounds.get("min", -np.inf), bounds.get("max", np.inf)).to_numpy()
    return inside


def _best_overlap(X, slices):
    """The rows that the planted slice shares with the nearest listed one, over those that either has."""
    planted = _planted(X)
    overlaps = [(planted & inside).sum() / (planted | inside).sum() for inside in slices]
    return f"{max(overlaps, default=0):.0%}"
