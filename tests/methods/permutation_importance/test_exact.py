"""Exact importance against a loop over all pairs of rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from explain import Explainer, PermutationImportance
from explain.engines.capabilities import segments as generic_segments
from explain.engines.trees import segments as tree_segments
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.permutation_importance import donors
from explain.models.hints import ModelHints
from tests.support import oracle
from tests.support.generated import FEATURES, GRADES, fitted, mixed_table
from tests.support.zoo import ZOO

TABLE = mixed_table(60).assign(weight=np.random.default_rng(1).uniform(0.1, 3, 60))
TREES_AND_LINEAR = [entry for entry in ZOO if entry.engine in ("trees", "linear") and entry.hints == ModelHints()]
GROUPS = {"numbers": ["size", "gappy"], "mixed": ["colour", "gappy", "count"], "text": ["colour", "shape"]}


def exact(model, table=TABLE, roles=None, **options):
    method = PermutationImportance(**{"n_repeats": "exact", **options})
    return Explainer(model, table, **(roles or {"target": "amount"})).run(method)


def by_feature(result, field="difference"):
    return {row.feature: getattr(row, field) for row in result.models[0].importances}


def row_losses(loss, predictions, truth, classes):
    if classes is None:
        return np.abs(predictions[:, 0] - truth) ** (1 if loss == "mae" else 2)
    hits = truth[:, None] == np.array(classes)
    if loss == "rps":
        order = [list(classes).index(grade) for grade in GRADES]
        return np.square((predictions - hits)[:, order].cumsum(axis=1)).sum(axis=1) / 2
    return {
        "brier": lambda: np.square(predictions - hits).sum(axis=1) / (2 if len(classes) == 2 else 1),
        "log_loss": lambda: -np.log(np.maximum(predictions[hits], np.finfo(float).eps)),
        "error_rate": lambda: 1.0 - hits[np.arange(len(hits)), predictions.round(10).argmax(axis=1)],
    }[loss]()


def all_pairs(frame, group):
    receivers, donor_rows = np.divmod(np.arange(len(frame) ** 2), len(frame))
    pairs = frame.iloc[receivers].reset_index(drop=True)
    return pairs.assign(**{name: frame[name].iloc[donor_rows].set_axis(pairs.index) for name in group})


def pair_losses(model, group, loss, target):
    """`[receiver, donor]`."""
    pairs = all_pairs(TABLE, group)
    predictions = oracle.predictions(model, pairs[FEATURES])
    losses = row_losses(loss, predictions, pairs[target].to_numpy(), getattr(model, "classes_", None))
    return losses.reshape(len(TABLE), -1)


FOREST = RandomForestRegressor(6, random_state=0)
FOREST_CLASSIFIER = RandomForestClassifier(6, random_state=0)


@pytest.mark.parametrize(
    ("estimator", "target", "loss", "engine"),
    [
        (FOREST, "amount", "rmse", "trees"),
        (FOREST, "amount", "mae", "trees"),
        (FOREST_CLASSIFIER, "passed", "brier", "trees"),
        (FOREST_CLASSIFIER, "passed", "error_rate", "trees"),
        (FOREST_CLASSIFIER, "grade", "log_loss", "trees"),
        (FOREST_CLASSIFIER, "grade", "rps", "trees"),
        (Ridge(), "amount", "rmse", "linear"),
        (Ridge(), "amount", "mse", "linear"),
        (Ridge(), "amount", "mae", "linear"),
        (LogisticRegression(), "grade", "brier", "linear"),
        (LinearSVC(), "passed", "error_rate", "linear"),
        (KernelRidge(kernel="rbf"), "amount", "mse", "kernel"),
        (KernelRidge(kernel="laplacian"), "amount", "mse", "predict"),
    ],
)
def test_losses_and_intervals_are_those_of_the_loop_over_all_pairs(estimator, target, loss, engine):
    model = fitted(estimator, target)
    roles = {"target": target, "weights": "weight", "class_order": GRADES if loss == "rps" else None}
    found = exact(model, roles=roles, loss=loss, features=FEATURES, groups=GROUPS).models[0]
    assert (found.engine, found.n_repeats, len(found.importances)) == (engine, "exact", 9)
    shares = (TABLE["weight"] / TABLE["weight"].sum()).to_numpy()
    power = 0.5 if loss == "rmse" else 1
    for row in found.importances:
        losses = pair_losses(model, GROUPS.get(row.feature, [row.feature]), loss, target)
        permuted = shares @ losses @ shares
        baseline = shares @ losses.diagonal()
        assert (row.permuted_loss, found.baseline_loss) == pytest.approx((permuted**power, baseline**power), rel=1e-9)
        influence = power * permuted ** (power - 1) * (losses @ shares + shares @ losses - 2 * permuted)
        influence -= power * baseline ** (power - 1) * (losses.diagonal() - baseline)
        half_width = 1.959964 * np.linalg.norm(shares * influence)
        assert row.interval == pytest.approx(
            (row.difference - half_width, row.difference + half_width), rel=1e-5, abs=1e-12
        )
        assert row.repeats == []


@pytest.mark.parametrize("entry", TREES_AND_LINEAR, ids=lambda entry: entry.name)
def test_every_kind_of_tree_or_linear_model_equals_the_loop(entry):
    model, table, target = entry.build()
    table = table[:24]
    features = list(table.columns[:-1])
    explainer = Explainer(model, table, target=target)
    info = explainer.study.models[0]
    loss = {"response": "mse", "probability": "brier", "score": "error_rate"}[info.scale]
    method = PermutationImportance(n_repeats="exact", loss=loss, features=features, groups={"pair": features[:2]})
    result = explainer.run(method)
    assert result.models[0].engine == entry.engine
    for name, permuted in by_feature(result, "permuted_loss").items():
        pairs = all_pairs(table, features[:2] if name == "pair" else [name])
        truth = pairs[target].to_numpy() if info.classes is None else pairs[target].astype(str).to_numpy(str)
        expected = row_losses(loss, entry.predict(model, pairs[features]), truth, info.classes).mean()
        assert permuted == pytest.approx(expected, rel=100 * entry.tolerance)


@pytest.mark.parametrize(
    ("module", "limit", "size"),
    [
        (tree_segments, "MAX_LEAF_ROWS", 200),
        (tree_segments, "MAX_BOUNDARIES", 40),
        (tree_segments, "BLOCK_CELLS", 16),
        (donors, "BLOCK_CELLS", 200),
        (generic_segments, "VARIANTS_PER_CALL", 7),
    ],
)
def test_work_that_is_cut_up_to_fit_in_memory_gives_the_same_numbers(monkeypatch, module, limit, size):
    forest = fitted(RandomForestRegressor(6, max_depth=5, random_state=0), "amount")
    models = {"trees": forest, "linear": fitted(Ridge(), "amount"), "any": lambda rows: forest.predict(rows[FEATURES])}
    options = {"features": ["size", "colour"], "groups": {"numbers": GROUPS["numbers"]}}
    whole = exact(models, **options).to_frame()
    monkeypatch.setattr(module, limit, size)
    pd.testing.assert_frame_equal(exact(models, **options).to_frame(), whole, rtol=1e-9)


def test_many_rows_in_many_parts_agree_between_engines_and_with_a_closed_form():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.integers(0, 300, 3000) / 100, "b": random.normal(size=3000).round(1)})
    frame = table.copy()
    table["y"] = table["a"] * 2 + table["b"] + random.normal(size=3000)
    forest = RandomForestRegressor(3, random_state=0).fit(frame, table["y"])
    line = LinearRegression()
    models = {"trees": forest, "any": lambda rows: forest.predict(rows), "linear": line.fit(frame, table["y"])}
    found = exact(models, table, {"target": "y"}, loss="mse").to_frame().set_index(["model", "feature"])
    pd.testing.assert_frame_equal(found.loc["trees"], found.loc["any"], rtol=1e-9)
    # Least squares leaves errors that are uncorrelated with each feature.
    assert found.loc["linear", "difference"].to_numpy() == pytest.approx(2 * line.coef_**2 * frame.var(ddof=0))


def test_exact_importance_does_not_depend_on_the_seed():
    model = fitted(FOREST, "amount")
    table = mixed_table(1500)
    assert exact(model, table, seed=1).models == exact(model, table, seed=2).models


@pytest.mark.parametrize("weights", [None, "weight"])
def test_many_shuffles_converge_to_exact_importance(weights):
    model = fitted(FOREST, "amount")
    roles = {"target": "amount", "weights": weights}
    limits = by_feature(exact(model, roles=roles, loss="mse"), "permuted_loss")
    for row in exact(model, roles=roles, loss="mse", n_repeats=2500).models[0].importances:
        assert row.permuted_loss == pytest.approx(limits[row.feature], abs=3.5 * np.std(row.repeats) / 50)


@pytest.mark.parametrize("estimator", [FOREST, Ridge()])
def test_a_weight_of_two_is_a_doubled_row(estimator):
    model = fitted(estimator, "amount")
    roles = {"target": "amount", "weights": "weight"}
    weighted = exact(model, TABLE.assign(weight=np.where(TABLE.index < 20, 2, 1)), roles)
    assert by_feature(weighted) == pytest.approx(by_feature(exact(model, pd.concat([TABLE, TABLE[:20]]))), rel=1e-9)
    assert exact(model, TABLE.assign(weight=1), roles).models == exact(model).models


@pytest.mark.parametrize("loss", ["rmse", "mae"])
@pytest.mark.parametrize("kind", ["trees", "linear", "predict"])
def test_an_ignored_or_constant_column_has_exactly_no_importance(kind, loss):
    tree = fitted(DecisionTreeRegressor(max_depth=2), "amount")
    lasso = fitted(Lasso(0.5), "amount")
    model = {"trees": tree, "linear": lasso, "predict": lambda rows: lasso.predict(rows[FEATURES])}[kind]
    found = exact(model, TABLE.assign(count=3), loss=loss, n_rows=50).models[0]
    unused = [
        (row.difference, row.ratio, row.interval) for row in found.importances if row.feature in ("noise", "count")
    ]
    assert (found.engine, unused) == (kind, [(0, 1, (0, 0))] * 2)


def test_clipped_pairs_are_counted():
    model = fitted(RandomForestClassifier(2, random_state=0), "passed")
    result = exact(model, roles={"target": "passed"}, loss="log_loss")
    count = sum((pair_losses(model, [name], "log_loss", "passed") > 36).sum() for name in FEATURES)
    assert [note.message.split()[1] for note in result.notes if note.code == "log-loss-clipped"] == [f"{count:,}"]


def test_a_model_that_takes_none_of_the_features_has_a_baseline_alone():
    models = {"all": fitted(Ridge(), "amount"), "one": Ridge().fit(TABLE[["size"]], TABLE["amount"])}
    for n_repeats in ("exact", "auto", 2):
        entry = exact(models, features=["noise"], n_repeats=n_repeats).models[1]
        assert (entry.importances, entry.baseline_loss > 0) == ([], True)


def resolved(models, table, target="amount", **options):
    result = Explainer(models, table, target=target).run(PermutationImportance(**options))
    assert {model.n_repeats for model in result.models} == {result.provenance.options["n_repeats"]}
    return result.models[0].n_repeats


def test_auto_is_exact_only_where_that_is_cheap_for_every_model():
    table = mixed_table(5000)
    ridge = fitted(Ridge(), "amount")

    def opaque(rows):
        return ridge.predict(rows[FEATURES])

    assert resolved(ridge, table) == "exact"
    assert resolved(fitted(FOREST, "amount"), TABLE) == "exact"
    assert resolved(opaque, table, features=["colour", "count"]) == "exact"
    assert resolved(opaque, table, features=["colour", "size"]) == 10
    assert resolved({"ridge": ridge, "opaque": opaque}, table, features=["size"]) == 10
    assert resolved(fitted(LogisticRegression(), "passed"), table, "passed") == 10
    assert resolved(fitted(FOREST_CLASSIFIER, "passed"), TABLE, "passed", loss="one_minus_auc") == 10


def test_exact_auc_is_refused_with_a_remedy():
    with pytest.raises(InvalidRequest, match="Give n_repeats a count"):
        exact(fitted(FOREST_CLASSIFIER, "passed"), roles={"target": "passed"}, loss="one_minus_auc")


def test_work_of_many_hours_is_refused():
    table = pd.DataFrame({"x": np.arange(200_000.0), "amount": 0.0})
    with pytest.raises(LimitExceeded, match="hours"):
        exact(lambda rows: rows["x"], table, n_rows=None)
