"""`explain scheduler`, `explain worker` and `explain certificates`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from service.cli.common import Commands, add_command, add_data_dir, add_trusted_modules, settings_of, trust_modules
from service.errors import cluster_extra


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "scheduler", scheduler)
    _add_cluster_flags(parser, host="127.0.0.1", port=8786)

    parser = add_command(commands, "worker", worker)
    parser.add_argument("--cluster-url", metavar="URL", help="the scheduler, such as tls://host:8786")
    _add_cluster_flags(parser, host=None, port=0)
    add_data_dir(parser)
    add_trusted_modules(parser)
    parser.add_argument("--workers", type=int, metavar="N", help="worker processes (default: one for each core)")

    parser = add_command(commands, "certificates", certificates)
    parser.add_argument("folder", type=Path, metavar="DIR")


def _add_cluster_flags(parser: ArgumentParser, *, host: str | None, port: int) -> None:
    """Where a scheduler or a worker listens, with its defaults. The settings `host` and `port` are the API's alone."""
    host_help = f"where to listen (default: {host or 'the address by which this machine reaches the scheduler'})"
    port_help = f"0 picks a free one (default: {port})"
    parser.add_argument("--host", dest="cluster_host", metavar="HOST", default=host, help=host_help)
    parser.add_argument("--port", dest="cluster_port", metavar="PORT", type=int, default=port, help=port_help)
    parser.add_argument("--certificates-dir", type=Path, metavar="DIR", help="what `explain certificates` wrote")


def scheduler(options: Namespace) -> None:
    """Run a cluster's scheduler."""
    with cluster_extra("A scheduler"):
        from service.cluster.scheduler import run_scheduler

    run_scheduler(settings_of(options), options.cluster_host, options.cluster_port)


def worker(options: Namespace) -> None:
    """Run parts of a cluster's jobs on this machine.

    It reads models and tables from EXPLAIN_STORAGE_URL.
    """
    with cluster_extra("A worker"):
        from service.cluster.worker import run_worker

    trust_modules(options)
    run_worker(settings_of(options), options.cluster_host, options.cluster_port)


def certificates(options: Namespace) -> None:
    """Make the certificates by which a cluster's machines know each other."""
    with cluster_extra("Making certificates"):
        from service.cluster.certificates import write_certificates

    if write_certificates(options.folder):
        print(f"Copy {options.folder} to every machine, and name it in EXPLAIN_CERTIFICATES_DIR. Keep it secret.")
    else:
        print(f"{options.folder} has certificates already.")
