"""The command line's end of the socket to the background process, which it starts on demand."""

import json
import math
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gears_local import __version__
from gears_local.hub import limits
from gears_local.hub.places import make_state_folder, state_folder
from gears_local.hub.servers import Server
from gears_local.system.locks import FileLock
from gears_schemas.errors import GearsError, Json, Unreachable, UsageError

_PATH_BYTES = 103  # the longest socket path on macOS; Linux takes four more
_GREETING_SECONDS = 30
_ATTEMPTS = 4


def socket_path() -> Path:
    path = state_folder() / "hub.sock"
    if len(os.fsencode(path)) > _PATH_BYTES and (runtime := os.environ.get("XDG_RUNTIME_DIR")):
        import hashlib

        return Path(runtime, f"gears-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}", "hub.sock")
    return path


class _Line:
    """One exchange with the background process. Raises OSError if there is none to greet us."""

    def __init__(self, connected: socket.socket, patience: float = _GREETING_SECONDS) -> None:
        connected.settimeout(patience)
        self._socket = connected
        self._reader = connected.makefile("rb")
        try:
            self.version = self._receive()["version"]
        except OSError:
            self._close()
            raise

    def _receive(self) -> Json:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        message: Json = json.loads(line)
        return message

    def _close(self) -> None:
        self._reader.close()
        self._socket.close()

    def ask(self, request: Json) -> Json:
        try:
            self._socket.settimeout(request.get("timeout", 0) + 4 * limits.START_SECONDS)
            self._socket.sendall(json.dumps(request).encode() + b"\n")
            reply = self._receive()
        except OSError:
            raise Unreachable(
                "The hub's background process gave no answer. The request was not repeated, and may have "
                "taken effect. Try again, or add --no-daemon.",
                "backend_unavailable",
            ) from None
        finally:
            self._close()
        if "error" in reply:
            error = GearsError(reply["error"]["code"], reply["error"]["message"])
            error.exit_code = reply["exit_code"]
            raise error
        result: Json = reply["result"]
        return result


def _connect(path: Path) -> socket.socket:
    connected = socket.socket(socket.AF_UNIX)
    try:
        connected.connect(str(path))
    except OSError:
        connected.close()
        raise
    return connected


def _connect_or_start(path: Path, debug: Callable[[str], None]) -> socket.socket:
    with suppress(FileNotFoundError, ConnectionRefusedError):
        return _connect(path)
    import subprocess

    make_state_folder()
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.parent.chmod(0o700)
    with FileLock(path.with_name("start.lock")):
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return _connect(path)
        path.unlink(missing_ok=True)
        # The socket is made here and handed over, so callers queue on it while the process starts.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
            connected = _connect(path)
            started = subprocess.Popen(
                [sys.executable, "-P", "-m", "gears_local.hub.backends.daemon", str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                cwd="/",
                env=_daemon_environment(),
                start_new_session=True,
            )
    debug(f"started the background process {started.pid}")
    return connected


def _daemon_environment() -> dict[str, str]:
    """Only what Python needs. The first caller's variables must not reach a later caller's backends."""
    kept = ("PYTHON", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    return environment | {"HOME": str(Path.home())}


def _idle_seconds() -> float:
    with suppress(ValueError):
        if 0 <= (seconds := float(os.environ.get("GEARS_HUB_IDLE") or limits.IDLE_SECONDS)) < math.inf:
            return seconds
    raise UsageError("GEARS_HUB_IDLE must be a number of seconds, such as 600. Correct it, or unset it.")


def perform(request: Json, *, warm: bool = True, debug: Callable[[str], None] = lambda _: None) -> Json:
    """Carry out a `call` or `tools` request, on a warm backend where there can be one."""
    request = request | {"idle": _idle_seconds()}
    # These attempts end before the request is sent, so none can repeat a call.
    for _ in range(_ATTEMPTS if warm else 0):
        try:
            line = _Line(_connect_or_start(socket_path(), debug))
        except ConnectionError:
            continue  # it was just leaving
        except OSError as error:
            debug(f"cannot use {socket_path()}: {error}")
            break
        if line.version == __version__:
            debug(f"sending the request through {socket_path()}")
            return line.ask(request)
        debug(f"replacing the background process of Gears {line.version}")
        line.ask({"do": "retire"})
    from gears_local.hub.backends.pool import perform_once

    debug("connecting for this request only")
    return perform_once(request)


def tell_daemon(request: Json) -> Json | None:
    """The background process's answer, or None if there is no such process. This never starts one."""
    try:
        line = _Line(_connect(socket_path()), patience=10)
    except OSError:
        return None
    return line.ask(request)


def close_backend(server: Server) -> None:
    tell_daemon({"do": "close", "server": [server.id, server.origin]})
