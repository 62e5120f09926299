"""Opening a port."""

import socket

from service.errors import CannotStart


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        reason = error.strerror if isinstance(error, OSError) else "there is no such port"
        raise CannotStart(f"Cannot listen on {host}, port {port}: {reason}. Pass another --port or --host.") from None
