"""Running an app on a socket, until a signal."""

import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from gears_schemas.errors import GearsError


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


def serve_until_signalled(app: ASGIApp, listener: socket.socket) -> None:
    # uvicorn raises the signal again once it has stopped, and that must not cut short the closing that follows.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: None)
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=75,
    )
    uvicorn.Server(config).run([listener])
