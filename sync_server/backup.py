"""Backing up a server's data and restoring it, both while it serves."""

import os
import shutil
import sqlite3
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


def back_up(server: Server, target: Path) -> Json:
    """A folder with each tenant's log as of one moment. It holds no password or token, and is whole or absent."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise GearsError(
            "taken", f"{target} exists. Name a new folder, so that no earlier backup is overwritten."
        )
    draft = target.absolute().with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    draft.mkdir(mode=0o700, parents=True)
    try:
        accounts = server.accounts.names()
        for account in accounts.values():
            with server.tenants.use(account) as tenant:
                tenant.copy_to(draft / f"{account}.db")
        (draft / MANIFEST).write_bytes(orjson.dumps({"format": FORMAT, "accounts": accounts}))
        for path in (*draft.iterdir(), draft):
            fd = os.open(path, os.O_RDONLY)
            os.fsync(fd)
            os.close(fd)
        os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return {"backup": str(target), "accounts": list(accounts)}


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
    backed_up, work = read_manifest(source), server.data / "restoring"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    try:
        for name, stem in backed_up.items():
            shutil.copyfile(source / f"{stem}.db", work / f"{stem}.db")
            _check(work / f"{stem}.db", name)
        result: Json = {"accounts": list(backed_up), "passwords": {}}
        if server.accounts.names():
            aside = server.data / f"before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
            result["replaced"] = back_up(server, aside)["backup"]
        for name, stem in backed_up.items():
            if name not in server.accounts.names():
                chosen = os.environ.get("GEARS_OWNER_PASSWORD") if name == "owner" else None
                server.accounts.add(name, chosen or result["passwords"].setdefault(name, new_password()))
            with server.tenants.use(server.accounts.names()[name]) as tenant:
                tenant.replace_with(work / f"{stem}.db")
        return result
    finally:
        shutil.rmtree(work)


def _check(path: Path, name: str) -> None:
    """Opening it also brings an older format up to date."""
    try:
        with closing(Replica(path)) as replica, replica.read():
            problems = verify(replica)[2] or ([] if replica.setting("log") else ["It is empty."])
    except (GearsError, sqlite3.Error) as error:
        problems = [str(error)]
    if problems:
        raise GearsError(
            "damaged", f"The backup of {name} is damaged, and nothing was restored. {problems[0]}"
        )
