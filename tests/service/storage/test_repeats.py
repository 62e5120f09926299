"""A request that is sent again after an upgrade is still known by its Idempotency-Key."""

import json

import pytest

from explain.models.hints import ModelHints
from explain.resources import JobRequest
from service.storage.repeats import is_same_request
from service.uploads.intake import _hints_json


def request(method, **options):
    return JobRequest(model_ids=["model_a"], dataset_id="data_a", analysis={"method": method, **options})


def as_first_release_stored(request):
    later_roles = {"offset", "positive_class", "where"}
    return json.dumps(request.model_dump(mode="json", exclude=later_roles), separators=(",", ":"))


@pytest.mark.parametrize(
    ("method", "defaults"),
    [
        ("partial_dependence", {"n_ice": 50}),
        ("shap", {"n_rows": 100, "n_background": 100}),
        ("challenger", {"n_splits": 30}),
    ],
)
def test_a_default_that_has_changed_does_not_make_another_request(method, defaults):
    explicit = request(method, **defaults)
    other = request(method, **{option: default + 1 for option, default in defaults.items()})
    assert is_same_request(as_first_release_stored(explicit), request(method))
    assert is_same_request(as_first_release_stored(explicit), explicit)
    assert not is_same_request(as_first_release_stored(explicit), other)
    assert not is_same_request(as_first_release_stored(other), request(method))
    assert not is_same_request(explicit.model_dump_json(), request(method))


def test_a_job_from_before_where_matches_only_a_request_for_every_row():
    stored = request("shap").model_dump_json(exclude={"where"})
    assert is_same_request(stored, request("shap"))
    assert not is_same_request(stored, request("shap").model_copy(update={"where": {"age": 18}}))


def test_a_later_hint_is_in_a_fingerprint_only_if_it_is_given():
    assert _hints_json(ModelHints(missing=0)) == '{"features":null,"classes":null,"levels":null,"missing":0.0}'
    assert _hints_json(ModelHints(link="log")) != _hints_json(ModelHints())
