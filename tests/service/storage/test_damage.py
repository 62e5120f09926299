"""A stored file that is damaged or absent never changes a result, and a new upload repairs it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from explain.models.files.save import dump_model
from tests.service.server import Server
from tests.service.storage.traces import damage_everywhere, flip_bit, local_copies, remove_everywhere


class Stored:
    """A model and a table that no other test has. The middle of the table's file lies in the column `late`."""

    def __init__(self, server, seed):
        self.server = server
        self.frame = pd.DataFrame(np.random.default_rng(seed).random((20_000, 3)), columns=["x", "late", "early"])
        self.ridge = Ridge().fit(self.frame[["x"]], self.frame["early"])
        self.model_file = dump_model(self.ridge)
        self.model = server.upload_model(self.model_file)
        self.dataset = server.upload_dataset(self.frame.to_parquet())
        self.files = {"model": self.model["sha256"], "dataset": self.dataset["hash"]}

    def upload_again(self):
        self.server.upload_model(self.model_file)
        self.server.upload_dataset(self.frame.to_parquet())

    def job(self, target):
        return self.server.finish({"method": "performance", "n_rows": None}, self.model, self.dataset, target=target)

    def assert_right(self, target):
        job = self.job(target)
        assert job["error"] is None
        errors = self.ridge.predict(self.frame[["x"]]) - self.frame[target]
        assert job["result"]["models"][0]["metrics"]["mae"] == pytest.approx(errors.abs().mean(), rel=1e-12)

    def assert_refused(self, kind, target):
        detail = self.job(target)["error"]["detail"]
        assert f"{kind} {getattr(self, kind)['id']}" in detail
        assert "Upload it again" in detail


@pytest.fixture
def stored(server, request):
    return Stored(server, seed=list(request.node.name.encode()))


@pytest.mark.parametrize("harm", [damage_everywhere, remove_everywhere])
def test_a_harmed_table_is_named_and_an_upload_repairs_it(server, stored, harm):
    harm(server, stored.files["dataset"])
    stored.assert_refused("dataset", "early")
    stored.upload_again()
    stored.assert_right("early")


def test_a_table_that_is_damaged_while_workers_have_it_open(server, stored):
    stored.assert_right("early")
    damage_everywhere(server, stored.files["dataset"])
    stored.assert_refused("dataset", "late")
    stored.upload_again()
    stored.assert_right("late")


def test_a_worker_lets_go_of_a_damaged_table_that_was_repaired_before_it_noticed(server, stored):
    stored.assert_right("early")
    damage_everywhere(server, stored.files["dataset"])
    stored.upload_again()
    stored.assert_right("late")


def test_a_file_under_another_tables_name_is_refused(server, stored):
    if server.settings.get("storage_url"):
        pytest.skip("the store would repair it")
    [other] = local_copies(server, Stored(server, seed=0).files["dataset"])
    other.replace(other.with_name(stored.files["dataset"]))
    stored.assert_refused("dataset", "early")


@pytest.mark.slow
def test_models_and_copies_after_a_restart(tmp_path):
    """A worker keeps a model from its upload on, so only a new one reads the stored file."""
    with Server(tmp_path, workers=1, storage_url=f"file://{tmp_path}/store", cluster_url=None) as server:
        damaged, absent, copied = (Stored(server, seed) for seed in range(3))
        server.stop()
        damage_everywhere(server, damaged.files["model"])
        remove_everywhere(server, absent.files["model"])
        for name in copied.files.values():
            [copy] = local_copies(server, name)
            flip_bit(copy)
        server.start()

        copied.assert_right("late")
        for stored in (damaged, absent):
            stored.assert_refused("model", "early")
            stored.upload_again()
            stored.assert_right("early")
