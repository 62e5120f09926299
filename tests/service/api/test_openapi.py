"""The rules that generators of clients rely on. `tests/typescript` runs two of those generators."""

import json

import pytest

from service.resources import ModelForm
from service.schemas import parse_form
from tests.plotting.browser import chromium


@pytest.fixture(scope="module")
def document(server):
    return server.http.get("/openapi.json").json()


def operations_in(document):
    return [operation for operations in document["paths"].values() for operation in operations.values()]


def test_an_optional_field_has_its_default_in_its_description_only(document):
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        with_default = {name for name, field in schema.get("properties", {}).items() if "default" in field}
        assert with_default <= set(schema.get("required", []))
    assert schemas["ShapInput"]["required"] == ["method"]
    assert schemas["ShapInput"]["properties"]["seed"]["description"].endswith(" Default: `0`.")


def test_every_response_has_a_schema_and_json_is_never_a_file(document):
    for operation in operations_in(document):
        for response in operation["responses"].values():
            for media_type, content in response.get("content", {}).items():
                assert content["schema"], operation["operationId"]
                assert not (media_type.endswith("json") and content["schema"].get("format") == "binary")


def test_every_route_that_reads_a_body_lists_what_can_go_wrong_with_it(document):
    for operation in operations_in(document):
        if "requestBody" in operation:
            assert {"400", "408", "413"} <= set(operation["responses"]), operation["operationId"]


def test_a_dictionary_states_its_keys_and_values_apart(document):
    expected = document["components"]["schemas"]["JobRequestInput"]["properties"]["expected"]
    assert expected["additionalProperties"] == {"$ref": "#/components/schemas/KnownRowsInput"}
    assert "pattern" in expected["propertyNames"]
    assert "patternProperties" not in json.dumps(document)


@pytest.mark.parametrize("predictions", [[1.5], [1.5, 2], [[0.2, 0.8]], [[0.2, 0.8], [0.6, 0.4]]])
def test_a_form_may_give_each_record_and_each_prediction_a_field(predictions):
    records = [{"a": position} for position in range(len(predictions))]
    fields = {"records": list(map(json.dumps, records)), "predictions": list(map(json.dumps, predictions))}
    form = parse_form(ModelForm, fields)
    assert (form.records, form.predictions) == (records, predictions)


@pytest.mark.slow
def test_swagger_ui_uploads_a_file_with_a_list(server):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{server.url}/docs")
        form = page.locator("#operations-Datasets-upload_dataset")
        form.locator(".opblock-summary").click()
        form.locator(".try-out__btn").click()
        file = {"name": "table.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n3,4\n"}
        form.locator("input[type=file]").set_input_files(file)
        form.locator("tr[data-property-name=column_names] input[type=text]").fill('["x", "y, z"]')
        page.evaluate("new Promise(done => setTimeout(done, 1000))")  # Swagger UI takes typed text after 350 ms
        with page.expect_response(lambda response: response.request.method == "POST") as posted:
            form.locator(".execute").click()
        assert posted.value.status == 201, posted.value.text()
        assert [column["name"] for column in posted.value.json()["columns"]] == ["x", "y, z"]
