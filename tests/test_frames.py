"""Frames of polars and pyarrow, and labels that are not text, give the numbers of the user's own call."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

from explain import Challenger, Explainer, PartialDependence, Performance, Shap
from explain.errors import Mismatch, PredictionFailed
from tests.support import oracle
from tests.support.releases import fits_on_polars

RANDOM = np.random.default_rng(0)
N_ROWS = 120


def drawn(*values):
    return [values[position] for position in RANDOM.integers(len(values), size=N_ROWS)]


X = pl.DataFrame(
    {
        "size": RANDOM.normal(size=N_ROWS),
        "rooms": pl.Series(drawn(1, 2, 3, None), dtype=pl.Int16),
        "grade": pl.Series(drawn("low", "high", "mid", None), dtype=pl.Enum(["low", "none", "mid", "high"])),
        "town": pl.Series(drawn("b", "a", "c", None), dtype=pl.Categorical),
        "agent": drawn("x", "y", None),
    }
)
Y = X.select(
    rent=pl.col("size")
    + pl.col("rooms").fill_null(7)
    + pl.col("grade").to_physical().fill_null(9)
    + (pl.col("town") == "a").fill_null(False) * 4
).to_series()


def assert_equals_own_call(model, data, own_call=None, engine=None):
    """For every row as it is, and with the first feature set to each point of its grid."""
    own_call = own_call or model.predict
    frame = data.collect() if isinstance(data, pl.LazyFrame) else data
    found = Explainer(model, data).run(PartialDependence(ice_rows=range(N_ROWS), grid_size=3)).models[0]
    oracle.assert_close(list(found.predictions.values())[-1], np.ravel(own_call(frame)), 1e-6)
    effect = next(effect for effect in found.effects if effect.feature == "size")
    changed = [pl.DataFrame(frame).with_columns(size=point) for point in effect.grid]
    expected = [
        np.mean(np.ravel(own_call(rows.to_arrow() if isinstance(frame, pa.Table) else rows))) for rows in changed
    ]
    oracle.assert_close(list(effect.average.values())[-1], expected, 1e-6)
    assert engine in (None, found.engine)
    return found


def encoder():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_column_transformer(
        (numbers, ["size", "rooms"]), (OneHotEncoder(sparse_output=False), ["grade", "town", "agent"])
    )


@pytest.mark.parametrize("output", ["default", "polars"])
@pytest.mark.parametrize(
    ("final", "engine"), [(Ridge(), "linear"), (RandomForestRegressor(3, random_state=0), "trees")]
)
@fits_on_polars
def test_a_pipeline_that_was_fitted_on_polars_keeps_its_fast_engine(output, final, engine):
    model = make_pipeline(encoder(), final).set_output(transform=output).fit(X, Y)
    assert_equals_own_call(model, X, engine=engine)


@fits_on_polars
def test_a_null_of_polars_is_no_new_level_to_an_encoder_that_ignores_those():
    levels = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town", "agent"]), ("passthrough", ["size"])
    )
    assert_equals_own_call(make_pipeline(levels, Ridge()).fit(X, Y), X)


@fits_on_polars
def test_polars_output_may_be_set_for_the_whole_program():
    with sklearn.config_context(transform_output="polars"):
        assert_equals_own_call(make_pipeline(encoder(), Ridge()).fit(X, Y), X.lazy())


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=5), marks=fits_on_polars),
        XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1),
    ],
    ids=type,
)
def test_boosters_get_the_categories_of_polars(model):
    data = X.drop("agent")
    if isinstance(model, XGBRegressor):  # From 3.4 it takes only an Enum.
        data = data.with_columns(pl.col("town").cast(pl.String).cast(pl.Enum(["b", "a", "c"])))
    assert_equals_own_call(model.fit(data, Y), data, engine="trees")


def with_expressions(rows):
    return rows.select(
        pl.col("size") * pl.col("rooms").fill_null(7),
        (pl.col("grade") > "low").fill_null(True).cast(pl.Int8),
        pl.col("town").is_null().cast(pl.Int8),
    )


def test_a_step_gets_polars_frames_also_when_it_is_fitted_again():
    model = make_pipeline(FunctionTransformer(with_expressions), Ridge()).fit(X, Y)
    assert_equals_own_call(model, X.with_columns(unused=1))
    training = list(range(80))
    result = Explainer(model, X, Y).run(Challenger(splits=[training], candidates=[{"learner": "linear"}]))
    refitted = sklearn.clone(model).fit(X[:80], Y[:80])
    black_box = next(one for one in result.contenders if one.role == "black_box")
    assert black_box.metrics["mae"] == pytest.approx(mean_absolute_error(Y[80:], refitted.predict(X[80:])))


@fits_on_polars
def test_a_step_behind_polars_output_gets_polars_though_the_data_is_pandas():
    square = FunctionTransformer(lambda rows: rows.select(pl.all() ** 2))
    model = make_pipeline(StandardScaler().set_output(transform="polars"), square, Ridge()).fit(X[["size"]], Y)
    found = Explainer(model, X.to_pandas()).run(Shap(rows=[0, 1])).models[0]
    oracle.assert_close(found.predictions["prediction"], model.predict(X[["size"]][:2]))


def test_a_function_gets_the_frames_own_dtypes():
    data = X.with_columns(
        day=pl.Series(drawn(dt.date(2024, 1, 5), dt.date(2020, 3, 9), None)),
        time=pl.Series(drawn(dt.time(3), dt.time(17, 30))),
        wait=pl.Series(drawn(dt.timedelta(hours=5), dt.timedelta(days=2), None)),
        tags=pl.Series(drawn(["a"], ["a", "b"], [], None)),
        ratio=pl.Series(drawn(0.5, float("nan"))),
        known=pl.Series(drawn(True, False, None)),
        price=pl.Series(drawn("1.10", "2.25")).cast(pl.Decimal(9, 2)),
    )

    def model(rows):
        assert rows.schema == data.schema
        return rows.select(
            pl.sum_horizontal(
                "size",
                pl.col("time").dt.hour(),
                pl.col("tags").list.len(),
                pl.col("ratio").fill_nan(3),
                pl.col("wait").dt.total_hours(),
                pl.col("day").dt.year(),
                "known",
            )
        )

    assert_equals_own_call(model, data, model)


def test_a_function_may_be_written_for_lazy_frames_for_pyarrow_or_for_pandas():
    def lazy(rows):
        return rows.select(pl.col("size") * 2).collect()

    def arrow(rows):
        return pc.multiply(rows.column("size"), rows.column("rooms").fill_null(7))

    def for_pandas(rows):
        return rows.loc[:, "size"] * 2

    assert_equals_own_call(lazy, X.lazy(), lambda rows: lazy(rows.lazy()))
    assert_equals_own_call(arrow, X.to_arrow(), arrow)
    assert_equals_own_call(for_pandas, X, lambda rows: rows["size"] * 2)


def test_a_function_may_return_a_frame_of_probabilities():
    def model(rows):
        return rows.select(no=1 / (1 + pl.col("size").exp()), yes=1 / (1 + (-pl.col("size")).exp()))

    assert list(assert_equals_own_call(model, X, lambda rows: model(rows)["yes"]).predictions) == ["no", "yes"]


def test_code_that_tells_nan_from_null_is_refused_where_both_occur():
    data = pl.DataFrame({"x": [*range(100), None, float("nan")]}, strict=False)
    with pytest.raises(Mismatch, match="NaN from null, which both occur in 'x'"):
        Explainer(lambda rows: rows["x"].fill_nan(1).fill_null(2), data)
    assert Explainer(lambda rows: rows["x"].fill_nan(1).fill_null(1), data).run(PartialDependence()).models


def test_a_functions_own_error_is_reported():
    with pytest.raises(PredictionFailed, match="absent"):
        Explainer(lambda rows: rows.select("absent"), X).run(PartialDependence())


@pytest.mark.parametrize("convert", [pl.Series, pa.array, lambda values: pa.chunked_array([values[:7], values[7:]])])
@pytest.mark.parametrize("data", [X, X.to_arrow(), X.to_arrow().combine_chunks().to_batches()[0]], ids=type)
def test_the_target_and_the_weights_may_be_columns_of_any_library(data, convert):
    sizes = X[["size"]].to_pandas()
    model = LogisticRegression().fit(sizes, np.where(Y > 8, "dear", "cheap"))
    labels = [None, *np.where(Y > 8, "dear", "cheap").tolist()[1:]]
    weights = RANDOM.random(N_ROWS).tolist()
    found = Explainer(model, data, convert(labels), weights=convert(weights)).run(Performance()).models[0]
    assert found.metrics["accuracy"] == pytest.approx(model.score(sizes[1:], labels[1:], weights[1:]))


AGGREGATED = pd.DataFrame(
    RANDOM.random((N_ROWS, 3)), columns=pd.MultiIndex.from_tuples([("amount", "mean"), ("amount", "max"), ("y", "")])
)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        XGBRegressor(n_estimators=3, n_jobs=1),
        make_pipeline(FunctionTransformer(lambda rows: rows["amount"] ** 2), Ridge()),
    ],
    ids=type,
)
@pytest.mark.parametrize("target", ["y", ("y", "")])
def test_the_columns_of_a_multiindex_are_named_by_their_levels(model, target):
    features = AGGREGATED[["amount"]]
    model.fit(features, AGGREGATED["y"])
    method = PartialDependence(features=[("amount", "max")], grid={"amount_max": [0.5]}, ice_rows=[3])
    effect = Explainer(model, AGGREGATED, target).run(method).models[0].effects[0]
    changed = features.copy()
    changed["amount", "max"] = 0.5
    assert effect.feature == "amount_max"
    oracle.assert_close(effect.ice["prediction"][0], model.predict(changed)[[3]], 1e-6)


def test_a_step_gets_numbers_as_labels():
    data = pd.DataFrame(RANDOM.random((N_ROWS, 2)), columns=[1, 0])
    model = make_pipeline(FunctionTransformer(lambda rows: rows.loc[:, [0]]), Ridge()).fit(data, data[0])
    found = Explainer(model, data).run(Shap(rows=[0, 1])).models[0]
    oracle.assert_close(found.predictions["prediction"], model.predict(data[:2]))
