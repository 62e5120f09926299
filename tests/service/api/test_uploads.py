import gzip
import hashlib
import pickle
import random
import socket

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from explain.models.files.save import dump_model
from tests.service.server import eventually, problem

TABLE = pd.DataFrame({"a": [1.0, 2, 3, 4, 5, 6], "b": [0, 1, 0, 1, 1, 0], "y": [2.0, 7, 6, 11, 13, 12]})
MODEL = dump_model(LinearRegression().fit(TABLE[["a", "b"]], TABLE["y"]))
MULTIPART = {"Content-Type": "multipart/form-data; boundary=edge"}
OPENING = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\na,b\n1,2\n'


def uploaded_files(server):
    """Without the files of jobs, since an earlier test's job may still be clearing up."""
    return {name for name in server.stored_files if not name.startswith("job_")}


def staged(server):
    return list((server.data_dir / "staging").iterdir())


def test_an_uploaded_model_is_described_and_can_be_read_back(server):
    response = server.post_file("models", MODEL, "C:\\work\\price.model.skops")
    model = response.json()
    assert response.status_code == 201
    assert (model["name"], model["task"], model["features"]) == ("price.model", "regression", ["a", "b"])
    assert (model["sha256"], model["size_bytes"]) == (hashlib.sha256(MODEL).hexdigest(), len(MODEL))
    assert server.http.get(response.headers["location"]).json() == model
    assert server.http.get("/v1/models", params={"name": "price.model"}).json()["items"] == [model]


def test_hints_name_the_columns_and_classes_of_a_model_fitted_on_codes(server):
    tree = dump_model(DecisionTreeClassifier().fit(TABLE[["y", "a"]].to_numpy(), TABLE["b"]))
    dataset = server.upload_dataset(TABLE.assign(b=TABLE["b"].map({0: "no", 1: "yes"})))
    right = server.upload_model(tree, features=["y", "a"], classes=["no", "yes"])
    swapped = server.upload_model(tree, features=["y", "a"], classes=["yes", "no"])
    model_results = server.run("performance", [right, swapped], dataset, target="b")["models"]
    assert [model_result["metrics"]["accuracy"] for model_result in model_results] == [1, 0]


def test_a_list_may_be_given_as_a_repeated_field(server):
    fields = {"column_names": ["x", "y, z"], "header_row": "0", "sheet": ""}
    dataset = server.http.post("/v1/datasets", files={"file": b"1,2\n3,4\n"}, data=fields).json()
    assert ([column["name"] for column in dataset["columns"]], dataset["n_rows"]) == (["x", "y, z"], 2)


def test_the_response_says_how_a_table_was_read_and_the_upload_can_override_it(server):
    content = gzip.compress("größe;preis\n1,5;-9\n2,5;7\n".encode("cp1252"))
    found = server.post_file("datasets", content, "haus.csv.gz").json()
    assert found["name"] == "haus"
    assert [found["reading"][key] for key in ("separator", "decimal", "compression")] == [";", ",", "gzip"]
    assert [(c["name"], c["type"], c["n_missing"]) for c in found["columns"]] == [
        ("größe", "number", 0),
        ("preis", "integer", 0),
    ]
    assert server.upload_dataset(content, missing=["-9"])["columns"][1]["n_missing"] == 1


def test_csv_parquet_and_records_give_the_same_result(server):
    model = server.upload_model(MODEL)
    records = server.http.post("/v1/datasets", json={"name": "rows", "records": TABLE.to_dict("records")}).json()
    assert (records["name"], records["n_rows"], records["reading"]) == ("rows", 6, None)
    datasets = [records, server.upload_dataset(TABLE), server.upload_dataset(TABLE.to_parquet())]
    first, *others = (server.run("permutation_importance", model, each, target="y")["models"] for each in datasets)
    assert others == [first, first]


def test_a_file_of_many_blocks_arrives_whole(server):
    values = np.arange(900_000)
    dataset = server.upload_dataset(pd.DataFrame({"a": values, "b": 0, "y": 2 * values}))
    metrics = server.run("performance", server.upload_model(MODEL), dataset, target="y")["models"][0]["metrics"]
    assert dataset["n_rows"] == len(values)
    assert metrics["mae"] < 1e-6


def test_uploads_of_the_same_content_share_a_file_until_the_last_is_deleted(server):
    before = uploaded_files(server)
    first, second = (server.upload_dataset(b"shared,twice\n1,2\n") for _ in range(2))
    (file,) = uploaded_files(server) - before
    server.http.delete(f"/v1/datasets/{first['id']}")
    assert file in uploaded_files(server)
    server.http.delete(f"/v1/datasets/{second['id']}")
    assert uploaded_files(server) == before
    problem(server.http.get(f"/v1/datasets/{first['id']}"), 404, "not-found")
    problem(server.http.delete(f"/v1/datasets/{first['id']}"), 404, "not-found")


@pytest.mark.parametrize(
    ("collection", "content"), [("models", MODEL), ("datasets", b"a\n1\n")], ids=["model", "table"]
)
def test_an_idempotency_key_stores_an_upload_once(server, collection, content):
    key = {"Idempotency-Key": "one upload"}
    first, second = (server.post_file(collection, content, headers=key) for _ in range(2))
    assert (second.status_code, second.json()) == (201, first.json())
    problem(server.post_file(collection, content + b"2\n", headers=key), 422, "idempotency-key-reused")


@pytest.mark.parametrize(
    ("collection", "content", "fields", "code", "words"),
    [
        ("models", pickle.dumps(LinearRegression()), {}, "unusable-model", "explain convert"),
        ("models", MODEL[:-40], {}, "unusable-model", "again"),
        ("models", b"", {}, "unusable-model", "empty"),
        ("models", MODEL, {"features": ["a", "a"]}, "invalid-request", "repeated"),
        ("models", MODEL, {"levels": "{"}, "invalid-request", "not valid JSON"),
        ("models", MODEL, {"name": "x" * 201}, "invalid-request", "200"),
        ("datasets", b"a,a\n1,2\n", {}, "unreadable-table", "'a'"),
        ("datasets", b"a\n1\n", {"seperator": ";"}, "invalid-request", "seperator"),
    ],
    ids=["pickle", "cut off", "empty", "bad hint", "bad JSON", "long name", "repeated column", "unknown field"],
)
def test_a_refused_upload_names_the_cause_and_leaves_nothing(server, collection, content, fields, code, words):
    before = uploaded_files(server)
    assert words in problem(server.post_file(collection, content, **fields), 422, code)["detail"]
    assert (uploaded_files(server), staged(server)) == (before, [])


def test_bad_records_are_refused_with_a_pointer(server):
    body = problem(server.http.post("/v1/datasets", json={"records": [{"a": 1}, {"a": [2]}]}), 422, "invalid-request")
    assert [fault["pointer"] for fault in body["errors"]] == ["#/records/1/a"]


def test_a_body_that_is_no_form_with_one_file_is_refused(server):
    post = server.http.post
    problem(post("/v1/models", content=MODEL), 415, "unsupported-media-type")
    problem(post("/v1/datasets", files={"data": b"a\n1\n"}), 422, "invalid-request")
    problem(post("/v1/datasets", files=[("file", b"a\n1\n"), ("file", b"2\n")]), 422, "invalid-request")
    problem(post("/v1/datasets", content=OPENING, headers=MULTIPART), 400, "malformed-request")
    problem(post("/v1/datasets", content=b"a,b\n1,2\n", headers=MULTIPART), 400, "malformed-request")


def test_a_client_that_leaves_in_mid_upload_leaves_nothing(server):
    head = f"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Type: {MULTIPART['Content-Type']}\r\n"
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as client:
        client.sendall(head.encode() + b"Content-Length: 1000000\r\n\r\n" + OPENING)
        eventually(lambda: staged(server))
    eventually(lambda: not staged(server))


@pytest.mark.parametrize(
    ("collection", "content"), [("models", MODEL), ("datasets", TABLE.to_parquet())], ids=["model", "table"]
)
def test_corrupted_files_are_stored_or_refused_but_never_an_error_of_ours(server, collection, content):
    draw = random.Random(0)
    for _ in range(40):
        at = draw.randrange(len(content))
        corrupted = content[:at] + draw.choice([b"", draw.randbytes(4) + content[at + 4 :]])
        response = server.post_file(collection, corrupted)
        assert response.status_code in (201, 422), response.text
