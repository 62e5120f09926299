"""What holds for every method."""

import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import explain
from explain import Explainer
from explain.methods import METHODS, AnyMethod, AnyResult
from tests.support.generated import GRADES, fitted, mixed_table
from tests.support.requests import request_of

TABLE = mixed_table(700).assign(weight=np.random.default_rng(0).integers(0, 4, 700))
ROLES = {
    "regression": {"target": "amount"},
    "binary": {"target": "passed", "weights": "weight"},
    "ordinal": {"target": "grade", "class_order": GRADES},
}
GOALS = {"regression": {"min": 12}, "binary": None, "ordinal": {"output": "high"}}
each_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)


@cache
def models(task):
    kinds = (RandomForestRegressor, Ridge) if task == "regression" else (RandomForestClassifier, LogisticRegression)
    return {
        "forest": fitted(kinds[0](10, random_state=0), ROLES[task]["target"]),
        "linear": fitted(kinds[1](), ROLES[task]["target"]),
    }


def run(request, task, n_workers):
    chosen = models(task) if request.needs_model else None
    return Explainer(chosen, TABLE, **ROLES[task], n_workers=n_workers).run(request)


@each_method
@pytest.mark.parametrize("task", ROLES)
def test_a_result_is_strict_json_that_its_provenance_repeats_on_any_number_of_workers(method, task):
    result = run(request_of(method, groups_in="colour", n_splits=3, goal=GOALS[task]), task, n_workers=3)
    text = json.dumps(result.model_dump(mode="json"), allow_nan=False)
    assert TypeAdapter(AnyResult).validate_json(text) == result
    assert [model.name for model in result.models] == (list(models(task)) if method.needs_model else [])
    assert len(result.to_frame()) > 0

    again = run(TypeAdapter(AnyMethod).validate_python(result.provenance.options), task, n_workers=1)
    assert again.model_dump(exclude={"provenance"}) == result.model_dump(exclude={"provenance"})


@each_method
def test_a_method_is_documented_public_and_strict(method):
    schema = method.model_json_schema()
    assert getattr(explain, method.__name__) is method
    assert schema["description"]
    assert [name for name, field in schema["properties"].items() if "description" not in field] == ["method"]
    assert pickle.loads(pickle.dumps(method())) == method()
    with pytest.raises(ValidationError, match="no_such_option"):
        method(no_such_option=1)


def test_methods_import_without_the_modelling_stack():
    code = "import sys, explain.methods; print(*{'sklearn', 'scipy', 'numba', 'skops'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
