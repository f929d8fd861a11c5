"""A registered server, this device's approvals, and what it takes to start one."""

import os
from pathlib import Path
from typing import NamedTuple

from gears_local.hub import secrets
from gears_local.hub.places import state_folder, write_lock
from gears_local.hub.reading import read_object, write_object
from gears_schemas.errors import GearsError, Json

RECORD = "record"  # the origin of shared servers; a project's is its real path
DEFINING_FIELDS = ("type", "command", "args", "url", "env", "headers")
INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
# How the caller reaches the network, which the background process must do the same way.
NETWORK_SETTINGS = (
    *(spell(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for spell in (str.lower, str.upper)),
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
)


class Server(NamedTuple):
    entry: Json
    layer: str
    origin: str

    @property
    def id(self) -> str:
        return str(self.entry["id"])

    @property
    def key(self) -> str:
        """Ids match in any letter case."""
        return self.id.casefold()

    @property
    def enabled(self) -> bool:
        return bool(self.entry.get("enabled", True))

    @property
    def definition(self) -> Json:
        """The fields that decide what runs, with references unfilled. An approval covers exactly these."""
        given = {field: self.entry[field] for field in DEFINING_FIELDS if self.entry.get(field)}
        return {"type": "stdio"} | given

    @property
    def target(self) -> str:
        """The command line or URL, with literal secrets masked."""
        import shlex

        shown = secrets.Literals(self.definition).masked
        if shown["type"] != "stdio":
            return str(shown.get("url", ""))
        return shlex.join([shown.get("command", ""), *shown.get("args", [])])

    def fingerprint(self) -> str:
        import hashlib
        import json

        return hashlib.sha256(json.dumps(self.definition, sort_keys=True).encode()).hexdigest()

    def launch(self, folder: Path) -> Json:
        """All that a connection needs, from the caller's environment. It holds secrets: never store it."""
        launch = secrets.fill(self.id, self.definition, os.environ)
        is_local = launch["type"] == "stdio"
        passed_on = INHERITED if is_local else NETWORK_SETTINGS
        inherited = {name: os.environ[name] for name in passed_on if name in os.environ}
        return launch | {
            "id": self.id,
            "origin": self.origin,
            "cwd": str(folder),
            "env": inherited | (launch.get("env", {}) if is_local else {}),
            "hidden": secrets.stand_ins(self.definition, os.environ),
        }


def approvals_file() -> Path:
    return state_folder() / "approvals.json"


def read_approvals() -> Json:
    """Fingerprints by origin, then by id."""
    try:
        approvals = read_object(approvals_file())
        if all(isinstance(of_origin, dict) for of_origin in approvals.values()):
            return approvals
    except GearsError:
        pass
    raise GearsError("bad_json", f"{approvals_file()} is damaged. Delete it, and approve the servers again.")


def set_approval(server: Server, approved: bool) -> None:
    with write_lock():
        approvals = read_approvals()
        of_origin = approvals.setdefault(server.origin, {})
        if approved:
            of_origin[server.id] = server.fingerprint()
        else:
            of_origin.pop(server.id, None)
        write_object(approvals_file(), {origin: ids for origin, ids in approvals.items() if ids}, 0o600)
