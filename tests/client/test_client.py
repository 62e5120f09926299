import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import (
    Challenger,
    Explainer,
    Interactions,
    PartialDependence,
    Performance,
    PermutationImportance,
    adapt,
    demo,
)
from explain.client import Client, ServiceError
from explain.errors import InvalidRequest, UnreadableTable, UnusableModel
from explain.tables.formats.parquet import write_parquet
from explain.tables.read import read_table
from explain.tables.table import Table
from tests.support.releases import skip_on_sklearn_1_5
from tests.support.zoo import ZOO

LONG = PermutationImportance(n_repeats=250), ["demo-forest"] * 20, "demo-flats"
LINE = pd.DataFrame({"x": [1.0, 2, 4, 7], "y": [3.0, 5, 9, 15]})
QUICK = {
    "forest",
    "logistic",
    "histograms",
    "xgboost classifier",
    "xgboost json",
    "lightgbm regressor",
    "lightgbm text",
    "onnx forest",
}


def predictions(client, model, dataset, **roles):
    every_row = PartialDependence(grid_size=2, ice_rows=list(range(dataset.n_rows)))
    return np.column_stack(list(client.run(every_row, model, dataset, **roles).models[0].predictions.values()))


@pytest.mark.parametrize(
    "entry",
    [pytest.param(entry, id=entry.name, marks=[] if entry.name in QUICK else [pytest.mark.slow]) for entry in ZOO],
)
def test_a_live_model_predicts_on_the_server_what_it_does_locally(client, entry):
    model, table, target = entry.build()
    rows = table.drop(columns=target)
    stored = client.upload_model(model, sample=rows, **dict(entry.hints))
    expected = entry.predict(model, rows)
    found = predictions(client, stored, client.upload_dataset(table), target=target)
    np.testing.assert_allclose(found, expected, rtol=0, atol=entry.tolerance * np.abs(expected).max())


def test_the_docstring_s_example_runs(server, monkeypatch):
    monkeypatch.setenv("EXPLAIN_URL", server.url)
    example = doctest.DocTestParser().get_doctest(Client.__doc__, {}, "Client", None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted
    assert not outcome.failed


@skip_on_sklearn_1_5("cannot fit with pandas 3's Index of text")
def test_a_pipeline_may_hold_a_pandas_index(client):
    rows = demo.flats(60)[["district", "area", "floor"]]
    numbers = rows.select_dtypes("number").columns
    texts = rows.select_dtypes(exclude="number").columns
    columns = ColumnTransformer([("numbers", "passthrough", numbers), ("texts", OneHotEncoder(), texts)])
    model = make_pipeline(columns, Ridge()).fit(rows, demo.flats(60)["rent"])
    found = predictions(client, client.upload_model(model), client.upload_dataset(rows))
    np.testing.assert_allclose(found[:, 0], model.predict(rows))


def test_files_are_uploaded_under_their_names_and_read_as_told(client, demo_dir, tmp_path):
    (tmp_path / "sparse.txt").write_text("a;b\n1,5;-999\n2,5;4\n")
    dataset = client.upload_dataset(tmp_path / "sparse.txt", separator=";", decimal=",", missing=["-999"], header_row=1)
    assert (dataset.name, dataset.reading.decimal) == ("sparse", ",")
    assert [(column.type, column.n_missing) for column in dataset.columns] == [("number", 0), ("integer", 1)]
    assert client.upload_model(str(demo_dir / "linear.skops")).name == "linear"


def test_a_link_is_a_hint_of_an_upload(client):
    flats = demo.flats(60)[["area", "floor", "rent"]]
    model = TransformedTargetRegressor(func=np.log, inverse_func=np.exp).fit(flats[["area", "floor"]], flats["rent"])
    dataset = client.upload_dataset(flats)
    unknown, hinted = client.upload_model(model), client.upload_model(model, link="log")
    without_link, on_link = client.run(Interactions(), [unknown, hinted], dataset).models
    assert (without_link.link_is_unknown, on_link.link_is_unknown) == (True, False)
    assert on_link.overall[0].h2["prediction"] < 1e-20 < without_link.overall[0].h2["prediction"]
    with pytest.raises(UnusableModel, match="keywords here too"):
        client.upload_model(adapt(model, link="log"))


def test_hints_may_be_an_index_and_columns_may_be_numbered(client):
    model = LinearRegression().fit(LINE[["x"]].to_numpy(), LINE["y"])
    assert client.upload_model(model, features=LINE.columns[:1]).features == ["x"]
    numbered = client.upload_dataset(pd.DataFrame(LINE.to_numpy(), index=[9, 9, 4, 1]))
    result = client.run(Performance(), client.upload_model(model), numbered, target=1)
    assert result.models[0].metrics["rmse"] < 1e-12


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "levels",
    [[30, 10, 20], [2.5, 0.1, 1e-9], [True, False], ["z", "b", "a"], pd.to_datetime(["2021-03-04", "2020-01-02"])],
)
def test_categories_keep_their_order_on_the_way(levels, ordered, tmp_path):
    frame = pd.DataFrame({"level": pd.Categorical.from_codes([1, -1, 0, 1], levels, ordered)})
    (tmp_path / "sent").write_bytes(write_parquet(Table.from_frame(frame)))
    pd.testing.assert_series_equal(read_table(tmp_path / "sent")[0].column("level"), frame["level"])


def test_numbered_categories_are_not_taken_for_numbers(client):
    flats = demo.flats(120)[["floor", "area", "rent"]].astype({"floor": "category"})
    method = Challenger(n_splits=2, candidates=[{"learner": "linear"}])
    sent = client.run(method, None, client.upload_dataset(flats), target="rent")
    assert sent == Explainer(None, flats, target="rent").run(method)
    assert sent.estimator().predict(flats[["floor", "area"]]).shape == (120,)


def test_uploads_and_jobs_can_be_listed_fetched_and_deleted(client):
    model = client.upload_model(LinearRegression().fit(LINE[["x"]], LINE["y"]), "to be deleted")
    dataset = client.upload_dataset(LINE, "to be deleted")
    jobs = [client.submit(Performance(), model, dataset, target="y") for _ in range(51)]  # more than a page
    for job in jobs:
        client.wait(job.id)

    assert [job.id for job in client.list_jobs(model=model)] == [job.id for job in reversed(jobs)]
    assert list(client.list_models("to be deleted")) == [client.get_model(model.id)] == [model]
    assert list(client.list_datasets("to be deleted")) == [client.get_dataset(dataset.id)] == [dataset]
    client.delete_job(jobs[0])
    client.delete_model(model)
    client.delete_dataset(dataset)
    for get, gone in [(client.get_job, jobs[0]), (client.get_model, model), (client.get_dataset, dataset)]:
        with pytest.raises(ServiceError, match=gone.id) as raised:
            get(gone.id)
        assert raised.value.problem == "not-found"


def test_a_timeout_leaves_the_job_running_until_it_is_canceled(client):
    job = client.submit(*LONG, target="rent")
    with pytest.raises(TimeoutError, match=job.id):
        client.wait(job, timeout=0)
    assert not client.get_job(job).ended
    client.cancel(job)
    with pytest.raises(ServiceError, match="was canceled"):
        client.wait(job)


def test_interrupting_a_run_cancels_its_job(client, monkeypatch):
    awaited = []

    def interrupted(job):
        awaited.append(job)
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        client.run(*LONG, target="rent")
    assert client.get_job(*awaited).status == "canceled"


@pytest.mark.parametrize("progress", [True, None])
def test_the_bar_is_drawn_when_asked_for_and_not_into_a_pipe(server, progress, capsys):
    with Client(server.url, progress=progress) as client:
        client.run(Performance(), "demo-linear", "demo-flats", target="rent")
    assert ("Explaining" in capsys.readouterr().err) == bool(progress)


def test_a_refusal_is_the_library_s_own_error(client):
    with pytest.raises(InvalidRequest) as here:
        Explainer(LinearRegression().fit(LINE[["x"]], LINE["y"]), demo.flats(), target="rnet")
    with pytest.raises(InvalidRequest) as there:
        client.run(Performance(), "demo-linear", "demo-flats", target="rnet")
    assert (str(there.value), there.value.field) == (str(here.value), "target")


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda client: client.upload_model(Ridge()), UnusableModel, "not been fitted"),
        (lambda client: client.upload_model(__file__), UnusableModel, "skops"),
        (lambda client: client.upload_model(__file__, sample=LINE), InvalidRequest, "live model"),
        (lambda client: client.upload_dataset(LINE.to_dict()), UnreadableTable, "a frame of pandas"),
        (lambda client: client.run(Performance, "demo-linear", "demo-flats"), InvalidRequest, "with its options"),
        (lambda client: client.run(Performance(), make_pipeline(Ridge()), "a"), InvalidRequest, "A Pipeline is not"),
        (lambda client: client.run(Performance(), {"a": "demo-linear"}, "a"), InvalidRequest, "as a list"),
        (lambda client: client.run(Performance(), "demo-linear", LINE), InvalidRequest, "A DataFrame is not"),
        (lambda _: Client("127.0.0.1"), InvalidRequest, "http://"),
    ],
)
def test_misuse_is_named(client, call, kind, words):
    with pytest.raises(kind, match=words):
        call(client)
