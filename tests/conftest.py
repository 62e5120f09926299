import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public datasets, which the project does not hold."""
    if folder := os.environ.get("EXPLAIN_TEST_DATA"):
        return Path(folder).resolve()
    pytest.skip("needs the public datasets: set EXPLAIN_TEST_DATA to their folder")
