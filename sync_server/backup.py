"""Backing up a server's data and restoring it, both while it serves."""

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import orjson

from gears_local.store.replica import Replica
from gears_local.store.verify import verify
from gears_schemas.errors import GearsError, Json
from sync_server.auth.accounts import new_password
from sync_server.server import Server

MANIFEST = "backup.json"
FORMAT = 1
_DAMAGE = ("damaged", "log_damaged")


def back_up(server: Server, target: Path, skip_damaged: bool = False) -> Json:
    """A folder with each tenant's log as of one moment. It holds no password or token, and is whole or absent."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise GearsError(
            "taken", f"{target} exists. Name a new folder, so that no earlier backup is overwritten."
        )
    draft = target.absolute().with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    draft.mkdir(mode=0o700, parents=True)
    try:
        accounts = server.accounts.names()
        for name, account in list(accounts.items()):
            try:
                with server.tenants.use(account) as tenant:
                    tenant.copy_to(draft / f"{account}.db")
            except GearsError as error:
                if error.code not in _DAMAGE:
                    raise
                if not skip_damaged:
                    message = (
                        f"The record of {name} is damaged. Restore an earlier backup, and sync its devices."
                    )
                    raise GearsError("damaged", message) from error
                del accounts[name]
        size = sum(path.stat().st_size for path in draft.iterdir())
        (draft / MANIFEST).write_bytes(orjson.dumps({"format": FORMAT, "accounts": accounts}))
        for path in (*draft.iterdir(), draft):
            flush(path)
        os.replace(draft, target)
        flush(draft.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return {"backup": str(target), "accounts": list(accounts), "bytes": size}


def flush(path: Path) -> None:
    """Make a file, or a folder's list of names, last through a power cut."""
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def read_manifest(source: Path) -> dict[str, str]:
    """The backup's accounts: the stem of each one's file, by name."""
    try:
        manifest = orjson.loads((source / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise GearsError("version", f"A newer Gears wrote {source}. Upgrade Gears to restore it.")
        return {name: Path(stem).name for name, stem in manifest["accounts"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise GearsError("not_found", f"{source} is not a folder that `gears admin backup` wrote.") from error


def restore(server: Server, source: Path) -> Json:
    """Accounts that exist keep their passwords and tokens, and the others get new passwords.

    What is replaced is first backed up. Devices notice the older log, and offer again all that it lacks.
    """
    backed_up = read_manifest(source)
    with tempfile.TemporaryDirectory(dir=server.data, prefix="restoring-") as work:
        copies = {
            name: _checked_copy(source / f"{stem}.db", Path(work), name) for name, stem in backed_up.items()
        }
        result: Json = {"accounts": list(backed_up), "passwords": {}}
        if accounts := server.accounts.names():
            aside = server.data / f"before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
            kept = back_up(server, aside, skip_damaged=True)
            result |= {"replaced": kept["backup"], "unreadable": sorted(accounts.keys() - kept["accounts"])}
        for name, copy in copies.items():
            if name not in accounts:
                chosen = os.environ.get("GEARS_OWNER_PASSWORD") if name == "owner" else None
                password = chosen or result["passwords"].setdefault(name, new_password())
                accounts[name] = server.accounts.add(name, password)
            if name in result.get("unreadable", ()):
                server.tenants.set_aside(accounts[name], aside)
            with server.tenants.use(accounts[name]) as tenant:
                tenant.replace_with(copy)
        return result


def _checked_copy(path: Path, work: Path, name: str) -> Path:
    """The backup itself is never opened, since opening a file can change it."""
    copy = Path(shutil.copyfile(path, work / path.name)) if path.is_file() else None
    problem = problem_in(copy) if copy else f"{path} is missing."
    if problem or not copy:
        raise GearsError("damaged", f"The backup of {name} is damaged, and nothing was restored. {problem}")
    return copy


def problem_in(path: Path) -> str | None:
    """Opening a tenant's file also brings an older format up to date."""
    try:
        with closing(Replica(path)) as replica, replica.read():
            return next(iter(verify(replica)[2]), None if replica.setting("log") else "It is empty.")
    except (GearsError, sqlite3.Error) as error:
        if isinstance(error, GearsError) and error.code != "damaged":
            raise
        return f"SQLite: {error.__cause__ or error}."
