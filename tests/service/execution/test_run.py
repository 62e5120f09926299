"""What `execute` gives a part, and what a child's cache shares between runs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from explain.core.method import Method
from explain.core.parts import Part
from explain.core.result import Result
from explain.core.roles import Roles
from explain.core.stages import run_part
from explain.core.study import DATASET, Study
from explain.models.files.save import dump_model
from explain.models.hints import NO_HINTS, ModelHints
from explain.tables.table import Table
from service.execution.cache import WorkerCache
from service.execution.control import RunControl
from service.execution.inputs import InputFiles, ModelFile
from service.execution.loading import inspection_task
from service.execution.run import execute

FRAME = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "c"])
TABLES = {"all": Table.from_frame(FRAME), "few": Table.from_frame(FRAME.head(7))}
TAKES_A = ModelHints(features=["a"])


def itself(workspace):
    return workspace


class GetWorkspace(Method[Result]):
    """In place of a result, it returns the workspace of a part on the first model."""

    method: str = "get_workspace"

    def stages(self, study):
        return run_part(Part(0, itself))


class OneChild:
    """Workers that run each task in this process, with one cache, as a child would."""

    n_cores = 1

    def __init__(self, folder):
        self.cache = WorkerCache(folder, memory=2**50)
        self.last_task = None

    def run(self, tasks, control):
        answers = []
        for task in tasks:
            self.cache.begin_task()
            self.last_task = pickle.loads(pickle.dumps(task))
            answers.append(self.last_task.call(self.cache))
        return answers

    def workspace(self, table_files=None, hints=TAKES_A, **roles):
        table_files = table_files or {DATASET: "all"}
        model = ModelFile("model", hints)
        infos = self.run([inspection_task(model, self.cache.folder / model.name)], RunControl())
        tables = {name: TABLES[file].info for name, file in table_files.items()}
        study = Study(models=infos, names=["model"], tables=tables, roles=Roles(**roles))
        return execute(GetWorkspace(), study, InputFiles([model], table_files), self, RunControl())


@pytest.fixture
def child(tmp_path):
    (tmp_path / "model").write_bytes(dump_model(Ridge().fit(FRAME[["a"]].to_numpy(), FRAME["b"])))
    for file, table in TABLES.items():
        table.save(tmp_path / file)
    return OneChild(tmp_path)


def test_the_same_inputs_and_roles_share_a_workspace(child):
    assert child.workspace(target="b") is child.workspace(target="b")


@pytest.mark.parametrize("roles", [{}, {"target": "c"}, {"target": "b", "weights": "c"}], ids=str)
def test_new_roles_do_not_bind_the_model_again(child, roles):
    bound = child.workspace(target="b").bound
    workspace = child.workspace(**roles)
    assert workspace.roles == Roles(**roles)
    assert workspace.bound is bound


@pytest.mark.parametrize(("memory", "is_kept"), [(2**50, True), (0, False)])
def test_short_of_memory_a_new_run_frees_the_copies_of_earlier_ones(child, memory, is_kept):
    child.cache = WorkerCache(child.cache.folder, memory)
    workspace = child.workspace()
    rows = FRAME.index.to_numpy()
    encoded = workspace.bound.rows(rows)
    workspace.prepared["some method"] = object()
    child.last_task.call(child.cache)  # A further part of the same run.
    assert workspace.prepared

    assert child.workspace() is workspace
    assert bool(workspace.prepared) == is_kept
    assert workspace.bound._cache.is_filled.all() == is_kept
    assert (workspace.bound.rows(rows) == encoded).all()


def test_other_hints_or_another_dataset_get_a_binding_of_their_own(child):
    first = child.workspace()
    assert first.binding.features == ["a"]
    assert child.workspace(hints=NO_HINTS, target="a", weights="b").binding.features == ["c"]
    on_few_rows = child.workspace({DATASET: "few"})
    assert on_few_rows.model is first.model
    assert on_few_rows.bound is not first.bound


def test_a_further_table_reaches_the_part_by_name_and_does_not_bind_the_model_again(child):
    bound = child.workspace().bound
    workspace = child.workspace({DATASET: "all", "other": "few"})
    assert {name: table.info.n_rows for name, table in workspace.tables.items()} == {DATASET: 40, "other": 7}
    assert set(child.last_task.files) == {"model", "all", "few"}
    assert workspace.bound is bound
