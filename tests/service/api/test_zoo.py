import pytest

from tests.support.zoo import CASES, ZOO, assert_curves_equal_the_loop, houses


@pytest.fixture(scope="module")
def dataset(server):
    return server.upload_dataset(houses())


@pytest.mark.parametrize("entry", ZOO, ids=lambda entry: entry.name)
def test_an_uploaded_model_gives_the_curves_of_a_plain_loop_on_the_expected_engine(server, dataset, entry):
    fitted, table, target = entry.build()
    model = server.upload_model(entry.dump(fitted), **entry.hints.model_dump(exclude_none=True))

    analysis = {"method": "partial_dependence", "ice_rows": CASES, "grid_size": 5}
    (result,) = server.run(analysis, model, dataset)["models"]

    assert_curves_equal_the_loop(result, model["classes"], entry, fitted, table.drop(columns=target))
