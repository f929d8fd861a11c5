"""This device's tokens. They live outside every workspace, and each goes only to the server that issued it."""

import os
from collections.abc import Callable

import orjson

from gears_local.system.files import write_atomically
from gears_local.system.home import make_user_folder, user_folder
from gears_local.system.locks import FileLock
from gears_schemas.errors import GearsError, Json

_FILE = "credentials.json"


def _load() -> dict[str, Json]:
    """Logins by server address, the most recent last."""
    path = user_folder() / _FILE
    try:
        return dict(orjson.loads(path.read_bytes())["servers"])
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}
    except (KeyError, TypeError, ValueError) as error:
        raise GearsError("damaged", f"{path} is damaged. Remove it, and run `gears login` again.") from error


def _change(change: Callable[[dict[str, Json]], object]) -> None:
    folder = make_user_folder()
    with FileLock(folder / "credentials.lock"):
        logins = _load()
        change(logins)
        write_atomically(folder / _FILE, orjson.dumps({"servers": logins}), 0o600)


def keep(url: str, login: Json) -> None:
    _change(lambda logins: (logins.pop(url, None), logins.update({url: login})))


def forget(url: str) -> None:
    _change(lambda logins: logins.pop(url, None))


def login_at(url: str) -> Json | None:
    return _load().get(url)


def latest_url() -> str | None:
    return next(reversed(_load()), None)


def default_agent() -> str | None:
    return next((login.get("agent") for login in reversed(_load().values())), None)


def from_environment() -> tuple[str, str] | None:
    """The address and token of a container or CI job."""
    url, token = os.environ.get("GEARS_URL"), os.environ.get("GEARS_TOKEN", "").strip()
    if not (url and token):
        return None
    if not (token.isascii() and token.isprintable()):
        raise GearsError("unauthorized", "GEARS_TOKEN does not hold a token. `gears device add` makes one.")
    from gears_local.sync.http import checked_url

    return checked_url(url, bool(os.environ.get("GEARS_INSECURE"))), token
