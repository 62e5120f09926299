"""The process of `explain scheduler`. It is Dask's own, and keeps nothing that a restart could lose."""

from distributed import Scheduler, Security

from service.jobs.cluster.peer import NO_DASHBOARD, join, run_until_told_to_stop
from service.logs import configure_logs
from service.ports import listen
from service.settings import Settings


def schedule(settings: Settings, host: str, port: int) -> None:
    configure_logs(settings)
    security = join(settings)
    listen(host, port).close()  # for a plain error, should the port be taken
    run_until_told_to_stop(_schedule(host, port, security))


async def _schedule(host: str, port: int, security: Security) -> None:
    async with Scheduler(host=host, port=port, protocol="tls", security=security, **NO_DASHBOARD) as scheduler:
        print(f"Listening on {scheduler.listen_address}", flush=True)
        await scheduler.finished()
