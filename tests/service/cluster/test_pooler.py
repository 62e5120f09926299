"""PostgreSQL behind a real PgBouncer with its default settings, which `.ci/with-services` starts."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from service.storage.database import Database
from service.storage.schema import jobs
from tests.service.dask_cluster import new_database
from tests.service.server import ONE_MACHINE, Server


@pytest.fixture(params=["SESSION", "TRANSACTION"])
def url(request):
    port = os.environ.get(f"EXPLAIN_TEST_{request.param}_POOLER_PORT")
    if not port:
        pytest.skip("runs under .ci/with-services")
    return sa.make_url(new_database()).set(port=int(port)).render_as_string(hide_password=False)


def test_transactions_may_share_sessions_and_leave_no_setting_in_them(url):
    show = "SHOW idle_in_transaction_session_timeout"

    def limit_in_a_transaction(_):
        with database.write() as connection:
            connection.execute(sa.select(jobs).where(jobs.c.id == "repeated often enough to be prepared"))
            return connection.exec_driver_sql(show).scalar()

    with closing(Database(url)) as database, ThreadPoolExecutor(6) as threads:
        database.migrate()
        assert set(threads.map(limit_in_a_transaction, range(120))) == {"1min"}
        with database.read() as connection:
            assert connection.exec_driver_sql(show).scalar() == "0"


@pytest.mark.slow
def test_a_server_runs_jobs_from_several_clients(url, tmp_path):
    settings = ONE_MACHINE | {"database_url": url}
    with Server(tmp_path, workers=1, demo=True, **settings) as server, ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda _: server.run("performance", "demo-linear"), range(30)))
        assert results == results[:1] * 30
        assert "failed" not in server.log
