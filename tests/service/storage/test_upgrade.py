"""What a release has stored, every later one must open.

Each archive in `releases/` holds a data directory, a white box that was downloaded from it, and the answers of the
release that wrote them. `python -m tests.service.storage.test_upgrade` writes this release's.
Never rewrite a published one.

Under `.ci/with-services`, the rows go to a PostgreSQL database with that release's schema, and the files to S3.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from explain import demo
from service.demo import example_requests
from service.storage import schema
from tests.service.dask_cluster import new_database, new_store, open_store
from tests.service.server import ONE_MACHINE, ROOT, Server
from tests.service.storage.traces import await_erasure, damage_everywhere, files_holding

RELEASES = Path(__file__).with_name("releases")
FEATURES = ["area", "district", "floor", "elevator", "energy_use"]
RETRY = {"Idempotency-Key": "sent before the upgrade"}
DELETED = "deleted before the upgrade"


@pytest.fixture(scope="module", params=sorted(RELEASES.glob("*.zip")), ids=lambda path: path.stem)
def upgraded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    shutil.unpack_archive(request.param, folder)
    _leave_a_deleted_row(folder / "data")
    settings = ONE_MACHINE | {"database_url": new_database()}
    if settings["database_url"]:
        _move_rows(folder / "data", settings["database_url"])
        settings["storage_url"] = new_store(folder)
        _move_files(folder / "data", settings["storage_url"])
    with Server(folder, workers=1, **settings) as server:
        yield server


def _leave_a_deleted_row(data_dir):
    """As 0.1.0 did with a SQLite that was not built to overwrite them."""
    with closing(sqlite3.connect(data_dir / "explain.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA secure_delete=OFF")
        connection.execute("INSERT INTO job_inputs VALUES ('gone', ?)", [DELETED])
        connection.execute("DELETE FROM job_inputs WHERE job_id = 'gone'")
    assert files_holding(DELETED, data_dir)


def _move_rows(data_dir, url):
    source = sa.create_engine(f"sqlite:///{data_dir}/explain.db", poolclass=sa.NullPool)
    with source.connect() as old, sa.create_engine(url, poolclass=sa.NullPool).begin() as new:
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", str(ROOT / "service/storage/migrations"))
        command.upgrade(config, MigrationContext.configure(old).get_current_revision())
        tables = sa.MetaData()
        tables.reflect(new, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            for row in old.execute(table.select()).mappings():
                new.execute(table.insert(), dict(row))
            if "serial" in table.c:
                sequence = sa.func.pg_get_serial_sequence(table.name, "serial")
                new.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.serial))))
    (data_dir / "explain.db").unlink()


def _move_files(data_dir, url):
    store, root = open_store(url)
    store.makedirs(root, exist_ok=True)
    for path in (data_dir / "files").iterdir():
        store.put_file(str(path), f"{root}/{path.name}")
    shutil.rmtree(data_dir / "files")


@pytest.fixture(scope="module")
def recorded(upgraded):
    """What the earlier release answered."""
    return json.loads((upgraded.folder / "answers.json").read_text())


def assert_contains(now, recorded):
    """Everything in `recorded` is in `now`, which may have more keys."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_contains(now[key], value)
    elif isinstance(recorded, list):
        for pair in zip(now, recorded, strict=True):
            assert_contains(*pair)
    else:
        assert now == (pytest.approx(recorded, rel=1e-6) if isinstance(recorded, float) else recorded)


def test_every_model_dataset_and_job_reads_as_it_did(upgraded, recorded):
    for path, document in recorded["documents"].items():
        assert_contains(upgraded.http.get(path).raise_for_status().json(), document)
        listed = upgraded.http.get(path.rpartition("/")[0]).json()["items"]
        assert document["id"] in [item["id"] for item in listed]


def test_every_stored_result_can_still_be_shown(upgraded, recorded):
    for path in [path for path, document in recorded["documents"].items() if document.get("result")]:
        for view in ("chart", "table"):
            upgraded.http.get(f"{path}/{view}").raise_for_status()


def test_the_stored_models_score_as_they_did_on_the_stored_table(upgraded, recorded):
    scored = recorded["scored"]
    result = upgraded.run("performance", scored["model_ids"], scored["dataset_id"], target="rent")
    assert_contains(_metrics(result), _metrics(scored["result"]))


def test_a_retry_still_finds_its_job(upgraded, recorded):
    scored = recorded["scored"]
    job = upgraded.finish("performance", scored["model_ids"], scored["dataset_id"], target="rent", headers=RETRY)
    assert job["id"] == scored["id"]


def test_a_job_that_was_waiting_is_run(upgraded, recorded):
    assert upgraded.job(recorded["waiting"], wait=60)["status"] == "succeeded"


def test_a_white_box_predicts_as_it_did_from_its_file_and_from_its_job(upgraded, recorded):
    for file in (
        upgraded.folder / "white-box.skops",
        upgraded.http.get(f"/v1/jobs/{recorded['contest']}/model").content,
    ):
        result = upgraded.run(
            "performance", upgraded.upload_model(file), recorded["scored"]["dataset_id"], target="rent"
        )
        assert_contains(_metrics(result), recorded["white_box"])


def test_the_migrations_bring_it_to_the_schema_of_a_new_database(upgraded):
    url = upgraded.settings["database_url"] or f"sqlite:///{upgraded.data_dir}/explain.db"
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_large_result_is_kept_in_files_beside_the_old_results(upgraded, recorded):
    scored = recorded["scored"]
    analysis = {"method": "partial_dependence", "features": ["area"], "n_ice": 80, "grid": {"area": list(range(1000))}}
    job = upgraded.finish(analysis, scored["model_ids"] * 3, scored["dataset_id"], target="rent")
    assert any(name.startswith(job["id"]) for name in upgraded.stored_files)
    assert upgraded.job(job)["result"] == job["result"]
    assert upgraded.job(scored)["result"] == scored["result"]


def test_what_was_deleted_before_is_erased(upgraded):
    await_erasure(DELETED, upgraded.data_dir)


def test_a_damaged_table_is_refused_and_an_upload_repairs_it(upgraded, recorded):
    """The table of the job that failed. No worker has opened it since."""
    datasets = [document for path, document in recorded["documents"].items() if path.startswith("/v1/datasets/")]
    other_towns = datasets[1]
    booster = recorded["scored"]["model_ids"][1]
    damage_everywhere(upgraded, other_towns["hash"])
    assert "Upload it again" in upgraded.finish("performance", booster, other_towns, target="rent")["error"]["detail"]
    upgraded.upload_dataset(_with_other_towns(demo.flats(80)))
    result = upgraded.run("performance", booster, other_towns, target="rent")
    assert_contains(_metrics(result), _metrics(recorded["scored"]["result"])[1:])


def _with_other_towns(flats):
    return flats.assign(district=flats["demand"]).to_parquet()


def _metrics(result):
    return [model["metrics"] for model in result["models"]]


def _models(flats):
    columns = make_column_transformer((OneHotEncoder(), ["district"]), remainder="passthrough")
    forest = make_pipeline(columns, RandomForestRegressor(3, max_depth=3, random_state=0))
    booster = XGBRegressor(n_estimators=3, max_depth=2).fit(flats[["area", "floor"]], flats["rent"])
    return forest.fit(flats[FEATURES], flats["rent"]), bytes(booster.get_booster().save_raw("ubj"))


def _store(server):
    """Store a job of each method and of each status. Returns the server's answers."""
    flats = demo.flats(80)
    dataset = server.upload_dataset(flats)
    models = [server.upload_model(model) for model in _models(flats)]
    scored = server.finish("performance", models, dataset, target="rent", headers=RETRY)
    examples = example_requests().items()
    jobs = {name: server.finish(job["analysis"], models[0], dataset, target="rent") for name, job in examples}
    assert {job["status"] for job in jobs.values()} == {"succeeded"}
    other_towns = server.upload_dataset(_with_other_towns(flats))
    failed = server.finish("performance", models[0], other_towns, target="rent")
    long = ({"method": "permutation_importance", "n_repeats": 100}, models * 5, dataset)
    canceled = server.http.post(f"/v1/jobs/{server.submit(*long, target='rent')['id']}/cancel").json()
    assert (failed["status"], canceled["status"]) == ("failed", "canceled")

    kept = {"models": models, "datasets": [dataset, other_towns], "jobs": [*jobs.values(), failed, canceled]}
    paths = [f"/v1/{collection}/{item['id']}" for collection, items in kept.items() for item in items]
    challenger_id = jobs["challenger"]["id"]
    white_box = server.folder / "white-box.skops"
    white_box.write_bytes(server.http.get(f"/v1/jobs/{challenger_id}/model").content)
    return {
        "documents": {path: server.http.get(path).json() for path in paths},
        "scored": scored,
        "contest": challenger_id,
        "white_box": _metrics(server.run("performance", server.upload_model(white_box), dataset, target="rent")),
        "waiting": server.submit(*long, target="rent")["id"],
    }


def write_archive():
    with TemporaryDirectory() as folder:
        with Server(folder, workers=1, **ONE_MACHINE) as server:
            Path(folder, "answers.json").write_text(json.dumps(_store(server)))
        for output in ("stdout", "stderr"):
            Path(folder, output).unlink()
        shutil.make_archive(str(RELEASES / version("explain-service")), "zip", folder)


if __name__ == "__main__":
    write_archive()
