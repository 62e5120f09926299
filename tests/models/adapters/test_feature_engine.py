import numpy as np
import pandas as pd
import pytest
import skops.io
from feature_engine import creation, discretisation, encoding, imputation, outliers, selection, transformation
from feature_engine.datetime import DatetimeFeatures, DatetimeOrdinal
from feature_engine.pipeline import make_pipeline as make_own_pipeline
from feature_engine.preprocessing import MatchCategories, MatchVariables
from feature_engine.scaling import MeanNormalizationScaler
from feature_engine.timeseries.forecasting import LagFeatures
from feature_engine.wrappers import SklearnTransformerWrapper
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from explain import Explainer, PartialDependence, dump_model
from explain.errors import UnusableModel
from explain.models.pipelines.refitting import Refit
from tests.support.third_party import assert_curves_match, csv_table, fitted, loans, reloaded

ROWS, RISK, DEFAULTED = loans()
NUMBERS = ["amount", "share"]
TEXTS = ["amount", "job", "branch"]
INCOMPLETE = ["amount", "income"]
TREE = {"cv": 2, "param_grid": {"max_depth": [2]}, "random_state": 0, "regression": False, "scoring": "accuracy"}


def case(columns, *steps, engine="linear", slow=False):
    name = "+".join(type(step).__name__ for step in steps)
    return pytest.param(columns, steps, engine, id=name, marks=[pytest.mark.slow] if slow else [])


CASES = [
    case(INCOMPLETE, imputation.AddMissingIndicator(), imputation.MeanMedianImputer()),
    case(INCOMPLETE, imputation.EndTailImputer(), MeanNormalizationScaler()),
    case(INCOMPLETE, imputation.ArbitraryNumberImputer(-1), MatchVariables(verbose=False)),
    case(["amount", "town"], imputation.CategoricalImputer(), encoding.MeanEncoder()),
    case(["amount", "town"], imputation.CategoricalImputer("frequent"), encoding.WoEEncoder()),
    case(TEXTS, encoding.RareLabelEncoder(0.25, n_categories=2), encoding.OrdinalEncoder()),
    case(TEXTS, encoding.OneHotEncoder(drop_last=True)),
    case(TEXTS, encoding.OneHotEncoder(top_categories=1)),
    case(["term", "job"], encoding.CountFrequencyEncoder(variables=["term", "job"], ignore_format=True)),
    case(TEXTS, encoding.StringSimilarityEncoder()),
    case(TEXTS, encoding.DecisionTreeEncoder(**TREE), slow=True),
    case(TEXTS, MatchCategories(), SklearnTransformerWrapper(OneHotEncoder(sparse_output=False), TEXTS[1:])),
    case(NUMBERS, discretisation.EqualFrequencyDiscretiser(q=4, return_object=True), encoding.MeanEncoder()),
    case(NUMBERS, discretisation.EqualWidthDiscretiser(return_boundaries=True), encoding.OneHotEncoder()),
    case(NUMBERS, discretisation.ArbitraryDiscretiser({"amount": [-np.inf, 5, np.inf]})),
    case(NUMBERS, discretisation.GeometricWidthDiscretiser()),
    case(NUMBERS, discretisation.DecisionTreeDiscretiser(**TREE), slow=True),
    case(NUMBERS, outliers.Winsorizer("iqr", "both", 0.5, add_indicators=True)),
    case(NUMBERS, outliers.ArbitraryOutlierCapper({"amount": 9}), transformation.ArcsinTransformer(["share"])),
    case(NUMBERS, transformation.BoxCoxTransformer(), transformation.YeoJohnsonTransformer()),
    case(NUMBERS, transformation.ReciprocalTransformer(), transformation.LogTransformer()),
    case(NUMBERS, transformation.PowerTransformer(), transformation.LogCpTransformer()),
    case(NUMBERS, creation.CyclicalFeatures(), SklearnTransformerWrapper(StandardScaler(), ["share"])),
    case(TEXTS, creation.CyclicalFeatures(drop_original=True), encoding.OrdinalEncoder()),
    case([*TEXTS, "share"], creation.MathFeatures(NUMBERS, ["sum", np.mean]), encoding.MeanEncoder(), engine="predict"),
    case(NUMBERS, creation.RelativeFeatures(["amount"], ["share"], ["div"]), engine="predict"),
    case(NUMBERS, creation.DecisionTreeFeatures(features_to_combine=2, **TREE), engine="predict", slow=True),
    case([*NUMBERS, "term"], selection.DropConstantFeatures(tol=0.3), selection.DropDuplicateFeatures()),
    case([*NUMBERS, "term"], selection.SmartCorrelatedSelection(threshold=0.01), slow=True),
    case([*NUMBERS, "term"], selection.RecursiveFeatureElimination(Ridge(), "r2", cv=2), slow=True),
    case([*NUMBERS, "term"], selection.ProbeFeatureSelection(Ridge(), scoring="r2", cv=2), slow=True),
    case(NUMBERS, selection.SelectByTargetMeanPerformance(cv=2, threshold=0.5), slow=True),
    case(NUMBERS, selection.SelectByShuffling(Ridge(), "r2", cv=2, random_state=0), slow=True),
]


@pytest.mark.parametrize(("columns", "steps", "engine"), CASES)
def test_a_step_is_saved_and_binds_a_csv_as_it_did_the_frame(columns, steps, engine, tmp_path):
    rows = ROWS[columns]
    model = fitted(make_pipeline(*steps, Ridge()), rows, DEFAULTED)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(rows, tmp_path), rows, engine)


def test_a_file_from_plain_skops_is_taken_too(tmp_path):
    rows = ROWS[["income", "branch"]]
    model = fitted(make_own_pipeline(imputation.MeanMedianImputer(), encoding.MeanEncoder(), Ridge()), rows, RISK)
    assert_curves_match(model, reloaded(model, tmp_path, skops.io.dumps), csv_table(rows, tmp_path), rows, "linear")


def test_a_column_that_is_dropped_by_name_is_no_feature(tmp_path):
    model = fitted(make_pipeline(selection.DropFeatures(["job"]), encoding.MeanEncoder(), Ridge()), ROWS[TEXTS], RISK)
    table = csv_table(ROWS[["branch", "amount"]], tmp_path)
    found = assert_curves_match(model, reloaded(model, tmp_path), table, ROWS[TEXTS], "linear")
    assert {effect.feature for effect in found.effects} == {"amount", "branch"}


def test_categoricals_reach_a_booster_through_steps_that_add_levels(tmp_path):
    rows = ROWS[["job", "town"]].astype("category")
    steps = [imputation.CategoricalImputer(variables=["town"]), encoding.RareLabelEncoder(0.1, n_categories=2)]
    booster = LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, min_child_samples=3, min_data_per_group=3)
    model = fitted(make_pipeline(*steps, booster), rows, RISK)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(rows, tmp_path), rows, "trees")


def test_codes_that_were_objects_are_objects_in_a_refit(tmp_path):
    rows = ROWS[["amount", "term"]].astype({"term": object})
    model = fitted(make_pipeline(encoding.MeanEncoder(), Ridge()), rows, RISK)
    loaded = reloaded(model, tmp_path)
    bound = Explainer(loaded, csv_table(rows, tmp_path))._setup.workspaces[0].binding.frame(np.arange(len(rows)))
    np.testing.assert_allclose(Refit(loaded.estimator, 0).fit(bound, RISK, None).predict(rows), model.predict(rows))


def test_a_step_after_one_that_puts_out_arrays(tmp_path):
    model = fitted(make_pipeline(StandardScaler(), outliers.Winsorizer(fold=1), Ridge()), ROWS[NUMBERS], RISK)
    assert_curves_match(model, model, ROWS[NUMBERS], ROWS[NUMBERS], "linear")


def test_dates_are_read_in_the_format_of_training(tmp_path):
    rows = ROWS[["amount"]].assign(day=[f"{1 + row % 12:02}/{1 + row % 5:02}/2024" for row in range(len(ROWS))])
    model = fitted(make_pipeline(DatetimeFeatures(["day"], ["month"], format="%d/%m/%Y"), Ridge()), rows, RISK)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(rows, tmp_path), rows, "linear")


@pytest.mark.parametrize(
    "steps",
    [[imputation.RandomSampleImputer(random_state=0)], [imputation.MeanMedianImputer(), LagFeatures(fill_value=0)]],
    ids=["random", "lags"],
)
def test_a_step_that_depends_on_other_rows_is_refused(steps):
    model = fitted(make_pipeline(*steps, Ridge()), ROWS[INCOMPLETE], RISK)
    with pytest.raises(UnusableModel, match="other rows"):
        Explainer(model, ROWS[INCOMPLETE]).run(PartialDependence())


def test_a_step_that_does_not_keep_its_settings_is_saved(tmp_path):
    rows = ROWS[["amount"]].assign(day=pd.date_range("2024", periods=len(ROWS)))
    model = fitted(make_pipeline(DatetimeOrdinal(start_date="2023-06-01"), Ridge()), rows, RISK)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(rows, tmp_path), rows, "linear")


def test_a_step_that_reads_the_index_is_not_saved():
    rows = ROWS[NUMBERS].set_axis(pd.date_range("2024", periods=len(ROWS)))
    model = fitted(make_pipeline(DatetimeFeatures("index", ["month"]), Ridge()), rows, RISK.to_numpy())
    with pytest.raises(UnusableModel, match="reads the frame's index"):
        dump_model(model)
