"""A run whose stages move to the workers gives what one that stays in this process gives."""

import json
import os
import pickle
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

from explain import PartialDependence, Shap
from explain.core import by_case
from explain.core.binder import Binder
from explain.core.roles import Roles
from explain.core.study import DATASET, REFERENCE, Study
from explain.methods import METHODS
from explain.models.files.save import dump_model
from explain.tables.table import Table
from service.errors import StorageFull, as_explain_error
from service.execution import run_to_json
from service.execution.cache import WorkerCache
from service.execution.control import RunControl
from service.execution.inputs import InputFiles, ModelFile, outbox_of
from service.execution.loading import inspection_task
from service.execution.result_files import open_result
from service.execution.run import PartRunner, execute
from service.execution.run_to_json import RunFiles, execute_to_json
from service.execution.spool import spool
from service.storage.files import Files
from tests.support.generated import fitted, mixed_table
from tests.support.requests import request_of

TABLE = Table.from_frame(mixed_table(200))


class InProcess:
    """Workers that run each task here, and store its files as a supervisor would."""

    n_cores = 1

    def __init__(self, data_dir):
        self.files = Files(data_dir)
        self.cache = WorkerCache(self.files.folder, memory=2**50)
        TABLE.save(self.files.folder / "table")
        model = ModelFile("model")
        (self.files.folder / "model").write_bytes(dump_model(fitted(LogisticRegression(), "passed")))
        infos = self.run([inspection_task(model, self.files.folder / "model")], RunControl())
        tables = {DATASET: TABLE.info, REFERENCE: TABLE.info}
        self.study = Study(models=infos, names=["model"], tables=tables, roles=Roles(target="passed"))
        self.inputs = InputFiles([model], dict.fromkeys(tables, "table"))

    def run(self, tasks, control):
        answers = []
        for task in tasks:
            with self.files.collecting(os.getpid()):
                answers.append(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(task.call))(self.cache))))
        return answers

    def to_json(self, method, run_files=None):
        runner = PartRunner(self.study, self.inputs, self, RunControl())
        return execute_to_json(method, self.study, runner, run_files or RunFiles("job_1.1."))


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    return InProcess(tmp_path_factory.mktemp("data"))


@pytest.mark.parametrize("kind", METHODS, ids=lambda kind: kind.__name__)
def test_with_everything_in_files_a_result_is_the_same_and_is_shown_alike(workers, kind, monkeypatch):
    method = request_of(kind, groups_in="colour", n_splits=2, candidates=[{"learner": "linear"}])
    expected = execute(method, workers.study, workers.inputs, workers, RunControl())
    monkeypatch.setattr(run_to_json, "MAX_HELD_BYTES", 0)
    monkeypatch.setattr(by_case, "BLOCK_CELLS", 70)
    stored = workers.to_json(method)

    assert (workers.files.folder / stored.json.name).read_text() == expected.model_dump_json()
    with open_result(stored, workers.files.folder) as result:
        assert result.findings() == expected.findings()
        assert result.chart().spec == expected.chart().spec
        assert result.to_csv() == expected.to_csv()


@pytest.mark.parametrize("kind", [PartialDependence, Shap])
def test_the_cases_of_a_large_result_are_not_in_its_outline(workers, kind, monkeypatch):
    monkeypatch.setattr(run_to_json, "MAX_HELD_BYTES", 0)
    stored = workers.to_json(kind(n_rows=None, **{"n_ice": 200} if kind is PartialDependence else {}))
    whole, outline = ((workers.files.folder / file.name).stat().st_size for file in (stored.json, stored.outline))
    assert outline < whole / 5


def test_a_worker_that_is_short_of_memory_binds_once_for_all_stages(tmp_path, monkeypatch):
    workers = InProcess(tmp_path)
    positive_class = workers.study.models[0].classes[-1]
    workers.study = workers.study.model_copy(update={"roles": Roles(positive_class=positive_class)})
    monkeypatch.setattr(WorkerCache, "is_short_of_memory", True)
    monkeypatch.setattr(run_to_json, "MAX_HELD_BYTES", 0)
    run = workers.run
    monkeypatch.setattr(workers, "run", lambda *arguments: workers.cache.begin_task() or run(*arguments))
    binders = []
    bind = Binder._bind
    monkeypatch.setattr(Binder, "_bind", lambda self, *arguments: binders.append(self) or bind(self, *arguments))
    workers.to_json(PartialDependence())
    assert len(binders) == 1


def test_a_small_run_writes_no_file(workers):
    run_files = RunFiles("job_2.1.")
    assert json.loads(workers.to_json(PartialDependence(), run_files))["method"] == "partial_dependence"
    assert not run_files.may_exist
    assert workers.files.names("job_2") == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported_and_leaves_no_unfinished_file(workers, monkeypatch):
    def spool_to_full_disk(write, path, max_bytes):
        path.parent.mkdir()
        path.symlink_to("/dev/full")
        return spool(write, path, 0)

    monkeypatch.setattr("service.execution.spool.spool", spool_to_full_disk)
    monkeypatch.setattr(run_to_json, "MAX_HELD_BYTES", 0)
    outbox = outbox_of(workers.files.folder, os.getpid())
    with pytest.raises(OSError, match="No space") as raised:
        workers.to_json(PartialDependence(), RunFiles("job_3.1."))
    assert isinstance(as_explain_error(raised.value), StorageFull)
    assert not outbox.exists()
    assert workers.files.names("job_3") == []
