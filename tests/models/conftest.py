import pytest

from explain.models.files.load import load_model
from explain.models.hints import ModelHints
from tests.support.releases import IS_SKLEARN_1_5

# optbinning needs a later scikit-learn.
collect_ignore = ["adapters/test_optbinning.py"] if IS_SKLEARN_1_5 else []


@pytest.fixture
def stored(tmp_path):
    def store(data):
        (tmp_path / "upload").write_bytes(data)
        return tmp_path / "upload"

    return store


@pytest.fixture
def load(stored):
    return lambda data, **hints: load_model(stored(data), ModelHints(**hints))
