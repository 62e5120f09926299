"""Tasks on a real scheduler and two real workers."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

import psutil
import pytest

from service.cluster.certificates import AUTHORITY, CERTIFICATE, KEY, write_certificates
from service.cluster.client import Cluster
from service.errors import Conflict, FileLost, InternalError
from service.execution.control import Stopped
from service.execution.tasks import Task
from service.settings import Settings
from tests.service.execution import child_tasks
from tests.service.execution.workers_contract import WorkersContract, new_control, stuck_process_id
from tests.service.processes import eventually


def children(cluster):
    return {child.pid for worker in cluster.workers for child in worker.children}


@pytest.fixture(scope="module")
def workers(cluster):
    cluster.await_workers()
    with Cluster(cluster.settings["cluster_url"], Settings(**cluster.settings)) as connected:
        eventually(lambda: connected.n_cores == 2)
        yield connected


def test_a_lone_task_goes_to_the_worker_that_has_its_keys_cached(workers):
    task = Task(child_tasks.process_id, cache_keys=("a model",))
    assert len({workers.run([task], new_control())[0] for _ in range(8)}) == 1


def test_a_worker_refuses_the_parts_of_another_release(workers, monkeypatch):
    monkeypatch.setattr("service.cluster.client.SERVICE_RELEASE", "0.0.1")
    with pytest.raises(Conflict, match=r"and the server 0\.0\.1"):
        workers.run([Task(child_tasks.process_id)], new_control())


def test_children_get_neither_settings_nor_the_stores_credentials(cluster, workers):
    assert "AWS_SECRET_ACCESS_KEY" in psutil.Process(cluster.workers[0].process.pid).environ()
    names = [name for pid in children(cluster) for name in psutil.Process(pid).environ()]
    assert names
    assert not [name for name in names if name.startswith(("AWS", "EXPLAIN"))]


def test_no_log_quotes_the_value_in_an_unexpected_error(cluster, workers):
    with pytest.raises(InternalError, match="KeyError"):
        workers.run([Task(child_tasks.process_id), Task(child_tasks.fail)], new_control())
    assert not any("42 is" in each.log for each in [cluster.scheduler, *cluster.workers])


def test_a_file_that_the_store_lacks_is_named_as_the_cause(workers):
    with pytest.raises(FileLost, match="same EXPLAIN_STORAGE_URL"):
        workers.run([Task(child_tasks.process_id, files=("absent",))], new_control())


def test_a_run_that_is_stopped_as_its_answers_arrive_disturbs_no_other(workers):
    tasks = [Task(child_tasks.process_id)] * 8

    def run(is_stopped):
        control = new_control()
        if is_stopped:
            control.on_answer = lambda *_: control.stop()
        try:
            return len(workers.run(tasks, control))
        except Stopped:
            return "stopped"

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(run, [True, False] * 40)) == ["stopped", 8] * 40


class TestCluster(WorkersContract):
    pass


def listening(process):
    connections = psutil.Process(process.process.pid).net_connections()
    return [tuple(each.laddr) for each in connections if each.status == psutil.CONN_LISTEN]


def lets_in(url, authority, presented=None):
    """Whether the process at `url` sends anything to a client with the certificate in the folder `presented`."""
    context = ssl.create_default_context(cafile=authority / AUTHORITY)
    context.check_hostname = False
    context.verify_flags = ssl.VERIFY_DEFAULT
    if presented:
        context.load_cert_chain(presented / CERTIFICATE, presented / KEY)
    with context.wrap_socket(socket.socket()) as connection:
        connection.settimeout(60)
        try:
            connection.connect((urlsplit(url).hostname, urlsplit(url).port))
            return bool(connection.recv(1))
        except (ssl.SSLError, ConnectionError):
            return False


def test_only_a_peer_with_the_certificate_is_let_in(cluster, workers, tmp_path):
    ours = cluster.settings["certificates_dir"]
    write_certificates(tmp_path)
    for url in (cluster.settings["cluster_url"], cluster.workers[0].await_line(r"at (tls://\S+)")[1]):
        assert [lets_in(url, ours, presented) for presented in (ours, None, tmp_path)] == [True, False, False]


def test_peers_listen_only_where_they_are_told(cluster, workers):
    assert {host for each in [cluster.scheduler, *cluster.workers] for host, _ in listening(each)} == {"127.0.0.1"}


def test_a_replica_with_other_certificates_says_so_and_is_not_ready(cluster, tmp_path, caplog):
    write_certificates(tmp_path)
    settings = Settings(**cluster.settings | {"certificates_dir": tmp_path})
    with Cluster(settings.cluster_url, settings) as stranger:
        eventually(
            lambda: [record for record in caplog.records if "other certificates" in vars(record).get("cause", "")]
        )
        assert "cannot be reached" in stranger.unavailable_reason


def test_a_worker_that_is_told_to_stop_hands_its_task_on(cluster, workers, tmp_path):
    control = new_control()
    marker = tmp_path / "marker"
    with ThreadPoolExecutor() as threads:
        threads.submit(workers.run, [Task(partial(child_tasks.get_stuck, marker))], control)
        try:
            first = stuck_process_id(marker)
            [leaving] = [each for each in cluster.workers if first in {child.pid for child in each.children}]
            assert leaving.stop() == 0
            assert not psutil.pid_exists(first)
            eventually(lambda: stuck_process_id(marker) != first)
        finally:
            control.stop()
