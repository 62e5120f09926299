import json
from pathlib import Path

import pytest

from tests.support.zoo import CASES, ZOO, assert_curves_equal_the_loop

NAMES = ("onnx", "catboost", "principal components", "balanced forest", "feature-engine", "category encoders")
ENTRIES = [entry for entry in ZOO if entry.engine in ("ensemble", "kernel") or entry.name.startswith(NAMES)]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_the_command_gives_the_curves_of_a_plain_loop_on_the_expected_engine(explain, entry):
    fitted, table, target = entry.build()
    entry.write(fitted, Path("model.skops"))
    table.to_parquet("houses.parquet")

    rows = ",".join(map(str, CASES))
    ended = explain(f"partial-dependence model.skops houses.parquet --ice-rows {rows} --grid-size 5 --json")

    (result,) = json.loads(ended.out)["models"]
    classes = [str(label) for label in getattr(fitted, "classes_", [])]
    assert_curves_equal_the_loop(result, classes, entry, fitted, table.drop(columns=target))
