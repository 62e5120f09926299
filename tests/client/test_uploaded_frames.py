"""The client takes the frames, names and rows that `Explainer` does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from explain import Explainer, PartialDependence, Performance, Shap, demo, read_table
from explain.errors import InvalidRequest, UnreadableTable, UnusableModel
from explain.models.files.load import load_model
from explain.models.files.save import convert
from tests.support.releases import fits_on_polars

FLATS = demo.flats(60)
MODEL = demo.models()["linear"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pl.LazyFrame, lambda frame: pl.from_pandas(frame).to_arrow()])
def test_frames_of_any_library_and_names_in_any_case_give_the_same_result(client, convert):
    stored = client.upload_model(MODEL, sample=convert(FLATS))
    dataset = client.upload_dataset(convert(FLATS))
    found = client.run(PartialDependence(features=["AREA"], by="District"), stored, dataset, target="Rent")
    expected = Explainer(MODEL, FLATS, "rent").run(PartialDependence(features=["area"], by="district"))
    assert found.models == expected.models
    assert found.provenance.target == "rent"


@fits_on_polars
def test_a_pipeline_with_polars_output_and_times_runs_on_the_server(client):
    frame = pd.DataFrame(
        {
            "wait": pd.to_timedelta(np.arange(12), unit="h"),
            "month": pd.period_range("2024-01", periods=4, freq="M").repeat(3),
        }
    )
    steps = make_column_transformer((StandardScaler(), ["wait"]), (OneHotEncoder(sparse_output=False), ["month"]))
    model = make_pipeline(steps.set_output(transform="polars"), Ridge()).fit(frame, np.arange(12) ** 2)
    found = client.run(PartialDependence(), client.upload_model(model), client.upload_dataset(frame)).models[0]
    assert found.effects[0].grid[:2] == ["0 s", "1 h"]
    np.testing.assert_allclose(found.predictions["prediction"], model.predict(frame))


def test_a_multiindex_names_the_target(client):
    frame = FLATS[["area", "rent"]].set_axis(pd.MultiIndex.from_tuples([("area", "mean"), ("rent", "max")]), axis=1)
    model = Ridge().fit(frame[["area"]], frame["rent", "max"])
    found = client.run(Performance(), client.upload_model(model), client.upload_dataset(frame), target=("rent", "max"))
    assert found.models[0].metrics["r2"] == pytest.approx(model.score(frame[["area"]], frame["rent", "max"]))


def test_labels_of_rows_and_values_for_a_role_are_refused(client):
    shuffled = FLATS.sample(frac=1, random_state=0)
    dataset = client.upload_dataset(shuffled)
    with pytest.raises(InvalidRequest, match="takes positions"):
        client.run(Shap(rows=shuffled.index[:1]), "demo-linear", dataset)
    with pytest.raises(InvalidRequest, match="before you upload it"):
        client.run(Performance(), "demo-linear", dataset, target=shuffled["rent"])
    assert client.run(Shap(rows=FLATS.index[2:3]), "demo-linear", client.upload_dataset(FLATS)).models[0].rows == [2]


def test_a_name_that_fits_two_columns_is_refused_by_the_server(client):
    dataset = client.upload_dataset(FLATS.assign(RENT=1))
    with pytest.raises(InvalidRequest, match="could be any of"):
        client.run(PartialDependence(by="Rent"), "demo-linear", dataset.id)
    with pytest.raises(InvalidRequest, match="could be any of"):
        client.run(Performance(), "demo-linear", dataset.id, target="Rent")


def test_a_folder_is_no_file(client, tmp_path):
    for call in (read_table, client.upload_dataset):
        with pytest.raises(UnreadableTable, match="is a folder"):
            call(tmp_path)
    for call in (load_model, client.upload_model, lambda path: convert(path, path / "model.skops")):
        with pytest.raises(UnusableModel, match="is a folder"):
            call(tmp_path)
