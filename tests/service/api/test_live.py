"""`POST /v1/explain`, on real servers."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from explain import Explainer, Reasons, demo
from explain.client import Client
from service.demo import EXAMPLE_FLAT
from tests.core.slow_models import polynomial_svr, table
from tests.service.server import DEMO, SLOW, Server, eventually, problem
from tests.service.storage.traces import files_holding

MARKER = "Philomena-Strand"
RECORDS = [EXAMPLE_FLAT, EXAMPLE_FLAT | {"district": MARKER, "energy_use": None}]
ANALYSES = {
    "reasons": {"top": 2},
    "shap": {"groups": {"size": ["area", "rooms"]}},
    "partial_dependence": {"features": ["area", "district"]},
    "counterfactual": {"goal": {"min": 1500}, "fixed": ["floor"]},
}


def ask(server, method="reasons", records=RECORDS, inputs=DEMO, **options):
    return server.http.post(
        "/v1/explain", json=inputs | {"analysis": {"method": method, "records": records, **options}}
    )


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A server that no other test writes to."""
    settings = {"workers": 1, "live_workers": 1, "live_timeout": 2, "log_level": "debug"}
    with Server(tmp_path_factory.mktemp("live"), demo=True, **settings) as server:
        yield server


@pytest.mark.parametrize("method", ANALYSES)
def test_the_answer_is_the_jobs_result(server, method):
    models = ["demo-forest", "demo-linear"]
    response = ask(server, method, inputs=DEMO | {"model_ids": models}, **ANALYSES[method])
    assert (response.status_code, response.headers["cache-control"]) == (200, "no-store")
    assert response.json() == server.run({"method": method, "records": RECORDS, **ANALYSES[method]}, models)
    assert "unseen-levels" in [note["code"] for note in response.json()["notes"]]


def test_the_client_gets_what_the_library_gives_against_a_reference(server):
    model = demo.models()["forest"]
    flats = demo.flats(50).assign(flat=range(50))
    reference = demo.flats(300, seed=9)
    method = Reasons(records=[EXAMPLE_FLAT | {"flat": "new"}])
    with Client(server.url) as client:
        uploads = client.upload_model(model, "forest"), client.upload_dataset(flats)
        found = client.explain(method, *uploads, reference=client.upload_dataset(reference), id_column="flat")
    assert found.models == Explainer({"forest": model}, flats, reference=reference, id_column="flat").run(method).models
    assert (found.models[0].n_background, found.models[0].cases[0].id) == (300, "new")


def test_a_bad_record_gets_its_own_error(server):
    bad, good = ask(server, records=[EXAMPLE_FLAT | {"area": "large"}, EXAMPLE_FLAT]).json()["models"][0]["cases"]
    assert ("'area'" in bad["error"], good["error"], len(good["reasons"])) == (True, None, 4)


@pytest.mark.parametrize(
    ("analysis", "code", "words"),
    [
        ({"method": "performance"}, "invalid-request", "create a job"),
        ({"method": "reasons", "rows": [0]}, "invalid-request", "explains `records`"),
        ({"method": "reasons", "records": [EXAMPLE_FLAT] * 101}, "limit-exceeded", "the limit is 100"),
        ({"method": "shap", "records": [EXAMPLE_FLAT, {"area": 1}]}, "invalid-request", "Record 1"),
    ],
)
def test_what_the_route_does_not_take_is_refused(server, analysis, code, words):
    assert words in problem(server.http.post("/v1/explain", json=DEMO | {"analysis": analysis}), 422, code)["detail"]


def test_a_deleted_model_is_no_longer_used(server):
    model = server.upload_model(demo.models()["linear"])
    inputs = DEMO | {"model_ids": [model["id"]]}
    assert ask(server, inputs=inputs).status_code == 200
    server.http.delete(f"/v1/models/{model['id']}").raise_for_status()
    eventually(lambda: ask(server, inputs=inputs).status_code != 200)
    assert model["id"] in ask(server, inputs=inputs).json()["detail"]


def test_no_file_changes_and_nothing_of_a_record_is_logged(alone):
    def files():
        """Without SQLite's shared memory, in which any reader marks its place."""
        return {
            path: path.read_bytes() for path in alone.data_dir.rglob("*") if path.is_file() and "-shm" not in path.name
        }

    def ask_in_every_way():
        statuses = [ask(alone, method, **options).status_code for method, options in ANALYSES.items()]
        bad = EXAMPLE_FLAT | {"area": MARKER}
        statuses += [ask(alone, method, [bad]).status_code for method in ("reasons", "shap", "absent")]
        assert statuses == [200] * 5 + [422] * 2

    if alone.cluster:  # A replica first copies the model and the dataset from the store.
        ask(alone)
    alone.wait_until_idle()
    before = files()
    ask_in_every_way()
    assert files() == before
    assert alone.http.get("/v1/jobs").json()["items"] == []
    assert files_holding(MARKER, alone.folder) == []
    assert "/v1/explain" in alone.log


def test_a_live_worker_that_is_killed_is_replaced(alone):
    expected = ask(alone).json()
    for child in alone.children:
        child.kill()
    assert ask(alone).json() == expected


def test_requests_at_once_each_get_their_own_answer(server):
    def ask_for(area):
        return ask(server, records=[EXAMPLE_FLAT | {"area": area}]).json()

    in_turn = list(map(ask_for, range(30, 130)))
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(ask_for, range(30, 130))) == in_turn


def test_it_answers_while_jobs_fill_every_worker(alone):
    ask(alone)
    jobs = [alone.submit(**SLOW) for _ in range(6)]
    try:
        eventually(lambda: alone.job(jobs[0])["progress"]["completed"])
        assert {ask(alone).status_code for _ in range(20)} == {200}
        assert alone.job(jobs[-1])["status"] in ("queued", "running")
    finally:
        for job in jobs:
            alone.http.post(f"/v1/jobs/{job['id']}/cancel")


@pytest.mark.slow
def test_a_slow_request_is_ended_and_those_beyond_what_can_wait_get_503(alone):
    rows = table()
    inputs = {"model_ids": [alone.upload_model(polynomial_svr())["id"]], "dataset_id": alone.upload_dataset(rows)["id"]}
    records = rows.drop(columns="y")[:100].to_dict("records")
    with ThreadPoolExecutor(41) as threads:
        slow = threads.submit(ask, alone, "shap", records, inputs)
        time.sleep(0.5)
        others = list(threads.map(lambda _: ask(alone), range(40)))
    assert "EXPLAIN_LIVE_TIMEOUT" in slow.result().json()["detail"]
    assert slow.result().json()["type"] == "urn:explain:problem:time-limit"
    refused = [response for response in others if response.status_code != 200]
    assert len(refused) >= 8
    assert all(problem(response, 503, "unavailable") and response.headers["retry-after"] for response in refused)
    assert ask(alone).status_code == 200
