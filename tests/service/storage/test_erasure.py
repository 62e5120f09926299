"""What is deleted leaves every byte of the data directory, and what no model reads never gets there."""

import random
import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa
from lightgbm import LGBMRegressor

from explain import demo
from service.storage import sqlite
from service.storage.database import Database
from service.storage.schema import jobs
from tests.service.server import ONE_MACHINE, Server, problem
from tests.service.storage.traces import await_erasure, files_holding

MARKER = "Zebulon-Quist"


@pytest.fixture
def database(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/test.db")) as database:
        database.migrate()
        database.erase_deleted()
        yield database


def insert(connection, id, request):
    counts = {"completed": 0, "total": 0, "attempt": 0, "interruptions": 0, "created_at": 0}
    connection.execute(jobs.insert(), {"id": id, "method": "shap", "status": "queued", "request": request} | counts)


def insert_and_delete(database):
    with database.write() as connection:
        insert(connection, "job", MARKER * 2000)
    with database.write() as connection:
        connection.execute(jobs.delete())


def store_marked(server, marker):
    """A model, a dataset and a finished job, each of which holds the marker."""
    frame = pd.DataFrame({"town": pd.Categorical([marker, "Ulm"] * 30), "rent": [1.0, 2.0] * 30})
    booster = LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1).fit(frame[["town"]], frame["rent"]).booster_
    model = server.upload_model(booster.model_to_string().encode())
    dataset = server.upload_dataset(frame)
    job = server.finish({"method": "partial_dependence", "records": [{"town": marker}]}, model, dataset)
    assert job["status"] == "succeeded"
    assert {model["sha256"], dataset["hash"]} <= set(files_holding(marker, server.folder))
    return f"/v1/models/{model['id']}", f"/v1/datasets/{dataset['id']}", f"/v1/jobs/{job['id']}"


def test_deleted_models_datasets_and_jobs_leave_the_server_and_its_workers(server):
    for path in store_marked(server, MARKER):
        server.http.delete(path).raise_for_status()
    await_erasure(MARKER, server.folder)


@pytest.mark.slow
def test_an_expired_job_is_erased(tmp_path):
    with Server(tmp_path, workers=1, job_retention_days=2 / 86_400, **ONE_MACHINE) as server:
        *uploads, _ = store_marked(server, MARKER)
        for path in uploads:
            server.http.delete(path).raise_for_status()
        await_erasure(MARKER, tmp_path)


def test_no_piece_stays_of_rows_that_had_moved_between_pages(database, tmp_path):
    generator = random.Random(0)
    kept = []
    with database.write() as connection:
        for number in range(2000):
            kept.append(f"{number:04}")
            insert(connection, kept[-1], f"<{number:04}>" * generator.choice([20, 40, 100, 200]))
            if generator.random() < 0.8:
                connection.execute(jobs.delete().where(jobs.c.id == kept.pop(generator.randrange(len(kept)))))
    database.erase_deleted()
    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert {found.decode() for found in re.findall(rb"<(\d{4})>", content)} == set(kept)


def test_rows_are_overwritten_in_a_database_that_is_too_large_to_rebuild(database, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_REBUILT_BYTES", 0)
    insert_and_delete(database)
    assert files_holding(MARKER, tmp_path)
    database.erase_deleted()
    assert not files_holding(MARKER, tmp_path)


def test_a_long_reader_puts_erasure_off_and_does_not_hold_up_writers(database, tmp_path):
    with database.engine.connect() as reader:
        reader.exec_driver_sql("BEGIN")
        reader.execute(sa.select(jobs)).all()
        insert_and_delete(database)
        database.erase_deleted()
        insert_and_delete(database)
        database.erase_deleted()
        assert files_holding(MARKER, tmp_path)
    database.erase_deleted()
    assert not files_holding(MARKER, tmp_path)


def test_what_was_deleted_without_erasure_goes_from_a_database_of_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_REBUILT_BYTES", 0)
    with closing(sqlite3.connect(tmp_path / "test.db")) as old:
        old.executescript(
            f"PRAGMA secure_delete=OFF; CREATE TABLE t AS SELECT '{MARKER}' AS name; DELETE FROM t WHERE 1"
        )
    assert files_holding(MARKER, tmp_path)
    with closing(Database(f"sqlite:///{tmp_path}/test.db")) as database:
        database.erase_deleted()
        assert not files_holding(MARKER, tmp_path)


@pytest.mark.parametrize("method", ["shap", "partial_dependence"])
def test_a_record_is_stored_without_the_fields_that_no_model_reads(server, method):
    flat = demo.flats(1).iloc[0].dropna().to_dict() | {"energy_use": None}
    flat["AREA"] = flat.pop("area")
    analysis = {"method": method, "n_rows": 20, "records": [flat | {"tenant": "Ottoline-Brandt"}]}
    retry = {"Idempotency-Key": f"unread fields in {method}"}
    job = server.finish(analysis, "demo-linear", headers=retry)

    assert job["status"] == "succeeded"
    assert not files_holding("Ottoline-Brandt", server.folder)
    [stored] = server.job(job)["analysis"]["records"]
    features = server.http.get("/v1/models/demo-linear").json()["features"]
    assert {field.lower() for field in stored} == set(features)
    assert server.finish(analysis, "demo-linear", headers=retry)["id"] == job["id"]
    other = analysis | {"records": [flat | {"AREA": 1}]}
    problem(server.post_job(other, "demo-linear", headers=retry), 422, "idempotency-key-reused")


def test_a_record_keeps_its_offset(server):
    frame = pd.DataFrame({"age": [20.0, 40.0, 60.0], "log_years": [0.0, 0.5, 1.0], "claims": [1, 0, 2]})
    booster = LGBMRegressor(objective="poisson", n_estimators=1, verbose=-1, n_jobs=1)
    booster.fit(frame[["age"]], frame["claims"], init_score=frame["log_years"])
    model = server.upload_model(booster.booster_.model_to_string().encode())
    analysis = {"method": "shap", "records": [{"age": 30, "log_years": 0.25, "claims": 1}]}
    job = server.finish(analysis, model, server.upload_dataset(frame), offset="log_years")
    assert job["status"] == "succeeded"
    assert job["analysis"]["records"] == [{"age": 30, "log_years": 0.25}]
