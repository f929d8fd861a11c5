"""Running an app on a socket, until a signal."""

import contextlib
import ipaddress
import resource
import signal
import socket
from collections.abc import Sequence

import uvicorn
from starlette.types import ASGIApp

from gears_schemas.errors import GearsError, UsageError

_GRACE_SECONDS = 15  # for the requests that are under way
_MOST_FILES = 1 << 20


def listen_on(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its address. Port 0 takes any that is free."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise GearsError(
            "cannot_listen", f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
        ) from error
    return listener, f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"


def checked_networks(typed: Sequence[str]) -> list[str]:
    try:
        return [str(ipaddress.ip_network(one.strip(), strict=False)) for one in typed]
    except ValueError as error:
        raise UsageError(f"{error}. Write a proxy's address as 10.0.0.5 or 10.0.0.0/24.") from error


def _allow_many_files() -> None:
    """Each stream takes one and each open tenant three, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else hard
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def serve_until_signalled(app: ASGIApp, listener: socket.socket, proxies: Sequence[str] = ()) -> None:
    """Then it takes no more connections, ends the streams, and answers the requests that it has begun."""
    _allow_many_files()
    # uvicorn raises the signal again once it has stopped, and that must not cut short the closing that follows.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: None)
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        forwarded_allow_ips=["127.0.0.1", "::1", *proxies],
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        timeout_keep_alive=75,
    )
    uvicorn.Server(config).run([listener])
