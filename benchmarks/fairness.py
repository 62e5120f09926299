"""`fairness`, with its intervals and contributions, beside fairlearn's rates alone."""

import statistics
from functools import partial

import numpy as np
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from benchmarks.interfaces import Interfaces
from benchmarks.subjects import SEED, Subject, boosted, trained
from benchmarks.timing import format_duration, format_ratio, median_time, print_header, print_row, time_repeatedly
from explain import Explainer, Fairness

N_ROWS = 50_000
N_FEATURES = 12
REQUEST = {"method": "fairness", "by": "group"}
RATES = {
    "selection_rate": selection_rate,
    "true_positive_rate": true_positive_rate,
    "false_positive_rate": false_positive_rate,
}
MODELS = {
    "Logistic regression": partial(trained, LogisticRegression()),
    "LightGBM's defaults": partial(boosted, LGBMClassifier, n_trees=100),
    "Histogram boosting's defaults": partial(boosted, HistGradientBoostingClassifier, n_trees=100),
    "XGBoost, 300 trees of depth 6": partial(boosted, XGBClassifier),
    "Random forest, 100 full trees": partial(trained, RandomForestClassifier(random_state=SEED)),
}


class Grouped(Subject):
    """Its table has four groups, which the model does not read. They follow the first feature."""

    @property
    def table(self):
        noisy = self.X["x0"] + np.random.default_rng(SEED).normal(size=len(self.X))
        return super().table.assign(group=np.array(list("abcd"))[np.digitize(noisy, [0, 1, 2])])


def fairness(server, is_wanted):
    """Rates by group on 50,000 rows, beside fairlearn; and on 100,000 and 1,000,000 rows."""
    columns = ("fairlearn", "Library", "Ratio", "REST", "Ratio", "Contributions", "Largest difference")
    print_header("Fairness on 50,000 rows", "Model", *columns)
    for name, make in MODELS.items():
        if is_wanted(f"{name} fairness"):
            print_row(name, *_beside_fairlearn(Interfaces(_grouped(make, N_ROWS), server)))

    print_header("Fairness on more rows", "Model", "100,000 rows", "1,000,000 rows", "Ratio")
    for name, make in list(MODELS.items())[:2]:
        if is_wanted(f"{name} fairness million"):
            subject = _grouped(make, 1_000_000)
            tables = (subject.head(100_000).table, subject.table)
            fewer, more = (median_time(partial(_library, subject.model, table), seconds=5) for table in tables)
            print_row(name, format_duration(fewer), format_duration(more), format_ratio(more / fewer))


def _grouped(make, n_rows):
    subject = make(n_rows, N_FEATURES)
    return Grouped(subject.model, subject.X, subject.y)


def _library(model, table):
    return Explainer(model, table, target="target").run(Fairness(by="group"))


def _fairlearn(subject, groups):
    predicted = subject.model.predict(subject.X)
    return MetricFrame(metrics=RATES, y_true=subject.y, y_pred=predicted, sensitive_features=groups).by_group


def _beside_fairlearn(interfaces):
    expected, durations = time_repeatedly(partial(_fairlearn, interfaces.subject, interfaces.table["group"]), seconds=4)
    theirs = statistics.median(durations)
    cells = [format_duration(theirs)]
    for interface in (interfaces.library, interfaces.rest):
        interface(REQUEST)  # loads the kernels, or the model and the table
        ours = median_time(partial(interface, REQUEST), seconds=4)
        cells += [format_duration(ours), format_ratio(theirs / ours)]

    result = interfaces.library(REQUEST)
    found = result.to_frame().set_index("group")[list(RATES)]
    difference = (found - expected).abs().max(axis=None)
    return *cells, "exact" if result.models[0].exact else "sampled", f"{difference:.0e}"
