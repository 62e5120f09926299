"""Charts, tables, pages and models of jobs, from a real server."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from pydantic import TypeAdapter

from explain.methods import AnyResult
from tests.plotting.browser import CLASHES, chromium, opened
from tests.service.server import SLOW, eventually, problem

ROUTES = ["chart", "table", "report", "model"]


@pytest.fixture(scope="module")
def job(server):
    return server.finish({"method": "report", "n_top": 3, "n_rows": 200}, ["demo-forest", "demo-linear"])


def fetch(server, job, name, **query):
    return server.http.get(f"/v1/jobs/{job['id']}/{name}", params=query)


def test_the_routes_give_what_the_library_gives(server):
    job = server.finish({"method": "partial_dependence", "n_rows": 50, "n_ice": 3}, ["demo-forest", "demo-linear"])
    result = TypeAdapter(AnyResult).validate_python(job["result"])
    selection = {"features": ["floor", "district"], "models": result.models[1].name}
    chart = result.chart(**selection)
    assert fetch(server, job, "chart", **selection).json() == chart.spec
    for name, query, media_type, expected in [
        ("chart", {"format": "svg", **selection}, "image/svg+xml", chart.to_svg().encode()),
        ("chart", {"format": "png", **selection}, "image/png", chart.to_png()),
        ("table", {}, "text/csv; charset=utf-8", result.to_csv().encode()),
        ("report", {}, "text/html; charset=utf-8", result.to_html().encode()),
    ]:
        response = fetch(server, job, name, **query)
        assert (response.headers["content-type"], response.content) == (media_type, expected)
        assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_job_that_has_not_succeeded_has_nothing_to_fetch(server):
    job = server.submit(**SLOW)
    try:
        assert "Wait for it" in problem(fetch(server, job, "chart"), 409, "conflict")["detail"]
    finally:
        server.http.post(f"/v1/jobs/{job['id']}/cancel")
    for name in ROUTES:
        assert "'canceled'" in problem(fetch(server, job, name), 409, "conflict")["detail"]
        problem(fetch(server, {"id": "job_none"}, name), 404, "not-found")


@pytest.mark.parametrize("query", [{"features": "aera"}, {"models": "x"}, {"format": "gif"}, {"feature": "area"}])
def test_a_bad_parameter_is_pointed_at(server, job, query):
    [fault] = problem(fetch(server, job, "chart", **query), 422, "invalid-request")["errors"]
    assert fault["pointer"] == f"#/{next(iter(query))}"


def test_only_a_challenger_has_a_model_and_it_can_be_uploaded(server, job):
    assert "challenger" in problem(fetch(server, job, "model"), 404, "not-found")["detail"]
    analysis = {
        "method": "challenger",
        "n_splits": 2,
        "features": ["area", "district"],
        "candidates": [{"learner": "linear"}],
    }
    response = fetch(server, server.finish(analysis, []), "model")
    assert response.headers["content-disposition"].endswith('.skops"')
    scores = server.run("performance", server.upload_model(response.content))["models"][0]["metrics"]
    assert scores["r2"] > 0.7


@pytest.mark.slow
def test_requests_and_jobs_are_answered_while_pages_are_drawn_in_a_child(server, job):
    with ThreadPoolExecutor(4) as threads:
        pages = [threads.submit(fetch, server, job, "report") for _ in range(4)]
        eventually(lambda: any(page.done() for page in pages))
        server.run("performance")
        assert server.http.get("/livez").status_code == 200
        assert not all(page.done() for page in pages)
    assert [page.result().status_code for page in pages] == [200] * 4


@pytest.mark.skipif(not hasattr(psutil.Process, "memory_maps"), reason="needs a system that lists mapped files")
def test_the_api_process_never_loads_the_renderer(server, job):
    def has_renderer(process):
        return any("vl_convert" in mapped.path for mapped in process.memory_maps())

    assert fetch(server, job, "chart", format="svg", features="area").status_code == 200
    assert any(map(has_renderer, server.children))
    assert not has_renderer(psutil.Process(server.process.pid))


def test_the_report_and_the_api_docs_load_with_no_outside_request_and_no_error(server, job):
    with chromium() as browser:
        with opened(browser, f"{server.url}/v1/jobs/{job['id']}/report", home=server.url) as page:
            assert page.title() == "Model report: rent"
            assert page.locator("svg:visible").count() > 10
            assert page.evaluate(CLASHES) == []
        with opened(browser, f"{server.url}/docs", home=server.url) as page:
            page.get_by_text("Get Chart").wait_for()
