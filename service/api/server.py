"""The server process, from binding its port to shutting down."""

import asyncio
import gc
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import FrameType

import uvicorn

from service.api.keyring import Keyring
from service.api.keys import key_command
from service.demo import curl_line
from service.instance import Service
from service.logs import configure_logs
from service.ports import listen
from service.settings import Settings

LAST_REQUESTS_SECONDS = 2  # the least time that open requests get at shutdown
KEEP_ALIVE_SECONDS = 75  # longer than proxies keep theirs, so that they never reuse one that is closing
REQUEST_THREADS = 16
TICK_SECONDS = 0.1
THREAD_SWITCH_SECONDS = 0.001  # short, so that a thread that merges a large result does not hold up the others


# The address to show for each host that means "every address".
LOOPBACK_FOR_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(settings: Settings) -> None:
    """Run the service until SIGINT or SIGTERM."""
    configure_logs(settings)
    with listen(settings.host, settings.port) as listener, Service.running(settings) as service:
        from service.api.app import create_app  # only now, so that the children start meanwhile

        keyring = Keyring(settings, service.keys)
        config = uvicorn.Config(
            create_app(service, keyring),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has drained
            signal.signal(number, lambda *_: None)
        sys.setswitchinterval(THREAD_SWITCH_SECONDS)
        gc.freeze()  # what exists now stays to the end, so the collector need not scan it
        server = Server(config, service, _url(settings, listener), needs_key=keyring.is_required)
        server.run([listener])


class Server(uvicorn.Server):
    """Prints when the service is ready, and lets running jobs finish before it closes its connections."""

    def __init__(self, config: uvicorn.Config, service: Service, url: str, *, needs_key: bool) -> None:
        super().__init__(config)
        self._service = service
        self._url = url
        self._needs_key = needs_key
        self._announced = False
        self._is_interrupted = False

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(REQUEST_THREADS))
        await super().startup(sockets)
        print(
            f"Listening on {self._url} while the workers start. The first time, they compile for a while.", flush=True
        )

    async def on_tick(self, counter: int) -> bool:
        if not self._announced and not self._service.not_ready:
            self._announced = True
            print(self._ready_message(), flush=True)
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT:
            self._is_interrupted = True
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        settings = self._service.settings
        started = time.monotonic()
        # So that a client's next request opens a new connection, which may reach another replica.
        self.server_state.default_headers = [*self.server_state.default_headers, (b"connection", b"close")]
        try:
            await asyncio.to_thread(self._service.jobs.drain)
            await self._answer_until(started + settings.shutdown_delay_seconds)
        finally:
            self._service.jobs.end_waits()
        seconds_left = int(started + settings.drain_timeout - time.monotonic())
        self.config.timeout_graceful_shutdown = max(seconds_left, LAST_REQUESTS_SECONDS)
        await super().shutdown(sockets)

    async def _answer_until(self, deadline: float) -> None:
        """A load balancer sends requests until it has seen /readyz fail. Someone who pressed Ctrl-C need not wait."""
        while time.monotonic() < deadline and not self._is_interrupted:
            await asyncio.sleep(TICK_SECONDS)

    def _ready_message(self) -> str:
        lines = [f"Ready. The API's page is {self._url}/docs"]
        command = key_command(self._service.settings) if self._needs_key else None
        if command:
            lines.append(f"Requests need the API key, which `{command}` prints.")
        if self._service.settings.demo:
            lines.append(f"Explain the demo's model:\n\n{curl_line(self._url, command)}\n")
        return "\n".join(lines)


def _url(settings: Settings, listener: socket.socket) -> str:
    host = LOOPBACK_FOR_WILDCARD.get(settings.host, settings.host)
    if ":" in host:  # IPv6
        host = f"[{host}]"
    port = listener.getsockname()[1]
    return f"http://{host}:{port}{settings.root_path}"
