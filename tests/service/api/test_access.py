import json
import re

import httpx
import pytest

from service.api.keys import required_key
from service.settings import Settings
from tests.service.server import SLOW, Server, eventually, problem

KEY = "a-key-for-these-tests"
APP = "https://app.example"


@pytest.fixture(scope="module")
def keyed_server(tmp_path_factory):
    settings = {"api_key": KEY, "cors_origins": f"{APP}/, https://other.example", "root_path": "/explain", "workers": 1}
    with Server(tmp_path_factory.mktemp("keyed_server"), **settings) as running:
        yield running


@pytest.fixture
def without_key(keyed_server):
    with httpx.Client(base_url=keyed_server.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "example.test"])
def test_any_address_but_loopback_gets_a_private_key_that_lasts(tmp_path, host):
    key = required_key(Settings(host=host, data_dir=tmp_path, api_key=None))
    assert len(key) > 40
    assert required_key(Settings(host=host, data_dir=tmp_path, api_key=None)) == key
    assert [(path.name, path.stat().st_mode & 0o077) for path in tmp_path.iterdir()] == [("api-key", 0)]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_a_key_only_where_one_is_set(tmp_path, host):
    assert required_key(Settings(host=host, data_dir=tmp_path, api_key=None)) is None
    assert required_key(Settings(host=host, data_dir=tmp_path, api_key=KEY)) == KEY


def test_with_a_key_only_the_probes_are_open(keyed_server, without_key):
    paths = keyed_server.http.get("/openapi.json").json()["paths"]
    routes = [(verb, path) for path, verbs in paths.items() for verb in verbs]
    routes += [("get", path) for path in ("/", "/docs", "/openapi.json", "/static-offline-docs/favicon.png")]
    statuses = {(verb, path): without_key.request(verb, path).status_code for verb, path in routes}
    assert {route for route, status in statuses.items() if status != 401} == {("get", "/livez"), ("get", "/readyz")}


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer wrong", f"Bearer {KEY}x", f"Token {KEY}", "Basic !", b"Bearer \xe9"]
)
def test_a_wrong_key_is_refused(without_key, header):
    response = without_key.get("/v1/jobs", headers={"Authorization": header})
    problem(response, 401, "unauthorized")
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_browser_is_asked_for_the_key_as_a_password_that_other_pages_cannot_use(without_key):
    assert without_key.get("/docs", headers={"Accept": "text/html"}).headers["www-authenticate"].startswith("Basic")
    assert without_key.get("/docs", auth=("anyone", KEY)).status_code == 200
    problem(without_key.post("/v1/jobs", auth=("", KEY), headers={"Origin": "https://else.example"}), 403, "forbidden")


def test_the_operators_own_app_may_call_from_a_browser(without_key):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, prefer, traceparent, tracestate",
    }
    assert without_key.options("/v1/jobs", headers=asking | {"Origin": APP}).status_code == 200
    assert without_key.get("/v1/jobs", headers={"Origin": APP}).headers["access-control-allow-origin"] == APP
    assert (
        "access-control-allow-origin"
        not in without_key.get("/v1/jobs", headers={"Origin": "https://x.example"}).headers
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:8000"},
        {"Origin": "https://else.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_without_a_key_a_page_elsewhere_cannot_use_the_service(server, headers):
    problem(server.post_job("performance", headers=headers), 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_without_a_key_the_services_own_page_can(server, host):
    assert server.http.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_the_api_page_loads_everything_from_the_server_under_its_prefix(keyed_server):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", keyed_server.http.get("/docs").text)
    assert len(links) >= 4
    for link in links:
        assert link.startswith("/explain/")
        assert keyed_server.http.get(link.removeprefix("/explain")).status_code == 200
    assert keyed_server.http.get("/openapi.json").json()["servers"] == [{"url": "/explain"}]


def test_a_proxy_may_strip_the_prefix_or_pass_it_on(keyed_server):
    for url in (keyed_server.url, keyed_server.url.removesuffix("/explain")):
        response = keyed_server.http.post(f"{url}/v1/datasets", json={"records": [{"a": 1}]})
        assert response.headers["location"] == f"/explain/v1/datasets/{response.json()['id']}"


def test_children_get_no_settings_and_one_thread(keyed_server):
    child = keyed_server.children[0]
    assert not [name for name in child.environ() if name.startswith("EXPLAIN")]
    assert child.environ()["OMP_NUM_THREADS"] == "1"


def test_the_api_process_never_loads_the_libraries_that_run_models(server):
    server.run("partial_dependence")
    process = server.children[0].parent()
    if not hasattr(process, "memory_maps"):
        pytest.skip("needs Linux")
    assert not [m.path for m in process.memory_maps() if re.search("/(sklearn|scipy|numba|llvmlite)/", m.path)]


def test_logs_hold_ids_but_no_keys_or_data(keyed_server):
    refused = keyed_server.post_file("datasets", b"secret-name,secret-name\n1,2\n", headers={"X-Request-ID": "trace-7"})
    assert "secret-name" in refused.text
    assert refused.headers["x-request-id"] == "trace-7"
    keyed_server.http.get("/v1/datasets", params={"name": "secret-name"})
    eventually(lambda: '"route": "/v1/datasets", "status": 200' in keyed_server.log)
    lines = [json.loads(line) for line in keyed_server.log.splitlines()]
    assert [line["status"] for line in lines if line.get("request_id") == "trace-7"] == [422]
    assert "secret-name" not in keyed_server.log
    assert KEY not in keyed_server.log + keyed_server.output


def test_a_job_is_logged_with_the_request_that_made_it_and_counted(server):
    job = server.submit(**SLOW, headers={"X-Request-ID": "trace-8"})
    server.http.post(f"/v1/jobs/{job['id']}/cancel")
    lines = [json.loads(line) for line in server.log.splitlines() if job["id"] in line]
    assert lines[0]["request_id"] == "trace-8"
    assert lines[1]["status"] == "canceled"
    metrics = server.http.get("/metrics").text
    assert 'explain_jobs_ended_total{method="permutation_importance",status="canceled"}' in metrics
    assert 'explain_requests_total{method="POST",route="/v1/jobs/{job_id}/cancel",status="200"}' in metrics
