"""Which URLs are called, what reaches them, and what becomes of a server's failures."""

import threading
from base64 import b64encode

import pytest
from pydantic import ValidationError

from explain import Explainer, RemoteModel
from explain.errors import ExplainError, ModelUnavailable, PredictionFailed, UnusableModel
from explain.models.adapters.remote import transport
from explain.models.adapters.remote.access import UrlAccess
from service.settings import Settings
from tests.support.served import ICE, ModelServer, Reply, assert_ice, flats, rent

FLATS = flats()
TOKEN = "s3cr3t/t0ken+0123456789"


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://models.test/team/a/invocations", True),
        ("HTTPS://Models.TEST:443/team", True),
        ("https://models.test/team/my%20model/", True),
        ("https://models.test/teammate/invocations", False),
        ("https://models.test/Team/invocations", False),
        ("https://models.test/invocations", False),
        ("http://models.test/team/invocations", False),
        ("https://models.test:4430/team/invocations", False),
        ("https://models.test.other.test/team/invocations", False),
        ("https://othermodels.test/team/invocations", False),
    ],
)
def test_prefixes_are_compared_by_server_and_whole_segments(url, is_allowed):
    assert UrlAccess.of(["https://models.test/team/"]).allows(url) == is_allowed
    assert not UrlAccess().allows(url)


@pytest.mark.parametrize(
    "url",
    [
        *(
            f"https://models.test/team/{rest}"
            for rest in ["../x", "..", "./x", "%2e%2e/x", ".%2E/x", "%252e%252e/x", "..%2fx", "..\\x", "..;/x", "/x"]
        ),
        *(f"https://models.test/team/{rest}" for rest in ["..%20/x", "x?key=hunter2", "x#y", "x\n", "\uff0e\uff0e/x"]),
        "https://models.test@other.test/team",
        "https://me:hunter2@models.test/team",
        "https://models.test\\@other.test/team",
        "https://models.test:99999/team",
        "ftp://models.test/team",
        "models.test/team",
    ],
)
def test_a_url_that_servers_could_read_in_two_ways_is_refused_and_not_quoted(url):
    with pytest.raises(ValidationError, match="must look like") as described:
        RemoteModel(url=url, protocol="mlflow", features=["area"])
    with pytest.raises(ValidationError, match="must look like") as configured:
        Settings(model_urls=[url])
    assert "hunter2" not in f"{described.value} {configured.value}"


@pytest.mark.parametrize("text", ["hunter2", '["hunter2"]', '{"https://a.test": "hunter2\\n"}', '{"hunter2": "x"}'])
def test_bad_credentials_are_refused_and_not_quoted(text):
    with pytest.raises(ValidationError) as refusal:
        Settings(model_credentials=text)
    assert "hunter2" not in str(refusal.value)


def test_a_task_gets_only_the_credentials_of_the_longest_prefix():
    credentials = '{"https://a.test": "wide", "https://a.test/x": "narrow", "https://b.test": "other"}'
    settings = Settings(model_urls="https://a.test, https://b.test", model_credentials=credentials)
    access = settings.access_to("https://a.test/x/invocations")
    assert list(access.credentials.values()) == ["narrow"]
    assert not access.allows("https://b.test/invocations")
    assert "narrow" not in f"{access!r} {settings!r}"


def test_nothing_is_called_outside_the_prefixes_or_without_any(served, remote, monkeypatch):
    with pytest.raises(UnusableModel, match="EXPLAIN_MODEL_URLS"):
        Explainer(remote(url=f"{served.url}/other"), FLATS)
    monkeypatch.delenv("EXPLAIN_MODEL_URLS")
    with pytest.raises(UnusableModel, match="EXPLAIN_MODEL_URLS"):
        Explainer(remote(), FLATS)
    assert served.received == []


def test_redirects_proxies_and_cookies_are_ignored(served, remote, monkeypatch):
    with ModelServer() as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        served.answer = lambda _: Reply(307, headers={"Location": other.url, "Set-Cookie": "user=first"})
        for _ in range(2):
            with pytest.raises(ModelUnavailable, match="redirects are not followed"):
                Explainer(remote(), FLATS)
    assert other.received == []
    assert [request.headers["Cookie"] for request in served.received] == [None, None]


@pytest.mark.parametrize(
    ("header", "reply"),
    [
        (f"Bearer {TOKEN}", Reply(401, f"bad token {TOKEN}")),
        (f"Bearer {TOKEN}", Reply(500, {"error": f"headers: Bearer {TOKEN}"})),
        (f"Bearer {TOKEN}", Reply(400, f"token {TOKEN[:12]}...")),
        (f"Bearer {TOKEN}", Reply(200, {"predictions": [TOKEN] * len(FLATS)})),
        (f"Basic {b64encode(f'me:{TOKEN}'.encode()).decode()}", Reply(400, f"password {TOKEN}")),
    ],
)
def test_credentials_are_sent_and_no_echo_of_them_is_shown(served, remote, monkeypatch, header, reply):
    monkeypatch.setenv("EXPLAIN_MODEL_CREDENTIALS", f'{{"{served.url}/models": "{header}"}}')
    served.answer = lambda _: reply
    with pytest.raises(ExplainError) as failure:
        Explainer(remote(), FLATS)
    assert served.received[0].headers["Authorization"] == header
    assert "s3cr3t" not in str(failure.value)


def test_temporary_failures_are_retried(served, remote):
    answer = served.answer
    failures = {1: Reply(503), 2: Reply(429, headers={"Retry-After": "0"}), 5: Reply(502)}
    served.answer = lambda request: failures.get(len(served.received)) or answer(request)
    assert_ice(Explainer(remote(), FLATS).run(ICE).models[0].model_dump(), rent, FLATS)


@pytest.mark.parametrize(
    ("reply", "error", "words", "n_requests"),
    [
        (Reply(503), ModelUnavailable, "failed 4 times.*503", 4),
        (Reply(413), ModelUnavailable, "max_batch_rows", 1),
        (Reply(400, {"message": "Model is missing\ninputs"}), PredictionFailed, "400: Model is missing inputs", 1),
        (Reply(200, "<html>"), ModelUnavailable, "not JSON", 1),
        (Reply(200, "[" * 5000), ModelUnavailable, "not JSON", 1),
        (Reply(200, " " * 2**21), ModelUnavailable, "more than 1 MB", 1),
        (Reply(200, {"outputs": []}), ModelUnavailable, "does not follow the protocol", 1),
        (Reply(200, {"predictions": [1.5]}), PredictionFailed, "120 rows with 1 predictions", 1),
        (Reply(200, {"predictions": [None] * 120}), PredictionFailed, "NaN", 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_server_s_failure_is_explained(served, remote, monkeypatch, reply, error, words, n_requests):
    monkeypatch.setattr(transport, "MAX_RESPONSE_BYTES", 2**20)
    served.answer = lambda _: reply
    with pytest.raises(error, match=words):
        Explainer(remote(), FLATS)
    assert len(served.received) == n_requests


def test_a_server_that_never_answers_times_out(served, remote):
    released = threading.Event()
    served.answer = lambda _: released.wait()
    try:
        with pytest.raises(ModelUnavailable, match=r"took over 0\.05 s"):
            Explainer(remote(timeout=0.05), FLATS)
    finally:
        released.set()
