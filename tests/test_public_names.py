"""What `import explain` offers: which names, and that each is documented with an example that runs."""

import doctest
import inspect
import subprocess
import sys

import pytest

import explain
from explain.core.result import Result
from explain.methods import METHODS

OTHER_NAMES = {"Client", "ExplainError", "Explainer", "RemoteModel", "adapt", "dump_model", "read_table"}
# The client's example needs a server, and runs with the client's tests.
WITH_EXAMPLES = sorted(set(explain.__all__) - {"Client", "ExplainError"})


def test_the_public_names_are_the_methods_and_a_few_others():
    names = {}
    exec("from explain import *", names)
    assert set(names) - {"__builtins__"} == OTHER_NAMES | {method.__name__ for method in METHODS}
    assert dir(explain) == sorted(explain.__all__)
    with pytest.raises(AttributeError, match="Study"):
        explain.Study  # noqa: B018


def test_importing_the_package_loads_none_of_them():
    code = "import sys, explain; print(*{'pandas', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_a_docstring_s_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(explain, name).__doc__, {}, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("name", sorted(set(explain.__all__) - {"ExplainError"}))
def test_a_docstring_names_every_parameter(name):
    public = getattr(explain, name)
    parameters = set(public.model_fields) - {"method"} if public in METHODS else inspect.signature(public).parameters
    parameters = set(parameters) - {"hints"}  # each hint is described under its own name
    described = inspect.getdoc(public).partition("Parameters\n----------")[2]
    assert [parameter for parameter in parameters if parameter not in described] == []


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)
def test_a_result_shows_only_its_fields_and_what_users_call(method):
    added = {name for name in dir(method.result_type()) if not name.startswith("_")} - set(dir(Result.__base__))
    assert added == {"chart", "estimator", "findings", "save_table", "to_csv", "to_frame", "to_html", "to_parquet"}


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)
def test_a_schema_s_description_has_no_python(method):
    description = method.model_json_schema()["description"]
    assert method.__doc__.startswith(description)
    assert not any(mark in description for mark in (">>>", "-----"))
