"""This device's tokens. They live outside every workspace, and each goes only to the server that issued it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from gears_local.store.replica import Replica
from gears_local.system.files import write_atomically
from gears_local.system.home import make_user_folder, user_folder
from gears_local.system.locks import FileLock
from gears_schemas.errors import GearsError, Json

_FILE = "credentials.json"


def _load() -> dict[str, Json]:
    """Logins, the most recent last. A key is a server's address, then perhaps a space and an account."""
    path = user_folder() / _FILE
    try:
        return dict(orjson.loads(path.read_bytes())["servers"])
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}
    except (KeyError, TypeError, ValueError) as error:
        raise GearsError("damaged", f"{path} is damaged. Remove it, and run `gears login` again.") from error


@contextmanager
def _changing() -> Iterator[dict[str, Json]]:
    folder = make_user_folder()
    with FileLock(folder / "credentials.lock"):
        yield (logins := _load())
        write_atomically(folder / _FILE, orjson.dumps({"servers": logins}), 0o600)


def _address(key: str) -> str:
    return key.partition(" ")[0]


def _drop(logins: dict[str, Json], url: str, field: str, value: str) -> None:
    for key in [key for key, login in logins.items() if (_address(key), login.get(field)) == (url, value)]:
        del logins[key]


def keep(url: str, login: Json) -> None:
    """In place of this account's earlier login there. Those of other accounts stay."""
    with _changing() as logins:
        _drop(logins, url, "user", login["user"])
        logins[f"{url} {login['user']}"] = login


def forget(url: str, token: str) -> None:
    with _changing() as logins:
        _drop(logins, url, "token", token)


def login_at(url: str, user: str | None = None, log: str | None = None) -> Json | None:
    """That account's login. With none named, the one for that log, or else the latest."""
    logins = [login for key, login in reversed(_load().items()) if _address(key) == url]
    fitting = (login for login in logins if user in (None, login.get("user")))
    return max(fitting, key=lambda login: login.get("log") == log, default=None)


def account_of(replica: Replica) -> tuple[str | None, str | None]:
    """What `login_at` needs, so that a workspace's ops never go to another account of its server."""
    return replica.setting("user"), replica.setting("log")


def latest_url() -> str | None:
    return next(map(_address, reversed(_load())), None)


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
