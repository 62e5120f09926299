"""A file that was read in a wrong encoding must not turn the model's levels into unknown ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Explainer, Performance, read_table
from explain.errors import Mismatch
from explain.tables.reading import Reading


def model_and_table(level):
    table = pd.DataFrame({"city": np.resize([level, "Berlin", "Paris"], 60), "y": np.resize([5.0, 1, 2], 60)})
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(table[["city"]], table["y"]), table


@pytest.mark.parametrize(
    ("level", "encoding"),
    [("Москва", "cp1251"), ("Łódź", "cp1250"), ("北京", "cp936"), ("はい", "cp932"), ("München", "mac_roman")],
)
def test_the_refusal_names_the_encoding_that_gives_the_right_numbers(tmp_path, level, encoding):
    model, table = model_and_table(level)
    path = tmp_path / "cities.csv"
    table.to_csv(path, index=False, encoding=encoding)
    with pytest.raises(Mismatch, match=f"set to {encoding}"):
        Explainer(model, read_table(path)[0], "y").run(Performance())

    found = Explainer(model, read_table(path, Reading(encoding=encoding))[0], "y").run(Performance()).models[0]
    assert found.metrics["r2"] == pytest.approx(model.score(table[["city"]], table["y"]))


def test_a_few_garbled_rows_beside_sound_ones_are_new_levels():
    model, table = model_and_table("München")
    table.loc[0, "city"] = "München".encode().decode("cp1252")
    found = Explainer(model, table, "y").run(Performance()).models[0]
    assert found.metrics["r2"] == pytest.approx(model.score(table[["city"]], table["y"]))
