from uuid import uuid4

import pytest

from explain import Client
from explain.errors import InvalidRequest
from explain.tags import MAX_KEY_LENGTH, MAX_TAGS, MAX_VALUE_LENGTH
from tests.service.server import problem
from tests.service.storage.traces import await_erasure

CSV = b"area,rent\n30,600\n45,850\n"


@pytest.fixture
def team():
    """A value that no other test's upload has."""
    return uuid4().hex


def listed(server, *tags, **query):
    response = server.http.get("/v1/datasets", params={"tag": tags, **query})
    return [item["id"] for item in response.raise_for_status().json()["items"]]


def test_a_list_keeps_the_uploads_that_have_every_tag(server, team):
    live = server.upload_dataset(CSV, name="a", tags={"team": team, "stage": "live", team: ""})
    trial = server.upload_dataset(CSV, name="b", tags={"team": team, "stage": "a=b & 'c' 100%"})
    assert server.upload_dataset(CSV)["tags"] == {}
    assert server.http.get(f"/v1/datasets/{live['id']}").json()["tags"] == {"team": team, "stage": "live", team: ""}

    ours = f"team={team}"
    assert listed(server, ours) == [trial["id"], live["id"]]
    assert listed(server, ours, "stage=live") == listed(server, ours, name="a") == [live["id"]]
    assert listed(server, team) == listed(server, f"{team}=") == [live["id"]]
    assert listed(server, ours, "stage=a=b & 'c' 100%") == [trial["id"]]
    for other in ("stage=LIVE", "stage=l%", "stage=", "owner", f"stage={team}"):
        assert listed(server, ours, other) == []
    cursor = server.http.get("/v1/datasets", params={"tag": ours, "limit": 1}).json()["next_cursor"]
    assert listed(server, ours, cursor=cursor) == [live["id"]]


def test_the_client_tags_and_finds_models_and_datasets(server, demo_dir, team):
    with Client(server.url) as client:
        model = client.upload_model(demo_dir / "linear.skops", tags={"team": team, "run": "7"})
        dataset = client.upload_dataset(demo_dir / "flats.csv", tags={"team": team})
        assert model.tags == {"team": team, "run": "7"}
        assert list(client.list_models(tags={"team": team, "run": None})) == [model]
        assert list(client.list_datasets(tags={"team": team})) == [dataset]
        assert list(client.list_datasets(tags={"team": team, "run": None})) == []
        with pytest.raises(InvalidRequest, match="'='"):
            client.list_models(tags={"a=b": "c"})


def test_records_take_tags(server, team):
    stored = server.http.post("/v1/datasets", json={"records": [{"area": 1}], "tags": {"team": team}}).json()
    assert listed(server, f"team={team}") == [stored["id"]]


def test_the_largest_tags_are_stored_and_found(server):
    def text(length, start):
        return "".join(chr(0x20000 + (start + 7919 * position) % 40_000) for position in range(length))

    tags = {text(MAX_KEY_LENGTH, number): text(MAX_VALUE_LENGTH, number + 99) for number in range(MAX_TAGS)}
    stored = server.upload_dataset(CSV, tags=tags)
    assert stored["tags"] == tags
    assert listed(server, "=".join(tags.popitem())) == [stored["id"]]


@pytest.mark.parametrize(
    "tags",
    [
        {"run": 7},
        {"run": None},
        {"": "a"},
        {"a=b": "c"},
        {"a": "\0"},
        {"k" * (MAX_KEY_LENGTH + 1): "a"},
        {"a": "v" * (MAX_VALUE_LENGTH + 1)},
        {str(number): "" for number in range(MAX_TAGS + 1)},
        ["a"],
        "team=risk",
    ],
)
def test_bad_tags_are_refused(server, tags):
    assert "tags" in problem(server.post_file("datasets", CSV, tags=tags), 422, "invalid-request")["detail"]


@pytest.mark.parametrize("tag", ["=a", "a\0", "a=\0"])
def test_a_bad_filter_is_refused(server, tag):
    problem(server.http.get("/v1/models", params={"tag": tag}), 422, "invalid-request")


def test_a_repeated_request_must_have_the_same_tags(server, team):
    headers = {"Idempotency-Key": team}
    first = server.upload_dataset(CSV, headers=headers, tags={"a": "1", "b": "2"})
    assert server.upload_dataset(CSV, headers=headers, tags={"b": "2", "a": "1"}) == first
    assert server.post_file("datasets", CSV, "table", headers, tags={"a": "2"}).is_client_error


def test_tags_are_erased_with_their_upload(server, team):
    stored = server.upload_dataset(CSV, tags={f"key-{team}": team})
    server.http.delete(f"/v1/datasets/{stored['id']}").raise_for_status()
    assert listed(server, f"key-{team}") == []
    await_erasure(team, server.data_dir)
