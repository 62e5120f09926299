"""Models behind a URL, through REST and the client. On a cluster, only the replica has the settings."""

import json
import time

import pytest

from explain import Client, Explainer, Performance, RemoteModel
from tests.service.server import Server, problem
from tests.support.served import FEATURES, ICE, ModelServer, Reply, assert_ice, chance, flats, rent

FLATS = flats()
ANALYSIS = ICE.model_dump(mode="json", exclude_none=True)
TOKEN = "s3cr3t-t0ken-0123456789"


@pytest.fixture(scope="module")
def model_server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def served(model_server):
    model_server.serve(rent)
    model_server.received.clear()
    return model_server


@pytest.fixture(scope="module")
def service(model_server, tmp_path_factory):
    url = model_server.url
    settings = {
        "model_urls": f"{url}/private,{url}/public",
        "model_credentials": json.dumps({f"{url}/private": f"Bearer {TOKEN}"}),
    }
    with Server(tmp_path_factory.mktemp("remote"), workers=1, job_timeout=120, log_level="debug", **settings) as server:
        yield server


@pytest.fixture(scope="module")
def dataset(service):
    return service.upload_dataset(FLATS)


def described(served, path="private", **fields):
    return {"url": f"{served.url}/{path}/invocations", "protocol": "mlflow", "features": FEATURES} | fields


def upload(service, description):
    response = service.http.post("/v1/models", json=description)
    assert response.status_code == 201, response.text
    return response.json()


def test_each_model_is_called_with_its_own_credentials(service, served, dataset):
    models = [upload(service, described(served, path, name=path)) for path in ("private", "public")]
    assert [(model["name"], model["url"]) for model in models] == [
        (path, f"{served.url}/{path}/invocations") for path in ("private", "public")
    ]
    for result in service.run(ANALYSIS, models, dataset)["models"]:
        assert_ice(result, rent, FLATS)
    assert {(request.path, request.headers["Authorization"]) for request in served.received} == {
        ("/private/invocations", f"Bearer {TOKEN}"),
        ("/public/invocations", None),
    }


def test_an_echo_of_the_credentials_reaches_no_job_log_or_environment(service, served, dataset):
    served.answer = lambda request: Reply(500, {"error": str(request.headers)})
    job = service.finish(ANALYSIS, upload(service, described(served)), dataset)
    assert job["error"]["type"].endswith("prediction-failed")
    logs = [process.log for process in (service, *(service.cluster.workers if service.cluster else ()))]
    assert TOKEN not in str([job, logs, [child.environ() for child in service.job_children]])


def test_uploads_outside_the_prefixes_are_refused(service, served, server):
    outside = described(served, "privateer")
    assert (
        "EXPLAIN_MODEL_URLS" in problem(service.http.post("/v1/models", json=outside), 422, "unusable-model")["detail"]
    )
    problem(service.post_file("models", json.dumps(outside).encode()), 422, "unusable-model")
    problem(service.http.post("/v1/models", json=described(served, "private/../other")), 422, "invalid-request")
    problem(server.http.post("/v1/models", json=described(served)), 422, "unusable-model")  # It has no prefixes.
    assert served.received == []


def test_a_later_job_explains_the_new_model_under_a_new_hash(service, served, dataset):
    model = upload(service, described(served))
    first, again = (service.run(ANALYSIS, model, dataset) for _ in range(2))
    assert first == again
    served.serve(lambda frame: 2 * rent(frame))
    later = service.run(ANALYSIS, model, dataset)
    assert_ice(later["models"][0], lambda frame: 2 * rent(frame), FLATS)
    assert later["provenance"]["models"][0]["hash"] != first["provenance"]["models"][0]["hash"]
    expected = {model["id"]: {"rows": [0, 1], "predictions": rent(FLATS)[:2].tolist()}}
    assert "does not reproduce" in service.finish(ANALYSIS, model, dataset, expected=expected)["error"]["detail"]


def test_a_change_within_a_job_fails_it(service, served, dataset):
    served.serve(lambda frame: rent(frame) + (len(served.received) > 1))
    job = service.finish(ANALYSIS, upload(service, described(served)), dataset)
    assert job["error"]["type"].endswith("model-changed")


@pytest.mark.slow
def test_waiting_for_the_server_counts_towards_the_forecast(service, served):
    def slowly(frame):
        time.sleep(len(frame) / 1000)  # The job would take three times its limit.
        return rent(frame)

    served.serve(slowly)
    analysis = {"method": "permutation_importance", "n_repeats": 100}
    job = service.finish(
        analysis, upload(service, described(served)), service.upload_dataset(flats(3000)), target="rent"
    )
    assert "cannot end within the time limit" in job["error"]["detail"]


def test_the_client_uploads_a_description_and_calls_nothing_itself(service, served, monkeypatch):
    served.serve(chance)
    model = RemoteModel(**described(served, classes=["cheap", "dear"]))
    with Client(service.url) as client:
        found = client.run(Performance(), client.upload_model(model), client.upload_dataset(FLATS), target="band")
    monkeypatch.setenv("EXPLAIN_MODEL_URLS", served.url)
    expected = Explainer(model, FLATS, "band").run(Performance())
    assert found.models[0].metrics == pytest.approx(expected.models[0].metrics)


def test_known_cases_are_checked_at_upload(service, served):
    content = json.dumps(described(served)).encode()
    records = FLATS[FEATURES].head(3).to_dict("records")
    service.upload_model(content, records=records, predictions=rent(FLATS)[:3].tolist())
    problem(service.post_file("models", content, records=records, predictions=[1, 2, 3]), 422, "model-data-mismatch")


@pytest.mark.slow
def test_a_stored_model_is_refused_once_its_prefix_is_withdrawn(served, tmp_path):
    with Server(tmp_path, workers=1, model_urls=served.url) as server:
        model = upload(server, described(served))
        dataset = server.upload_dataset(FLATS)
        server.stop()
        server.settings["model_urls"] = None
        server.start()
        problem(server.post_job(ANALYSIS, model, dataset), 422, "unusable-model")
    assert served.received == []
