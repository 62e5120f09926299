"""The program of a child process. It answers one task at a time, until its parent ends.

Usage: python -m service.execution.child SOCKET_DESCRIPTOR PARENT_ID INPUT_FOLDER EVICT_ABOVE_BYTES
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from explain.models.single_thread import on_one_thread
from service.errors import as_explain_error
from service.execution.cache import WorkerCache, release_free_memory
from service.execution.process import watch

PR_SET_PDEATHSIG = 1  # from <linux/prctl.h>
# When memory runs out, this makes Linux kill a child sooner than its parent.
OOM_SCORE_ADJUSTMENT = 500
PARENT_POLL_SECONDS = 0.5
# After this long without a task, a child frees what it can.
IDLE_SECONDS = 3
# It does so after a task this long too. After a shorter one, getting the memory back would cost too much.
LONG_TASK_SECONDS = 0.5


def main(socket_descriptor: str, parent_id: str, input_folder: str, cache_memory: str) -> None:
    _exit_with_parent(int(parent_id))
    _preload()
    cache = WorkerCache(Path(input_folder), int(cache_memory))
    with on_one_thread(), Connection(int(socket_descriptor)) as connection, suppress(EOFError, ConnectionError):
        has_message = watch(connection)
        connection.send_bytes(b"ready")
        while True:
            while not has_message(IDLE_SECONDS):
                cache.evict_deleted_files()
                release_free_memory()
            start = time.process_time()
            connection.send_bytes(_answer(connection.recv_bytes(), cache))
            if time.process_time() - start > LONG_TASK_SECONDS:
                release_free_memory()


def _exit_with_parent(parent_id: int) -> None:
    if sys.platform == "linux":  # the kernel can end even a process that is stuck in native code
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text(str(OOM_SCORE_ADJUSTMENT))

    def watch_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(0)

    threading.Thread(target=watch_parent, daemon=True).start()


def _preload() -> None:
    """Import and compile whatever would otherwise slow the first task."""
    gc.disable()  # imports make many objects and little garbage
    import explain.methods
    import explain.models.files.load
    import explain.models.files.skops_file
    import explain.tables.read  # noqa: F401
    import service.execution.loading  # noqa: F401
    from explain.warm import warm_up

    warm_up()
    gc.freeze()
    gc.enable()


def _answer(message: bytes, cache: WorkerCache) -> bytes:
    """Run a pickled call. Returns a pickled pair: its answer and None, or None and its error."""
    cache.begin_task()
    try:
        call = pickle.loads(message)
        return pickle.dumps((call(cache), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((None, as_explain_error(error).without_causes()))


if __name__ == "__main__":
    main(*sys.argv[1:])
