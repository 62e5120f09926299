"""Small models of every ordinary kind, as users fit, save and call them.

Importing this needs XGBoost and LightGBM. It works on scikit-learn 1.5 and later.
"""

import inspect
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import sklearn
import skops.io
import xgboost as xgb
from feature_engine.encoding import MeanEncoder
from feature_engine.imputation import CategoricalImputer, MeanMedianImputer
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as balanced_pipeline
from scipy import stats
from sklearn import (
    calibration,
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    kernel_approximation,
    kernel_ridge,
    linear_model,
    metrics,
    model_selection,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union

from explain.models.files.save import dump_model
from explain.models.hints import ModelHints

NUMBERS = ["size", "age", "rooms"]
INCOMPLETE = [*NUMBERS, "income"]
MIXED = [*INCOMPLETE, "city", "is new"]
CATEGORIES = ["size", "region", "income", "floor", "rooms"]
GRADES = ["high", "low", "mid"]


def houses(n_rows=240):
    """Features of every type, and a target for every task."""
    random = np.random.default_rng(7)
    table = pd.DataFrame({
        "size": random.gamma(4, 0.5, n_rows).round(2),
        "age": random.uniform(0, 5, n_rows),
        "rooms": random.integers(0, 6, n_rows),
        "income": np.where(random.random(n_rows) < 0.2, np.nan, random.normal(size=n_rows)),
        "city": random.choice(["Oslo", "Lima", "Zürich", "Pune", None], n_rows),
        "is new": random.random(n_rows) < 0.4,
        "region": pd.Categorical(random.choice(["north", "east", "west", "south", None], n_rows)),
        "floor": pd.Categorical(random.choice([30, 10, 20], n_rows), categories=[30, 10, 20]),
        "state": pd.Categorical(random.choice(["poor", "fair", "fine"], n_rows), ["poor", "fair", "fine"], True),
        "town": pd.Categorical(random.choice(["Århus", "Köln", "Lyon"], n_rows)),
        "advert": random.choice(["sunny flat", "quiet house", "sunny house with garden"], n_rows),
    })  # fmt: skip
    table["city"] = table["city"].fillna(np.nan)
    signal = (
        table["size"] - 0.3 * table["age"] + 0.2 * table["rooms"] * (table["size"] > 2) + table["income"].fillna(1) / 2
    ) + (table["region"].isin(["east", "west"]) + 0.7 * (table["floor"] == 10) + 0.5 * (table["city"] == "Lima"))
    signal += table["state"].cat.codes / 2 + (table["town"] == "Köln") + random.normal(0, 0.3, n_rows)
    grade = pd.qcut(signal, 3, labels=["low", "mid", "high"]).astype("str")
    return table.assign(
        price=np.exp(signal / 3),
        visits=random.poisson(np.exp(signal / 3)),
        share=1 / (1 + np.exp(4 - signal)),
        sold=np.where(signal > signal.median(), "yes", "no"),
        is_sold=signal > signal.median(),
        sold_code=(signal > signal.median()).astype(int),
        grade=grade,
        grade_code=grade.map(GRADES.index),
    )


class Fitted(NamedTuple):
    model: Any
    table: pd.DataFrame
    """The model's features in its order, and then the target."""
    target: str


def estimator_outputs(model, rows):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)
    if not hasattr(model, "decision_function"):
        return model.predict(rows)
    scores = model.decision_function(rows)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


@dataclass(frozen=True)
class ZooModel:
    name: str
    build: Callable[[], Fitted]
    engine: str
    """`trees`, `linear`, `neighbors`, `kernel`, `ensemble` or `predict`."""
    dump: Callable[[Any], bytes] = dump_model
    outputs: Callable[[Any, pd.DataFrame], Any] = estimator_outputs
    hints: ModelHints = field(default_factory=ModelHints)
    tolerance: float = 1e-9
    """As a share of the predictions' scale."""

    def write(self, model, path):
        path.write_bytes(self.dump(model))
        return path

    def predict(self, model, rows):
        """What the user's own call gives, as `[row, output]`, from the features alone."""
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(self.outputs(model, rows), dtype=float).reshape(len(rows), -1)


ZOO: list[ZooModel] = []
# The rows whose ICE curves are checked.
CASES = [0, 3, 17, 58, 101, 239]


def with_value(rows, feature, value):
    """The rows, as the user would build them: the column keeps the type that it had in training."""
    return rows.assign(**{feature: pd.Series(np.nan if value is None else value, rows.index, rows[feature].dtype)})


def assert_curves_equal_the_loop(result, classes, entry, fitted, features):
    """`result` is one model's partial dependence as JSON, with the ICE curves of `CASES`."""
    rows = features.iloc[CASES]
    assert {effect["feature"] for effect in result["effects"]} == set(rows)
    for effect in result["effects"]:
        loop = np.array([entry.predict(fitted, with_value(rows, effect["feature"], at)) for at in effect["grid"]]).T
        curves = [effect["ice"][output] for output in classes or ["prediction"]]
        np.testing.assert_allclose(
            curves, loop, rtol=0, atol=entry.tolerance * abs(loop).max(), err_msg=effect["feature"]
        )
    assert result["engine"] == entry.engine


def add(name, engine, fit, columns=NUMBERS, target="price", **options):
    """`fit` is an unfitted estimator, or a function from features and target to a fitted model."""

    def build():
        table = houses()[[*columns, target]]
        with warnings.catch_warnings(action="ignore"):
            model = (seeded(fit).fit if hasattr(fit, "fit") else fit)(table[columns], table[target])
        return Fitted(model, table, target)

    if "xgboost" in name:
        options.setdefault("tolerance", 1e-5)
    ZOO.append(ZooModel(name, build, engine, **options))


def seeded(estimator):
    return clone(estimator).set_params(**{key: 0 for key in estimator.get_params() if key.endswith("random_state")})


def prepared(*steps, encoder=None, **options):
    """The usual pipeline for the MIXED columns."""
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    numbers = make_pipeline(impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    texts = make_pipeline(impute.SimpleImputer(strategy="most_frequent"), encoder)
    columns = compose.make_column_transformer(
        (numbers, INCOMPLETE), (texts, ["city"]), remainder="passthrough", **options
    )
    return make_pipeline(columns, *steps)


def scaled(*steps):
    return make_pipeline(preprocessing.StandardScaler(), *steps)


def on_arrays(estimator):
    return lambda rows, target: seeded(estimator).fit(rows.to_numpy(), target)


def array_outputs(model, rows):
    return estimator_outputs(model, rows.to_numpy())


def with_index_of_columns(rows, target):
    if sklearn.__version__.startswith(("1.5.", "1.6.")):  # which cannot fit with pandas 3's Index of text
        rows = rows.set_axis(rows.columns.astype(object), axis=1)
    columns = compose.make_column_transformer(
        (impute.SimpleImputer(), rows.select_dtypes("number").columns),
        (preprocessing.OneHotEncoder(), rows.select_dtypes(exclude="number").columns),
    )
    return make_pipeline(columns, linear_model.Ridge()).fit(rows, target)


# Trees
FOREST = ensemble.RandomForestRegressor(8, max_depth=5)
FOREST_CLASSIFIER = ensemble.RandomForestClassifier(8, max_depth=5)
add("tree", "trees", tree.DecisionTreeRegressor(max_depth=6), INCOMPLETE)
add("pruned tree", "trees", tree.DecisionTreeClassifier(ccp_alpha=0.01), target="grade")
add("forest", "trees", prepared(FOREST), MIXED)
add("forest from plain skops", "trees", prepared(FOREST_CLASSIFIER), MIXED, "sold", dump=skops.io.dumps)
add("forest with missing values", "trees", FOREST_CLASSIFIER, INCOMPLETE, "grade")
add("weighted forest", "trees", clone(FOREST_CLASSIFIER).set_params(class_weight={False: 1, True: 4}), target="is_sold")
add("forest on an array", "trees", on_arrays(FOREST), outputs=array_outputs, hints=ModelHints(features=NUMBERS))
add("forest on sparse columns", "trees", prepared(FOREST, sparse_threshold=1), MIXED)
add("extra trees", "trees", ensemble.ExtraTreesClassifier(6, max_leaf_nodes=12), target="sold")
add("boosting", "trees", ensemble.GradientBoostingRegressor(n_estimators=10, loss="huber"))
add("boosted classes", "trees", prepared(ensemble.GradientBoostingClassifier(n_estimators=6)), MIXED, "grade")
add(
    "exponential boosting",
    "trees",
    ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=8),
    target="sold",
)
HISTOGRAMS = {"max_iter": 8, "min_samples_leaf": 8, "categorical_features": "from_dtype"}
add("histograms", "trees", ensemble.HistGradientBoostingRegressor(**HISTOGRAMS), CATEGORIES)
add(
    "poisson histograms", "trees", ensemble.HistGradientBoostingRegressor("poisson", **HISTOGRAMS), INCOMPLETE, "visits"
)
add(
    "histograms stopped early",
    "trees",
    ensemble.HistGradientBoostingClassifier(early_stopping=True, **HISTOGRAMS),
    CATEGORIES,
    "grade",
)
add("forest on target codes", "trees", prepared(FOREST, encoder=preprocessing.TargetEncoder()), MIXED)
add(
    "forest on ordinal codes",
    "trees",
    prepared(FOREST_CLASSIFIER, encoder=preprocessing.OrdinalEncoder()),
    MIXED,
    "grade",
)
if "categorical_features" in inspect.signature(tree.DecisionTreeRegressor).parameters:
    BY_DTYPE = {"categorical_features": "from_dtype", "max_depth": 5}
    add("categorical tree", "trees", tree.DecisionTreeRegressor(**BY_DTYPE), CATEGORIES)
    add("categorical forest", "trees", ensemble.RandomForestClassifier(6, **BY_DTYPE), CATEGORIES, "sold")
    add("categorical extra trees", "trees", ensemble.ExtraTreesRegressor(6, **BY_DTYPE), CATEGORIES)

# Linear models
RIDGE = linear_model.Ridge()
LOGISTIC = linear_model.LogisticRegression()
add("least squares", "linear", linear_model.LinearRegression())
add("elastic net", "linear", prepared(linear_model.ElasticNetCV(cv=3)), MIXED)
add("logistic", "linear", prepared(LOGISTIC), MIXED, "sold")
add("multinomial", "linear", prepared(LOGISTIC, sparse_threshold=1), MIXED, "grade")
add("poisson", "linear", scaled(linear_model.PoissonRegressor()), target="visits")
add("tweedie", "linear", scaled(linear_model.TweedieRegressor(power=1.5)))
add("stochastic gradient", "linear", scaled(linear_model.SGDClassifier(loss="log_loss")), target="sold")
add("linear svm", "linear", scaled(svm.LinearSVC()), target="sold")
add("splines", "linear", make_pipeline(preprocessing.SplineTransformer(), RIDGE))
add("bins", "linear", make_pipeline(preprocessing.KBinsDiscretizer(4, strategy="uniform"), LOGISTIC), target="sold")
add("logarithms", "linear", make_pipeline(preprocessing.FunctionTransformer(np.log1p), RIDGE))
add(
    "selected features",
    "linear",
    make_pipeline(feature_selection.SelectKBest(feature_selection.f_regression, k=2), RIDGE),
)
add("an index of columns", "linear", with_index_of_columns, MIXED)
BY_SELECTOR = compose.make_column_transformer(
    (preprocessing.PowerTransformer(), compose.make_column_selector(dtype_include=np.number)),
    (preprocessing.OneHotEncoder(drop="first"), compose.make_column_selector(dtype_include=["category", object])),
)
add("column selectors", "linear", make_pipeline(BY_SELECTOR, RIDGE), [*NUMBERS, "region", "town"])
FRAMES = prepared(RIDGE, encoder=preprocessing.OneHotEncoder(sparse_output=False)).set_output(transform="pandas")
add("pandas output", "linear", FRAMES, MIXED)

# Neighbours
add("neighbours", "neighbors", scaled(neighbors.KNeighborsRegressor()))
add("weighted neighbours", "neighbors", prepared(neighbors.KNeighborsClassifier(weights="distance")), MIXED, "grade")
add("ball tree", "neighbors", neighbors.KNeighborsRegressor(algorithm="ball_tree", p=1))

# Wrappers that only delegate
FOLDS = model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=0)
SCORER = metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="yes")
DISTRIBUTIONS = {
    "alpha": stats.loguniform(0.01, 10),
    "max_iter": stats.randint(50, 99),
    "tol": stats.uniform(0.001, 0.01),
}
add(
    "grid search",
    "trees",
    model_selection.GridSearchCV(FOREST_CLASSIFIER, {"max_depth": range(2, 4)}, scoring=SCORER, cv=FOLDS),
    target="sold",
)
add(
    "random search",
    "linear",
    model_selection.RandomizedSearchCV(RIDGE, DISTRIBUTIONS, n_iter=2, scoring="neg_mean_absolute_error"),
)
add("log target", "trees", compose.TransformedTargetRegressor(FOREST, func=np.log, inverse_func=np.exp))
add("scaled target", "linear", compose.TransformedTargetRegressor(RIDGE, transformer=preprocessing.StandardScaler()))
add("tuned threshold", "linear", model_selection.TunedThresholdClassifierCV(LOGISTIC, cv=2), target="sold_code")
add("recursive elimination", "trees", feature_selection.RFE(FOREST, n_features_to_select=2))

# Ensembles
PAIR = [("forest", FOREST_CLASSIFIER), ("logistic", LOGISTIC)]
PIPELINES = [("forest", prepared(FOREST)), ("ridge", prepared(RIDGE)), ("svm", prepared(svm.SVR()))]
ISOTONIC = calibration.CalibratedClassifierCV(FOREST_CLASSIFIER, method="isotonic", cv=2)
add("isotonic calibration", "ensemble", ISOTONIC, target="sold")
add("sigmoid calibration", "ensemble", calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2), target="grade")
add("stacking", "ensemble", ensemble.StackingClassifier(PAIR, cv=2, passthrough=True), target="grade")
add("stack of pipelines", "ensemble", ensemble.StackingRegressor(PIPELINES[:2], FOREST, cv=2), MIXED)
add("soft voting", "ensemble", ensemble.VotingClassifier(PAIR, voting="soft"), target="sold")
add("voting pipelines", "ensemble", ensemble.VotingRegressor(PIPELINES, weights=[3, 2, 1]), MIXED)
add("bagged trees", "trees", ensemble.BaggingClassifier(n_estimators=4, max_features=2), target="sold")
add("bagged logistic", "ensemble", prepared(ensemble.BaggingClassifier(LOGISTIC, 3, max_features=6)), MIXED, "sold")
add("bagged neighbours", "ensemble", ensemble.BaggingRegressor(neighbors.KNeighborsRegressor(), 3, max_features=2))
add("adaboost", "trees", ensemble.AdaBoostClassifier(n_estimators=6), target="grade")
add("adaboost median", "ensemble", ensemble.AdaBoostRegressor(n_estimators=6))
add("forests against the rest", "ensemble", multiclass.OneVsRestClassifier(FOREST_CLASSIFIER), target="grade")

# Anything else
WORDS = compose.make_column_transformer((feature_extraction.text.TfidfVectorizer(), "advert"), remainder="passthrough")
KERNEL = gaussian_process.kernels.RBF() * 2.0 + gaussian_process.kernels.WhiteKernel()
add("one against the rest", "predict", multiclass.OneVsRestClassifier(naive_bayes.GaussianNB()), target="grade")
add("svm", "kernel", prepared(svm.SVR()), MIXED)
add("svm scores", "kernel", scaled(svm.SVC()), target="grade")
add("perceptron layers", "predict", prepared(neural_network.MLPClassifier((6,), max_iter=30)), MIXED, "sold")
add("principal components", "linear", scaled(decomposition.PCA(2), RIDGE))
add("polynomial", "predict", make_pipeline(preprocessing.PolynomialFeatures(), RIDGE))
add("neighbour imputation", "predict", make_pipeline(impute.KNNImputer(), RIDGE), INCOMPLETE)
add(
    "clusters as features",
    "predict",
    make_pipeline(make_union(cluster.KMeans(3), kernel_approximation.Nystroem(n_components=5)), RIDGE),
)
add("gaussian process", "kernel", gaussian_process.GaussianProcessRegressor(KERNEL, optimizer=None))
add("kernel ridge", "kernel", kernel_ridge.KernelRidge(kernel="rbf"))
add("partial least squares", "linear", cross_decomposition.PLSRegression())
add("quadratic discriminant", "predict", discriminant_analysis.QuadraticDiscriminantAnalysis(), target="grade")
add("words", "linear", make_pipeline(WORDS, RIDGE), [*NUMBERS, "advert"])


# Other libraries' steps
add("balanced forest", "trees", balanced_pipeline(SMOTE(), BalancedRandomForestClassifier(4)), target="sold")
ENGINEERED = [CategoricalImputer(), MeanEncoder(), MeanMedianImputer()]
add("feature-engine", "linear", make_pipeline(*ENGINEERED, RIDGE), [*INCOMPLETE, "city"])
if not sklearn.__version__.startswith("1.5."):
    from category_encoders import TargetEncoder

    add("category encoders", "trees", make_pipeline(TargetEncoder(), FOREST), [*NUMBERS, "city", "region"])


# XGBoost
def saved_as(suffix, **options):
    def dump(model):
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(Path(folder) / f"model.{suffix}", **options)
            return (Path(folder) / f"model.{suffix}").read_bytes()

    return dump


def stopped_early(estimator, **options):
    """Fitted so that the last rounds are not the best: it is judged on the reverse of its target."""

    def fit(rows, target):
        return clone(estimator).fit(rows, target, eval_set=[(rows, target.to_numpy()[::-1])], **options)

    return fit


def with_complement(outputs):
    return np.column_stack([1 - outputs, outputs])


def add_xgboost(name, parameters, target="price", columns=CATEGORIES, finish=np.asarray, engine="trees", **options):
    def fit(rows, labels):
        matrix = xgb.DMatrix(rows, labels, enable_categorical=True)
        return xgb.train({"max_depth": 3, "nthread": 1, "max_cat_to_onehot": 1} | parameters, matrix, 6)

    def outputs(booster, rows):
        return finish(booster.predict(xgb.DMatrix(rows, enable_categorical=True)))

    add(f"xgboost {name}", engine, fit, columns, target, **{"dump": saved_as("ubj"), "outputs": outputs} | options)


XGB = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
XGB_STOPPED = stopped_early(xgb.XGBRegressor(**XGB, early_stopping_rounds=3), verbose=False)
TOWNS = ModelHints(levels={"town": ["Köln", "Lyon", "Århus"]})
add("xgboost regressor", "trees", xgb.XGBRegressor(**XGB), CATEGORIES)
add("xgboost classifier", "trees", xgb.XGBClassifier(**XGB), CATEGORIES, "grade_code")
add("xgboost forest", "trees", xgb.XGBClassifier(**XGB, num_parallel_tree=3, subsample=0.7), INCOMPLETE, "sold_code")
add("xgboost on sparse columns", "trees", prepared(xgb.XGBRegressor(**XGB), sparse_threshold=1), MIXED)
add("xgboost with zero as missing", "trees", xgb.XGBRegressor(**XGB, missing=0))
add("xgboost stopped early", "trees", XGB_STOPPED, INCOMPLETE)
add("xgboost stopped early, as json", "trees", XGB_STOPPED, CATEGORIES, dump=saved_as("json"))
add(
    "xgboost softmax, as json",
    "trees",
    xgb.XGBClassifier(**XGB, objective="multi:softmax"),
    INCOMPLETE,
    "grade_code",
    dump=saved_as("json"),
)
add("xgboost with accents", "trees", xgb.XGBRegressor(**XGB), ["size", "town"], hints=TOWNS)
add(
    "xgboost on an array",
    "trees",
    on_arrays(xgb.XGBRegressor(**XGB)),
    INCOMPLETE,
    outputs=array_outputs,
    dump=saved_as("ubj"),
    hints=ModelHints(features=INCOMPLETE),
)
add_xgboost("json", {}, dump=saved_as("json"))
add_xgboost("binary", {"objective": "binary:logistic"}, "sold_code", finish=with_complement)
add_xgboost("multiclass", {"objective": "multi:softprob", "num_class": 3}, "grade_code")
add_xgboost("shares", {"objective": "reg:logistic"}, "share")
add_xgboost("poisson", {"objective": "count:poisson"}, "visits")
add_xgboost("gamma", {"objective": "reg:gamma"})
add_xgboost("tweedie", {"objective": "reg:tweedie"}, "visits")
add_xgboost("quantile", {"objective": "reg:quantileerror", "quantile_alpha": 0.8})
add_xgboost("absolute error", {"objective": "reg:absoluteerror"})
add_xgboost("cox", {"objective": "survival:cox"})
add_xgboost("ranking", {"objective": "rank:pairwise"}, "grade_code")
add_xgboost("dart", {"booster": "dart", "rate_drop": 0.5})
add_xgboost("pruned", {"tree_method": "exact", "gamma": 5}, columns=INCOMPLETE)


# LightGBM
def add_lightgbm(name, parameters, target="price", columns=CATEGORIES, finish=np.asarray, engine="trees", **options):
    def fit(rows, labels):
        return lgb.train(LGB | parameters, lgb.Dataset(rows, labels))

    def outputs(booster, rows):
        return finish(booster.predict(rows, num_threads=1))

    add(f"lightgbm {name}", engine, fit, columns, target, dump=saved_as("txt"), outputs=outputs, **options)


def booster_file(estimator):
    return saved_as("txt")(estimator.booster_)


LGB = {"n_estimators": 6, "num_leaves": 8, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1}
LGB_STOPPED = stopped_early(lgb.LGBMRegressor(**LGB), callbacks=[lgb.early_stopping(3, verbose=False)])
add("lightgbm regressor", "trees", lgb.LGBMRegressor(**LGB), [*CATEGORIES, "is new"])
add("lightgbm classifier", "trees", lgb.LGBMClassifier(**LGB), CATEGORIES, "grade")
add("lightgbm ordered estimator", "trees", lgb.LGBMRegressor(**LGB), ["state", *CATEGORIES])
add("lightgbm on sparse columns", "trees", prepared(lgb.LGBMClassifier(**LGB), sparse_threshold=1), MIXED, "sold")
add("lightgbm stopped early", "trees", LGB_STOPPED, INCOMPLETE)
add("lightgbm stopped early, as text", "trees", LGB_STOPPED, INCOMPLETE, dump=booster_file)
add(
    "lightgbm with labels",
    "trees",
    lgb.LGBMClassifier(**LGB),
    CATEGORIES,
    "grade",
    dump=booster_file,
    hints=ModelHints(classes=GRADES),
)
add_lightgbm("text", {}, columns=[*CATEGORIES, "town", "is new"])
add_lightgbm("ordered categories", {}, columns=["state", *CATEGORIES])
add_lightgbm("binary", {"objective": "binary", "sigmoid": 0.7}, "sold_code", finish=with_complement)
add_lightgbm("one against all", {"objective": "multiclassova", "num_class": 3}, "grade_code")
add_lightgbm("poisson", {"objective": "poisson"}, "visits")
add_lightgbm("tweedie", {"objective": "tweedie"}, "visits")
add_lightgbm("quantile", {"objective": "quantile", "alpha": 0.2})
add_lightgbm("square root", {"reg_sqrt": True})
add_lightgbm("cross entropy", {"objective": "cross_entropy"}, "share")
add_lightgbm("forest", {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7})
add_lightgbm("zero as missing", {"zero_as_missing": True}, columns=INCOMPLETE)
add_lightgbm("linear leaves", {"linear_tree": True}, columns=INCOMPLETE, engine="predict")


def fitted_catboost(kind, categories=None, **settings):
    def fit(rows, target):
        model = kind(8, depth=3, thread_count=1, silent=True, allow_writing_files=False, **settings)
        return model.fit(rows, target, cat_features=categories)

    return fit


CATBOOST_REGRESSOR = fitted_catboost(catboost.CatBoostRegressor)
CATBOOST_ONE_HOT = fitted_catboost(catboost.CatBoostClassifier, ["town"], one_hot_max_size=3, grow_policy="Depthwise")
CATBOOST_COMBINED = fitted_catboost(catboost.CatBoostClassifier, ["town", "floor"], max_ctr_complexity=2)
add("catboost cbm", "trees", CATBOOST_REGRESSOR, INCOMPLETE, dump=saved_as("cbm"))
add("catboost json", "trees", CATBOOST_ONE_HOT, [*NUMBERS, "town"], "grade", dump=saved_as("json", format="json"))
BARE_CATBOOST = catboost.CatBoostRegressor(8, depth=3, silent=True, thread_count=1, allow_writing_files=False)
IMPUTED_CATBOOST = make_pipeline(impute.SimpleImputer(), BARE_CATBOOST)
add("catboost behind steps", "trees", prepared(BARE_CATBOOST), MIXED)
add(
    "catboost in a search",
    "trees",
    model_selection.GridSearchCV(IMPUTED_CATBOOST, {"catboostregressor__depth": [2, 3]}, cv=2),
    INCOMPLETE,
)
add(
    "catboost as a member and the final estimator of a stack",
    "ensemble",
    ensemble.StackingRegressor([("booster", IMPUTED_CATBOOST), ("ridge", RIDGE)], BARE_CATBOOST, cv=2),
)
add("catboost as a selector", "linear", scaled(feature_selection.SelectFromModel(BARE_CATBOOST), RIDGE))
add("catboost with combined categories", "predict", CATBOOST_COMBINED, [*NUMBERS, "town", "floor"], "sold")


# ONNX
def add_onnx(name, engine, final, target):
    """Each is a session on a pipeline with one input for each column."""

    def fit(rows, labels):
        from tests.support.onnx_graphs import from_sklearn, session_of

        numbers = make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
        columns = compose.make_column_transformer(
            (numbers, ["size", "income"]), (preprocessing.OneHotEncoder(), ["town"]), (numbers[1], ["rooms"])
        )
        model = from_sklearn(seeded(make_pipeline(columns, final)), rows.astype({"town": "str"}), labels, True)
        session = session_of(model.SerializeToString())
        session.classes_ = sorted(set(labels))  # for the tests, which look there
        return session

    def outputs(session, rows):
        from tests.support.onnx_graphs import last_output

        return last_output(session, rows)

    add(f"onnx {name}", engine, fit, ["size", "income", "rooms", "town"], target, outputs=outputs, tolerance=1e-5)


add_onnx("forest", "trees", FOREST_CLASSIFIER, "sold")
add_onnx("multinomial", "predict", LOGISTIC, "grade")
