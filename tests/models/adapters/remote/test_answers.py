"""What is sent, how answers are read, and how a change of the model is noticed."""

import json

import numpy as np
import pandas as pd
import pytest

from explain import Challenger, Explainer, Report, Shap, adapt, dump_model, read_table
from explain.errors import Mismatch, ModelChanged, ModelUnavailable, PredictionFailed, UnusableModel
from explain.models.files.load import load_model
from tests.support.served import FEATURES, ICE, assert_ice, chance, flats, rent

FLATS = flats()
BANDS = ["cheap", "dear"]


def ice_of(model, table=FLATS):
    return Explainer(model, table).run(ICE).models[0].model_dump()


def both(frame):
    return np.column_stack([1 - chance(frame), chance(frame)])


def other_chance(frame):
    return 1 - chance(frame)


def is_dear(frame):
    return (chance(frame) > 0.5).astype(int)


def bands(frame):
    return np.array(BANDS)[is_dear(frame)]


def records(**columns):
    return lambda frame: pd.DataFrame({name: list(make(frame)) for name, make in columns.items()}).to_dict("records")


def tensor(name, values, datatype="FP64"):
    return {"name": name, "shape": values.shape, "datatype": datatype, "data": values.ravel()}


@pytest.mark.parametrize("max_batch_rows", [50, 1000])
def test_no_request_exceeds_the_batch_size(served, remote, max_batch_rows):
    assert_ice(ice_of(remote(max_batch_rows=max_batch_rows)), rent, FLATS)
    assert max(len(request.frame) for request in served.received) <= max_batch_rows


@pytest.mark.parametrize(
    ("predict", "fields", "output", "expected"),
    [
        (both, {"classes": BANDS}, "dear", chance),
        (chance, {"classes": BANDS}, "dear", chance),
        (both, {"classes": [1, 0]}, "0", chance),
        (bands, {"classes": BANDS[::-1]}, "dear", is_dear),
        (is_dear, {"classes": BANDS}, "dear", is_dear),
        (lambda frame: is_dear(frame) * 1.0, {"classes": [1, 0]}, "1", is_dear),
        (is_dear, {"link": "identity"}, "prediction", is_dear),
        (records(cheap=other_chance), {"classes": BANDS}, "dear", chance),
        (records(dear=chance, label=bands, cheap=other_chance), {"classes": BANDS}, "dear", chance),
        (records(**{"0": other_chance, "1": chance}), {"classes": [1, 0]}, "1", chance),
        (records(prob_dear=chance, prob_cheap=other_chance), {"classes": BANDS}, "dear", chance),
        (records(dear_score=chance, label=bands, cheap_score=other_chance), {"classes": BANDS}, "dear", chance),
        (records(**{"1": chance, "0": other_chance}), {"classes": BANDS}, "dear", chance),
        (records(prob_cheap=other_chance), {"classes": BANDS}, "dear", chance),
        (records(prob_not_dear=chance), {"classes": ["dear", "not_dear"]}, "not_dear", chance),
        (records(prob_0=other_chance), {"classes": [0, 1]}, "1", chance),
        (records(output_0=chance), {"classes": [0, 1]}, "1", chance),
        (records(label=bands, probabilities=both), {"classes": BANDS}, "dear", chance),
        (lambda frame: {"rent": rent(frame), "band": bands(frame)}, {"output": "rent"}, "prediction", rent),
    ],
)
def test_each_kind_of_answer_is_read(served, remote, predict, fields, output, expected):
    served.serve(predict)
    positive_class = output if "classes" in fields else None
    result = Explainer(remote(**fields), FLATS, positive_class=positive_class).run(ICE)
    assert_ice(result.models[0].model_dump(), expected, FLATS, output)
    is_labels = expected is is_dear and "classes" in fields
    assert ("labels-only" in [note.code for note in result.notes]) == is_labels


@pytest.mark.parametrize(
    ("predict", "fields", "words"),
    [
        (records(high=chance, low=other_chance), {"classes": BANDS}, "Name the one to explain"),
        (bands, {}, "returns labels.*`classes`"),
        (is_dear, {}, "amounts or labels"),
        (both, {}, "2 values for each row"),
        (both, {"classes": ["a", "b", "c"]}, "neither one of the labels"),
        (rent, {"classes": BANDS}, "neither one of the labels"),
        (records(label=bands, score=chance), {"classes": BANDS}, "Name the one to explain"),
        (rent, {"output": "price"}, "no output 'price'"),
    ],
)
def test_an_answer_that_leaves_doubt_is_refused(served, remote, predict, fields, words):
    served.serve(predict)
    with pytest.raises(UnusableModel, match=words):
        Explainer(remote(**fields), FLATS)


def test_values_of_every_type_arrive_whole(served, remote):
    table = pd.DataFrame({
        "area": [0.1 + 0.2, np.nan],
        "id": [2**53 + 1, 7],
        "rooms": pd.array([None, 3], "Int64"),
        "city": pd.Categorical(['Zü"rich', None]),
        "new": [True, False],
        "built": pd.to_datetime(["2020-01-31 12:30", None]),
    })  # fmt: skip
    served.serve(lambda frame: [0.5] * len(frame))
    Explainer(remote(features=list(table)), table)
    assert served.received[0].body["dataframe_split"]["data"] == [
        [0.1 + 0.2, 2**53 + 1, None, 'Zü"rich', True, "2020-01-31T12:30:00.000000"],
        [None, 7, 3, None, False, None],
    ]


def test_a_file_s_padded_codes_are_sent_as_the_user_says(served, remote, tmp_path):
    (tmp_path / "codes.csv").write_text("area,code\n1.5,007\n2.5,\n3.5,120\n")
    table, _ = read_table(tmp_path / "codes.csv")
    served.serve(lambda frame: frame["area"].to_numpy())
    with pytest.raises(Mismatch, match=r"'007'.*text_features"):
        Explainer(remote(features=["area", "code"]), table)
    for text_features, sent in [(["code"], ["007", None, "120"]), ([], [7, None, 120])]:
        served.received.clear()
        Explainer(remote(features=["area", "code"], text_features=text_features), table)
        assert [row[1] for row in served.received[0].body["dataframe_split"]["data"]] == sent


def test_open_inference_follows_declared_columns(served, remote):
    declared = {"city": "BYTES", "area": "FP32", "rooms": "INT8"}
    served.metadata = {"inputs": [{"name": name, "datatype": kind, "shape": [-1]} for name, kind in declared.items()]}
    served.answer = lambda request: {
        "outputs": [tensor("label", bands(request.frame), "BYTES"), tensor("chances", both(request.frame))]
    }
    model = remote("open_inference", classes=BANDS)
    assert_ice(ice_of(model), chance, FLATS, "dear")
    sent = served.received[1].body["inputs"]
    assert {each["name"]: each["datatype"] for each in sent} == declared
    assert [each["shape"] for each in sent] == [[len(FLATS)]] * 3
    for rooms in (2.5, 300, np.nan):
        with pytest.raises(PredictionFailed, match="'rooms' as INT8"):
            Explainer(model, FLATS.assign(rooms=rooms))
    with pytest.raises(UnusableModel, match="declares the inputs"):
        Explainer(remote("open_inference", features=["area", "rooms"]), FLATS)
    served.metadata["inputs"][0]["datatype"] = "TEXT"
    with pytest.raises(ModelUnavailable, match="does not give a model's metadata"):
        Explainer(model, FLATS)


@pytest.mark.parametrize("is_declared", [True, False])
def test_open_inference_sends_one_matrix_in_row_major_order(served, remote, is_declared):
    def answer(request):
        [matrix] = request.body["inputs"]
        assert matrix["name"] == "x"
        return {"outputs": [tensor("y", np.reshape(matrix["data"], matrix["shape"]) @ [2, 100])]}

    served.answer = answer
    if is_declared:
        served.metadata = {"inputs": [{"name": "x", "datatype": "FP64", "shape": [-1, 2]}]}
    model = remote("open_inference", features=["area", "rooms"], input=None if is_declared else "x")
    assert_ice(ice_of(model), lambda frame: 2 * frame["area"] + 100 * frame["rooms"], FLATS)


def test_metadata_outside_the_prefixes_is_not_asked_for(served, remote, monkeypatch):
    model = remote("open_inference")
    monkeypatch.setenv("EXPLAIN_MODEL_URLS", model.url)
    served.answer = lambda request: {"outputs": [tensor("y", rent(request.frame))]}
    assert_ice(ice_of(model), rent, FLATS)
    assert all(request.path.endswith("/infer") for request in served.received)


def test_other_methods_work_and_the_challenger_does_not_refit(served, remote):
    explainer = Explainer(adapt(remote(), link="identity"), FLATS[[*FEATURES, "rent"]], "rent")
    local = Explainer(lambda frame: rent(frame), FLATS[[*FEATURES, "rent"]], "rent")
    method = Shap(rows=[0, 1])
    found, expected = (each.run(method).to_frame().select_dtypes("number") for each in (explainer, local))
    pd.testing.assert_frame_equal(found, expected)
    assert explainer.run(Report()).to_html()
    with pytest.raises(UnusableModel, match=r"cannot be refitted.*behind a URL"):
        explainer.run(Challenger())


@pytest.mark.parametrize("max_batch_rows", [3, 1000])
def test_a_change_fails_an_explainer_and_gives_the_next_another_hash(served, remote, max_batch_rows):
    table = FLATS.head(6)
    model = remote(max_batch_rows=max_batch_rows)
    explainer = Explainer(model, table)
    before = explainer.run(ICE).provenance.models[0].hash
    assert Explainer(model, table).study.models[0].hash == before
    served.serve(lambda frame: rent(frame) * 1.001)
    with pytest.raises(ModelChanged):
        explainer.run(ICE)
    assert Explainer(model, table).study.models[0].hash != before


def test_one_request_that_another_version_answers_is_noticed(served, remote):
    explainer = Explainer(remote(max_batch_rows=100), FLATS, n_workers=1)
    explainer.run(ICE)
    odd_one = len(served.received) + 2
    served.serve(lambda frame: rent(frame) + (len(served.received) == odd_one))
    with pytest.raises(ModelChanged):
        explainer.run(ICE)


def test_a_new_version_is_noticed_even_if_the_reference_rows_agree(served, remote):
    version = "1"
    served.answer = lambda request: {"model_version": version, "outputs": [tensor("y", rent(request.frame))]}
    explainer = Explainer(remote("open_inference"), FLATS)
    assert explainer.study.models[0].versions["served"] == "1"
    version = "2"
    with pytest.raises(ModelChanged, match="was '1', and is now '2'"):
        explainer.run(ICE)


def test_a_description_s_file_is_recognised_in_any_order_and_checked(remote, tmp_path):
    path = tmp_path / "model.json"
    fields = json.loads(dump_model(remote(classes=BANDS)))
    path.write_text(json.dumps(fields, indent=4, sort_keys=True), encoding="utf-8-sig", newline="\r\n")
    assert load_model(path).info.classes == BANDS
    for content, words in [
        (json.dumps(fields)[:-9], "Invalid JSON"),
        (json.dumps(fields | {"protocol": "grpc"}), "`protocol`"),
        (json.dumps(fields | {"headers": {}}), "`headers`"),
        (json.dumps(fields | {"max_batch_rows": 10**12}), "`max_batch_rows`"),
        (json.dumps(fields) + " " * 2**22, "4 MB at most"),
    ]:
        path.write_text(content)
        with pytest.raises(UnusableModel, match=words):
            load_model(path)
