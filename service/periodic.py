"""Calling functions at intervals, in the background."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

# The interval for removing what has been deleted or has expired. It may take three such steps to reach every copy, and
# the docs promise ten seconds.
CLEAN_UP_SECONDS = 2.5


class PeriodicCalls:
    def __init__(self) -> None:
        self._closed = threading.Event()

    def repeat(self, function: Callable[[], None], seconds: float) -> None:
        """Call it now, and again `seconds` after each call ends, on a thread of its own. A failure is only logged."""
        threading.Thread(target=self._loop, args=[function, seconds], daemon=True).start()

    def close(self) -> None:
        """Start no more calls."""
        self._closed.set()

    def _loop(self, function: Callable[[], None], seconds: float) -> None:
        while not self._closed.is_set():
            try:
                function()
            except Exception:
                if not self._closed.is_set():
                    details = {"function": function.__qualname__}
                    log.exception("A periodic call failed, and will be tried again", extra=details)
            self._closed.wait(seconds)
