"""How gaps are shared out, against the definition of Shapley values and closed forms."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from explain import Explainer, Fairness
from explain.core.sampling import Sample
from explain.core.stages import run_stages
from explain.methods.shap.gaps import Contrast, share_out_gaps
from tests.support.generated import FEATURES, fitted, mixed_table
from tests.support.offsets import policies, subject_named
from tests.support.shapley import by_definition, on_scale

TABLE = mixed_table(30).assign(weight=np.random.default_rng(0).integers(1, 4, 30))
TABLE["group"] = np.where(TABLE["size"].rank() > 21, "few", "most")


def smaller_group(model, table, options=None, **roles):
    [result] = Explainer(model, table, n_workers=1, **roles).run(Fairness(by="group", **options or {})).models
    [group] = [group for group in result.groups if not group.is_largest]
    assert sum(group.contributions.values()) == pytest.approx(group.gap, rel=1e-9)
    return group


def defined(predict, output):
    few, most = (TABLE[TABLE["group"] == label] for label in ("few", "most"))
    values = by_definition(predict, few[FEATURES], most[FEATURES], most["weight"])
    return dict(zip(FEATURES, np.average(values[..., output], axis=0, weights=few["weight"]), strict=True))


def shifted(n_rows, n_columns=4):
    """Every column is higher in the smaller group."""
    random = np.random.default_rng(0)
    is_few = random.random(n_rows) < 0.3
    table = pd.DataFrame(random.normal(size=(n_rows, n_columns)) + is_few[:, None]).add_prefix("x")
    return table.assign(group=np.where(is_few, "few", "most"))


def difference_in_means(values, table):
    means = pd.DataFrame(values).groupby(table["group"]).mean()
    return (means.loc["few"] - means.loc["most"]).to_numpy()


@pytest.mark.parametrize(
    ("estimator", "target", "positive"),
    [
        (GradientBoostingClassifier(n_estimators=8, random_state=0), "passed", "no"),
        (LogisticRegression(), "grade", "mid"),
    ],
)
def test_exact_contributions_are_mean_shap_values_against_the_largest_group(estimator, target, positive):
    model = fitted(estimator, target)
    group = smaller_group(model, TABLE, weights="weight", positive_class=positive)
    output = list(model.classes_).index(positive)
    assert group.standard_errors is None
    assert group.contributions == pytest.approx(
        defined(lambda rows: on_scale(model.predict_proba(rows), "log_odds"), output)
    )


def test_sampled_contributions_lie_within_their_standard_errors():
    model = fitted(LogisticRegression(), "passed")
    group = smaller_group(model, TABLE, {"scale": "response"}, weights="weight", positive_class="yes")
    for feature, expected in defined(model.predict_proba, 1).items():
        assert abs(group.contributions[feature] - expected) < 4 * group.standard_errors[feature] < 0.02


@pytest.mark.parametrize("is_function", [False, True])
def test_a_linear_model_gets_its_coefficients_times_the_differences_in_means(is_function):
    table = shifted(300)
    X = table.drop(columns="group")
    model = LinearRegression().fit(X, X @ [2, -1, 0.5, 3])
    group = smaller_group((lambda rows: model.predict(rows[X.columns])) if is_function else model, table)
    assert list(group.contributions.values()) == pytest.approx(model.coef_ * difference_in_means(X, table))


def test_a_sample_adds_up_to_the_gap_of_all_rows_and_gives_an_ignored_feature_nothing():
    def predict(rows):
        return np.exp(rows["x0"]) * rows["x1"] + rows["x2"] ** 2 + 0 * rows["x3"]

    table = shifted(5000)
    group = smaller_group(predict, table, {"n_pairs": 500})
    assert group.gap == pytest.approx(difference_in_means(predict(table), table)[0])
    assert group.contributions["x3"] == group.standard_errors["x3"] == 0
    [expected] = difference_in_means(table["x2"] ** 2, table)
    assert abs(group.contributions["x2"] - expected) < 4 * group.standard_errors["x2"]


def test_the_features_own_values_take_most_of_the_error_out_of_a_sample():
    table = shifted(5000)
    group = smaller_group(lambda rows: np.tanh(rows["x0"]) + rows["x1"], table, {"n_pairs": 1000})
    [expected] = difference_in_means(table["x1"], table)
    plain_error = np.sqrt(2 / 1000)
    assert abs(group.contributions["x1"] - expected) < 4 * group.standard_errors["x1"] < plain_error


def test_constant_predictions_have_no_gap():
    assert smaller_group(lambda rows: 0.1 + 0 * rows["x0"], shifted(300)).gap == 0


def test_a_few_huge_predictions_are_put_down_to_their_feature():
    table = shifted(20_000).assign(x0=0.0)
    table.loc[table.index[table["group"] == "few"][:2], "x0"] = 1e6
    group = smaller_group(lambda rows: rows["x0"] + rows["x1"], table, {"n_pairs": 200})
    assert group.contributions["x1"] == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("name", ["poisson glm", "function"])
def test_with_an_exposure_the_gap_is_between_rates(name):
    subject = subject_named(name)
    table = policies().assign(group=lambda rows: np.where(rows["age"] < 22, "few", "most"))
    group = smaller_group(subject.model, table, offset="log_years")
    years = np.exp(table["log_years"])
    counts = subject.predict(table)
    is_few = table["group"] == "few"
    few, most = (np.average(np.log(counts / years)[rows], weights=years[rows]) for rows in (is_few, ~is_few))
    assert group.gap == pytest.approx(few - most)
    assert "(offset)" not in group.contributions
    assert group.metrics["mean_prediction"] == pytest.approx(counts[is_few].sum() / years[is_few].sum())


def test_of_many_features_those_that_matter_are_told_apart():
    table = shifted(40, n_columns=70)
    coefficients = np.full(70, 0.01)
    coefficients[[7, 63]] = 3, -2
    X = table.drop(columns="group")
    group = smaller_group(lambda rows: rows[X.columns] @ coefficients, table, {"n_pairs": 240})
    expected = coefficients * difference_in_means(X, table)
    assert len(group.contributions) == 51
    assert [group.contributions["x7"], group.contributions["x63"]] == pytest.approx(expected[[7, 63]])


@pytest.mark.parametrize("is_function", [False, True])
def test_the_base_may_be_in_the_reference_table(is_function):
    forest = fitted(RandomForestRegressor(3, max_depth=4, random_state=0), "amount")
    few, most = (TABLE[TABLE["group"] == label] for label in ("few", "most"))
    model = (lambda rows: forest.predict(rows)) if is_function else forest
    setup = Explainer(model, few[FEATURES], reference=most[FEATURES])._setup
    dataset, reference = (Sample(np.arange(len(rows)), rows["weight"].to_numpy(float)) for rows in (few, most))
    stages = share_out_gaps(0, 0, [Contrast(reference, [dataset], is_base_in_reference=True)], seed=0, n_pairs=3000)
    [[gap]] = run_stages(stages, lambda parts: list(map(setup.run_part, parts)))
    expected = defined(forest.predict, 0)
    assert gap.total == pytest.approx(sum(expected.values()))
    assert gap.contributions == pytest.approx(list(expected.values()), abs=0.1 if is_function else 1e-9)
