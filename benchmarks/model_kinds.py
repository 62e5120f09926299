"""Importance and curves on the kinds of model that have a speed target, beside the faster of scikit-learn and dalex.

To add a kind, add a line to `KINDS`. Size it so that both of its rows take about 15 seconds together.
"""

from collections.abc import Callable
from typing import NamedTuple

from catboost import CatBoostClassifier, CatBoostRegressor
from category_encoders import TargetEncoder
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from xgboost import XGBClassifier

from benchmarks.comparison import CURVES, IMPORTANCE, fastest_peer, feasible_peers, time_warm_job
from benchmarks.interfaces import Interfaces
from benchmarks.onnx_models import converted
from benchmarks.subjects import SEED, Subject, encoded, trained
from benchmarks.timing import format_duration, format_ratio, print_header, print_row

# Each side of a row runs once, and then again until it has had this long.
SECONDS = 0.5


class Targets(NamedTuple):
    """How many times faster than the fastest peer a warm job should be."""

    importance: int
    curves: int


class Kind(NamedTuple):
    subject: Callable[[], Subject]
    targets: Targets


def _ensemble(model, n_categorical=0):
    return Kind(lambda: trained(model, 2000, 10, n_categorical, n_training=2000), Targets(15, 30))


def _kernel(model, n_categorical=0, n_training=1000):
    return Kind(lambda: trained(model, 1000, 8, n_categorical, n_training=n_training), Targets(20, 50))


def _linear_steps(*steps):
    return Kind(lambda: trained(encoded(*steps), 5000, 12, 4), Targets(20, 25))


def _catboost(kind):
    model = kind(300, random_seed=SEED, silent=True, allow_writing_files=False)
    return Kind(lambda: trained(model, 10_000, 10, n_training=2000), Targets(5, 10))


def _booster():
    return XGBClassifier(n_estimators=100, learning_rate=0.1, random_state=SEED)


def _classifiers():
    return [
        ("forest", ensemble.RandomForestClassifier(30, max_depth=8, random_state=SEED)),
        ("booster", ensemble.GradientBoostingClassifier(n_estimators=50, random_state=SEED)),
        ("linear", make_pipeline(StandardScaler(), LogisticRegression())),
    ]


def _regressors():
    return [
        ("forest", ensemble.RandomForestRegressor(30, max_depth=8, random_state=SEED)),
        ("booster", ensemble.GradientBoostingRegressor(n_estimators=50, random_state=SEED)),
        ("linear", make_pipeline(StandardScaler(), Ridge())),
    ]


KINDS = {
    "calibrated booster, sigmoid": _ensemble(CalibratedClassifierCV(_booster(), cv=3)),
    "calibrated booster, isotonic": _ensemble(CalibratedClassifierCV(_booster(), method="isotonic", ensemble=False)),
    "calibrated linear pipeline": _ensemble(CalibratedClassifierCV(encoded(LinearSVC()), cv=3), n_categorical=2),
    "voting classifier": _ensemble(ensemble.VotingClassifier(_classifiers(), voting="soft")),
    "voting regressor": _ensemble(ensemble.VotingRegressor(_regressors())),
    "stacked classifier": _ensemble(ensemble.StackingClassifier(_classifiers(), cv=2)),
    "stacked regressor": _ensemble(ensemble.StackingRegressor(_regressors(), cv=2, passthrough=True)),
    "bagged trees": _ensemble(ensemble.BaggingClassifier(n_estimators=30, max_features=0.8, random_state=SEED)),
    "bagged linear models": _ensemble(
        ensemble.BaggingClassifier(LogisticRegression(), n_estimators=20, max_features=0.8, random_state=SEED)
    ),
    "AdaBoost classifier": _ensemble(ensemble.AdaBoostClassifier(random_state=SEED)),
    "AdaBoost regressor": _ensemble(ensemble.AdaBoostRegressor(random_state=SEED)),
    "RBF SVR": _kernel(SVR()),
    "RBF SVC with probabilities": _kernel(encoded(SVC(probability=True, random_state=SEED)), n_categorical=2),
    "kernel ridge": _kernel(KernelRidge(kernel="rbf")),
    "Gaussian process regressor": _kernel(GaussianProcessRegressor(RBF(3) + WhiteKernel())),
    "Gaussian process classifier": _kernel(GaussianProcessClassifier(2 * RBF(3), optimizer=None), n_training=300),
    "PCA and ridge": _linear_steps(PCA(10), Ridge()),
    "PCA and logistic regression": _linear_steps(PCA(10), StandardScaler(), LogisticRegression()),
    "booster behind category_encoders": Kind(
        lambda: trained(make_pipeline(TargetEncoder(), _booster()), 5000, 8, 4), Targets(20, 80)
    ),
    "ONNX booster": Kind(lambda: converted(XGBClassifier(n_estimators=300, random_state=SEED)), Targets(5, 10)),
    "ONNX forest": Kind(
        lambda: converted(ensemble.RandomForestRegressor(100, max_depth=10, random_state=SEED)), Targets(5, 10)
    ),
    "CatBoost classifier": _catboost(CatBoostClassifier),
    "CatBoost regressor": _catboost(CatBoostRegressor),
}


def kinds(server, is_wanted):
    """Importance and curves, on each kind of model that has a speed target."""
    columns = ["Subject", "Method", "Engine", "Fastest peer", "Its time", "REST", "Ratio", "Target"]
    print_header("Kinds of model", *columns)
    for name, kind in KINDS.items():
        rows = zip([IMPORTANCE, CURVES], kind.targets, strict=True)
        chosen = [(comparison, target) for comparison, target in rows if is_wanted(f"{name} {comparison.title}")]
        if not chosen:
            continue
        interfaces = Interfaces(kind.subject(), server)
        for comparison, target in chosen:
            print_row(name, comparison.title, *_measure(comparison, interfaces, target))


def _measure(comparison, interfaces, target):
    """The cells of one row, from "Engine" on."""
    subject = interfaces.subject
    result, ours = time_warm_job(interfaces, comparison.on_all_rows, SECONDS)
    peer, theirs = fastest_peer(feasible_peers(comparison, subject), subject, result, SECONDS)
    ratio = theirs / ours
    verdict = f"{target}×" if ratio >= target else f"{target}×, missed"
    return result["engine"], peer, format_duration(theirs), format_duration(ours), format_ratio(ratio), verdict
