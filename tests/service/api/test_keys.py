"""Named keys and their scopes, through REST, the client and the command."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing

import httpx
import pytest
from fastapi import routing

from explain.client import Client, ServiceError
from explain.resources import KeyRequest
from service.api import keyring
from service.api.app import create_app
from service.api.keyring import Keyring
from service.api.keys import current_key, key_file
from service.api.scopes import ROUTE_SCOPES
from service.cli import main
from service.errors import Conflict
from service.instance import Service
from service.settings import Settings
from service.storage.database import Database
from service.storage.keys import KeyStore
from tests.service.dask_cluster import new_database
from tests.service.server import ONE_MACHINE, Server, eventually, problem

KEY = "a-key-for-these-tests"
SCOPES = ["explain", "metrics", "read", "write", "admin"]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), api_key=KEY, root_path="/explain", workers=1) as running:
        yield running


def make_key(server, scope, name="a key"):
    response = server.http.post("/v1/keys", json={"name": name, "scope": scope})
    assert response.status_code == 201, response.text
    return response.json()


def bearer(key):
    return {"Authorization": f"Bearer {key['key']}"}


def scopes_that_open(verb, path):
    """As the docs put it."""
    if path in ("/livez", "/readyz"):
        return SCOPES
    if path.startswith("/v1/keys"):
        return ["admin"]
    if path == "/v1/explain":
        return ["explain", "write", "admin"]
    if path == "/metrics":
        return ["metrics", "read", "write", "admin"]
    return ["read", "write", "admin"] if verb == "get" else ["write", "admin"]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_key_opens_the_routes_of_its_scope_and_no_others(keyed, scope):
    headers = bearer(make_key(keyed, scope))
    paths = keyed.http.get("/openapi.json").json()["paths"]
    routes = [(verb, re.sub(r"\{\w+\}", "absent", path)) for path, verbs in paths.items() for verb in verbs]
    routes += [("get", path) for path in ("/", "/docs", "/openapi.json", "/static-offline-docs/favicon.png")]
    for verb, path in routes:
        response = keyed.http.request(verb, path, headers=headers)
        if scope in scopes_that_open(verb, path):
            assert response.status_code not in (401, 403), (verb, path)
            continue
        assert f"`{scope}`" in problem(response, 403, "forbidden")["detail"]
        if verb == "get":
            assert keyed.http.head(path, headers=headers).status_code in (403, 405)


@pytest.fixture
def app(tmp_path):
    """The application on a service that has not started any process."""
    settings = Settings(data_dir=tmp_path, api_key=KEY, **ONE_MACHINE)
    with closing(Database(settings.database)) as database:
        database.migrate()
    service = Service(settings, "owner")
    with closing(service._database):
        yield create_app(service, Keyring(settings, service.keys))


def test_every_route_has_its_scope(app):
    # Older releases of FastAPI keep a flat list of routes.
    routes = getattr(routing, "iter_route_contexts", iter)(app.routes)
    probes = {"livez", "readyz"}
    files_that_need_read = {"openapi", "static-offline-docs"}
    assert {route.name for route in routes} - probes - files_that_need_read == set(ROUTE_SCOPES)


@pytest.mark.parametrize(("scope", "status"), [("write", 403), ("admin", 200)])
def test_a_route_whose_scope_was_forgotten_is_for_admins_alone(app, scope, status):
    app.get("/v1/forgotten")(forgotten_route)

    async def ask():
        key = await app.state.keyring.create(KeyRequest(name="a key", scope=scope))
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return await client.get("/v1/forgotten", headers=bearer(key.model_dump()))

    assert asyncio.run(ask()).status_code == status


async def forgotten_route():
    return {}


def test_a_key_is_shown_once_and_named_in_the_log_until_it_is_revoked(keyed):
    key = make_key(keyed, "read", "Zoë's dashboard")
    listed = keyed.http.get("/v1/keys", params={"limit": 1}).json()["items"]
    assert listed == [{field: key[field] for field in ("id", "name", "scope", "created_at")}]
    assert keyed.http.get("/v1/jobs", auth=("", key["key"])).status_code == 200
    problem(keyed.http.delete("/v1/jobs/any", headers=bearer(key)), 403, "forbidden")
    problem(keyed.http.delete(f"/v1/keys/{key['key']}"), 404, "not-found")

    assert keyed.http.delete(f"/v1/keys/{key['id']}").status_code == 204
    problem(keyed.http.get("/v1/jobs", headers=bearer(key)), 401, "unauthorized")
    problem(keyed.http.delete(f"/v1/keys/{key['id']}"), 404, "not-found")
    assert key["id"] not in keyed.http.get("/v1/keys").text

    lines = [json.loads(line) for line in keyed.log.splitlines() if key["id"] in line]
    assert [(line["key_name"], line["status"]) for line in lines] == [
        ("EXPLAIN_API_KEY", 201),
        ("Zoë's dashboard", 200),
        ("Zoë's dashboard", 403),
        ("EXPLAIN_API_KEY", 204),
    ]
    written = [path.read_bytes() for path in keyed.folder.rglob("*") if path.is_file()]
    assert not any(key["key"].encode() in content for content in written)


@pytest.mark.parametrize(
    ("body", "field"),
    [({"name": "a", "scope": "all"}, "scope"), ({"name": "a"}, "scope"), ({"name": "a\nb", "scope": "read"}, "name")],
)
def test_a_bad_name_or_scope_is_refused(keyed, body, field):
    refusal = problem(keyed.http.post("/v1/keys", json=body), 422, "invalid-request")
    assert refusal["errors"][0]["pointer"] == f"#/{field}"


def test_a_server_that_asks_for_no_key_makes_none(server):
    refusal = problem(server.http.post("/v1/keys", json={"name": "a", "scope": "read"}), 409, "conflict")
    assert "EXPLAIN_API_KEY" in refusal["detail"]
    assert server.http.get("/v1/keys").json()["items"] == []


def test_the_client_makes_lists_and_revokes_keys(keyed):
    with Client(keyed.url, api_key=KEY) as admin:
        key = admin.create_key("notebook", "read")
        assert key.key not in f"{key} {key!r}"
        assert next(admin.list_keys()).id == key.id
        with Client(keyed.url, api_key=key.key) as reader:
            assert list(reader.list_models()) == []
            with pytest.raises(ServiceError, match="`admin`"):
                reader.create_key("another", "admin")
            admin.revoke_key(key)
            with pytest.raises(ServiceError, match="revoked"):
                list(reader.list_models())


def test_the_command_finds_the_key_of_a_server_on_this_machine(keyed, tmp_path, monkeypatch, capsys):
    (tmp_path / "api-key").write_text(KEY)
    monkeypatch.setenv("EXPLAIN_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("EXPLAIN_PORT", str(httpx.URL(keyed.url).port))
    assert main(["keys", "create", "nightly job", "--scope", "write"]) == 0
    headers = bearer({"key": capsys.readouterr().out.strip()})
    assert keyed.http.get("/v1/jobs", headers=headers).status_code == 200

    assert main(["keys", "list"]) == 0
    id, scope, _, name = capsys.readouterr().out.splitlines()[0].split(maxsplit=3)
    assert (scope, name) == ("write", "nightly job")
    assert main(["keys", "revoke", id]) == 0
    assert keyed.http.get("/v1/jobs", headers=headers).status_code == 401
    assert main(["keys", "create", "a", "--scope", "all"]) == 2


def test_while_the_database_is_down_a_known_key_reads_only_metrics(keyed):
    if keyed.settings["database_url"]:
        pytest.skip("only SQLite has a file that this test can change")
    headers = bearer(make_key(keyed, "read"))
    assert keyed.http.get("/metrics", headers=headers).status_code == 200
    with closing(sqlite3.connect(keyed.data_dir / "explain.db")) as database:
        database.execute("ALTER TABLE api_keys RENAME TO away")
        try:
            eventually(lambda: keyed.http.get("/docs", headers=headers).status_code == 503)
            known = keyed.http.get("/v1/jobs", headers=headers)
            metrics = keyed.http.get("/metrics", headers=headers)
            stranger = keyed.http.get("/metrics", headers=bearer({"key": "wrong"}))
        finally:
            database.execute("ALTER TABLE away RENAME TO api_keys")
    assert metrics.status_code == 200
    assert "no such table" in problem(known, 503, "unavailable")["detail"]
    assert "no such table" not in problem(stranger, 503, "unavailable")["detail"]


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(keyring, "CACHE_SECONDS", 0.05)
    with closing(Database(new_database() or f"sqlite:///{tmp_path}/explain.db")) as database:
        database.migrate()
        yield database


class Started:
    """The keys of a server that starts on this database and data directory. It opens no port."""

    def __init__(self, database, data_dir, host="0.0.0.0", api_key=None):
        self.settings = Settings(host=host, data_dir=data_dir, api_key=api_key)
        self.store = KeyStore(database, data_dir.name, has_operator_key=bool(api_key))
        self.keyring = Keyring(self.settings, self.store)
        self.key = current_key(self.settings)

    def find(self, secret):
        return asyncio.run(self.keyring.find(secret.encode()))

    def create(self, scope):
        return asyncio.run(self.keyring.create(KeyRequest(name="a key", scope=scope)))

    def revoke(self, key):
        asyncio.run(self.keyring.revoke(key.id))


def test_a_key_is_made_and_revoked_on_every_replica_at_once(database, tmp_path):
    first, second = (Started(database, tmp_path / name, api_key=KEY) for name in "ab")
    key = first.create("read")
    assert second.find(key.key).id == key.id
    first.revoke(key)
    assert second.find(key.key) is None


def test_replicas_accept_the_keys_that_each_other_made(database, tmp_path):
    if not database.is_shared:
        pytest.skip("only PostgreSQL has replicas")
    first, second = (Started(database, tmp_path / name) for name in "ab")
    assert first.find(second.key).scope == second.find(first.key).scope == "admin"


def test_a_servers_own_key_lasts_until_its_file_is_deleted_or_the_operator_sets_one(database, tmp_path):
    first = Started(database, tmp_path)
    assert Started(database, tmp_path).find(first.key).scope == "admin"
    key_file(first.settings).unlink()
    second = Started(database, tmp_path)
    assert second.find(first.key) is None
    assert second.find(second.key)
    assert Started(database, tmp_path, api_key=KEY).find(second.key) is None


def test_the_last_admin_key_cannot_be_revoked_and_a_revoked_one_does_not_return(database, tmp_path):
    started = Started(database, tmp_path)
    own = started.find(started.key)
    started.create("write")
    with pytest.raises(Conflict, match="last admin key"):
        started.revoke(own)
    started.create("admin")
    started.revoke(own)
    assert started.find(started.key) is None
    restarted = Started(database, tmp_path)
    assert restarted.find(started.key) is None
    assert restarted.find(restarted.key).scope == "admin"


def test_named_keys_keep_a_loopback_server_closed_if_its_variable_is_lost(database, tmp_path):
    assert not Started(database, tmp_path, host="127.0.0.1").keyring.is_required
    key = Started(database, tmp_path, host="127.0.0.1", api_key=KEY).create("read")
    restarted = Started(database, tmp_path, host="127.0.0.1")
    assert restarted.find(key.key).scope == "read"
    restarted.revoke(key)
    assert restarted.keyring.is_required
