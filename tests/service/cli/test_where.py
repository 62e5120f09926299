"""`where` through the client, jobs, the live route and the command."""

import json

import pytest

from explain import Challenger, Explainer, Interactions, Performance, Reasons, demo
from explain.client import Client
from explain.core.binder import Binder
from explain.core.roles import Roles
from explain.core.study import DATASET, REFERENCE
from explain.errors import InvalidRequest, LimitExceeded
from explain.tables.table import Table
from service.demo import EXAMPLE_FLAT
from service.execution.cache import WorkerCache
from service.execution.loading import PartContext
from tests.service.server import DEMO, problem

FLATS = demo.flats()
WHERE = {"district": ["Harbour", "Millfield"], "area": {"min": 40, "max": 80}, "energy_use": None}
KEPT = FLATS[FLATS["district"].isin(WHERE["district"]) & FLATS["area"].between(40, 80) & FLATS["energy_use"].isna()]


def test_every_interface_keeps_the_same_rows(server, explain):
    with Client(server.url) as client:
        sent = client.run(Reasons(n_rows=None), "demo-linear", "demo-flats", where=WHERE).model_dump()
    rest = server.run({"method": "reasons", "n_rows": None}, "demo-linear", where=WHERE)
    command = "reasons linear.skops flats.csv --n-rows null --json --where"
    typed = explain(f"{command} District=Harbour,Millfield --where area=40..80,energy_use=null")
    as_json = explain(command, json.dumps(WHERE))

    for result in (sent, rest, json.loads(typed.out), json.loads(as_json.out)):
        assert [case["row"] for case in result["models"][0]["cases"]] == KEPT.index.tolist()
        assert (result["provenance"]["where"], result["notes"][0]["code"]) == (WHERE, "subset")


@pytest.mark.parametrize(
    ("flag", "where"),
    [
        ("area=50..", {"area": {"min": 50}}),
        ("km_to_centre=-1..2.5", {"km_to_centre": {"min": -1, "max": 2.5}}),
        ("elevator=true,rooms=..2", {"elevator": True, "rooms": {"max": 2}}),
        ('area={"min":40,"max":50}', {"area": {"min": 40, "max": 50}}),
        ("rooms=2,null", {"rooms": [2, None]}),
    ],
)
def test_the_flag(explain, flag, where):
    outcome = explain("reasons linear.skops flats.csv --n-rows 1 --json --where", flag)
    assert json.loads(outcome.out)["provenance"]["where"] == where


def test_two_flags_for_one_column_are_refused(explain):
    outcome = explain("reasons linear.skops flats.csv --where area=40.. --where area=..80")
    assert outcome.code != 0
    assert "'area' has 2 conditions" in outcome.err


def test_the_live_route_keeps_each_filters_own_background(server):
    request = Reasons(records=[EXAMPLE_FLAT])
    with Client(server.url) as client:
        for where, frame in [(WHERE, KEPT), ({"rooms": 2}, FLATS[FLATS["rooms"] == 2]), (None, FLATS), (WHERE, KEPT)]:
            [found] = client.explain(request, "demo-linear", "demo-flats", where=where).models
            [expected] = Explainer(demo.models()["linear"], frame).run(request).models
            assert found.n_background == len(frame)
            assert found.cases[0].reasons[0].contribution == pytest.approx(expected.cases[0].reasons[0].contribution)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"aera": 50}, "Did you mean 'area'?"),
        ({"district": "Harbor"}, "Did you mean 'Harbour'?"),
        ({"district": {"min": 1}}, "holds text"),
        ({"area": {"min": 80, "max": 40}}, "above its max"),
    ],
)
def test_what_the_metadata_shows_is_refused_at_once(server, where, words):
    response = server.http.post("/v1/jobs", json=DEMO | {"where": where, "analysis": {"method": "performance"}})
    assert words in problem(response, 422, "invalid-request")["detail"]


def test_a_job_is_checked_on_the_rows_that_it_keeps(server):
    frame = demo.flats(20_000).assign(n=range(20_000))
    frame["weight"] = frame["rooms"].where(frame["n"] < 150)
    pairs = Interactions(n_rows=None, n_top=9)
    challenger = Challenger(n_splits=2, metric="auc", features=["area"], candidates=[{"learner": "tree"}])
    with Client(server.url) as client:
        dataset = client.upload_dataset(frame)
        first_rows = {"weights": "weight", "where": {"n": {"max": 149}}}
        with pytest.raises(LimitExceeded, match="the limit is"):
            client.submit(pairs, ["demo-linear"] * 2, dataset)
        assert client.run(pairs, ["demo-linear"] * 2, dataset, **first_rows).n_rows == 150

        two_classes = {"n": {"max": 149}, "demand": ["low", "high"]}
        assert client.run(challenger, None, dataset, target="demand", where=two_classes).task == "binary"

        for where, words in [({"n": {"max": 150}}, "missing in 1 rows"), ({"n": {"max": -1}}, "keeps no row")]:
            with pytest.raises(InvalidRequest, match=words):
                client.run(Performance(), "demo-linear", dataset, target="rent", weights="weight", where=where)


def test_a_worker_binds_each_table_once_whatever_the_filter(demo_dir, tmp_path, monkeypatch):
    (tmp_path / "model").write_bytes((demo_dir / "linear.skops").read_bytes())
    Table.from_frame(FLATS).save(tmp_path / DATASET)
    Table.from_frame(demo.flats(90, seed=1)).save(tmp_path / REFERENCE)
    cache = WorkerCache(tmp_path, memory=2**50)

    def n_rows(where):
        tables = {DATASET: DATASET, REFERENCE: REFERENCE}
        context = PartContext(tables, Roles(where=where).model_dump_json(), "model", "{}")
        return context.task(count_rows).call(cache)

    def count_rows(workspace):
        assert workspace.bound.engine.name == "linear"
        return len(workspace.sample(None, 0)), len(workspace.reference.sample(None, 0))

    assert n_rows(None) == (800, 90)
    monkeypatch.delattr(Binder, "_bind")
    assert n_rows(WHERE) == (len(KEPT), 90)
