"""One worker of the live route."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar, cast

from service.errors import Unavailable
from service.execution.control import RunControl
from service.execution.supervisor import POLL_SECONDS, Supervisor
from service.execution.tasks import Answer, Task

T = TypeVar("T")


class LiveWorker:
    """`Workers` that are one child, which runs tasks in turn. Whatever may block runs on its own thread."""

    unavailable_reason = None
    n_cores = 1

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._thread = ThreadPoolExecutor(1, "live")
        self._is_closed = False

    def is_warm(self, key: str) -> bool:
        return self._supervisor.has_run(key)

    async def on_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def run(self, tasks: Sequence[Task[Answer]], control: RunControl) -> list[Answer]:
        check = partial(self._check, control)
        return [cast(Answer, self._supervisor.run(task, check, control.timing)) for task in tasks]

    async def try_once(self, task: Task[Answer], control: RunControl) -> Answer:
        """For a warm worker. A quick task needs no thread, which would take a fifth of a request's time."""
        receive = partial(self._supervisor.receive, task, partial(self._check, control))
        with control.timing():
            has_reply = await _becomes_readable(self._supervisor.send(task), POLL_SECONDS)
            return cast(Answer, receive() if has_reply else await self.on_thread(receive))

    def close(self) -> None:
        self._is_closed = True
        self._thread.submit(self._supervisor.close)
        self._thread.shutdown()

    def _check(self, control: RunControl) -> None:
        if self._is_closed:
            raise Unavailable("The server is shutting down. Try again shortly.")
        control.check()


async def _becomes_readable(descriptor: int, seconds: float) -> bool:
    loop = asyncio.get_running_loop()
    is_readable = asyncio.Event()
    loop.add_reader(descriptor, is_readable.set)
    try:
        async with asyncio.timeout(seconds):
            return await is_readable.wait()
    except TimeoutError:
        return False
    finally:
        loop.remove_reader(descriptor)
