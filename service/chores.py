"""Work that recurs in the background."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

TIDY_SECONDS = 60.0


class Chores:
    def __init__(self) -> None:
        self._closed = threading.Event()

    def repeat(self, chore: Callable[[], None], seconds: float) -> None:
        """Do it now, and again `seconds` after each time, on a thread of its own."""

        def loop() -> None:
            while not self._closed.is_set():
                try:
                    chore()
                except Exception:
                    if not self._closed.is_set():
                        log.exception("A chore failed, and will be tried again", extra={"chore": chore.__qualname__})
                self._closed.wait(seconds)

        threading.Thread(target=loop, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
