"""Writes this version's fixture: a record with every kind of op, on a device and on its server."""

import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from gears_local import __version__
from gears_local.workspace.init import init_project
from gears_schemas import limits
from gears_schemas.errors import GearsError
from sync_server.backup import back_up
from tests.compat.stores import FIXTURES, KINDS, Stores, readings
from tests.support.lab import PASSWORD

SECRET = "a-secret-that-was-redacted"
LARGE = bytes(range(256)) * (limits.CHUNK_BYTES // 256 + 1)  # two chunks
_DECISION = "# {}\n## Context\nx\n## Decision\nx\n## Options considered\nx\n## Consequences\nx\n"


def _cards(laptop, desktop):
    parent = laptop.card("Checkout", labels=["pay"], priority=1, description="Ünïcode, and a\ttab")["id"]
    child = laptop.card("Card form", parent=parent, type="defect", set={"defect.actual": "Blank"})["id"]
    laptop.card("Receipts", blocked_by=[child], assignee="desktop")
    laptop.update_card(key=parent, tick=[1])
    laptop.comment_card(key=parent, text="Started")
    laptop.claim_card(key=child)
    laptop.release_card(key=child)
    laptop.claim_card(key=child)
    laptop.cloud.settle(laptop, desktop)
    for device in (laptop, desktop):
        device.update_card(key=parent, title=f"Checkout, says the {device.caller.agent}")


def _desk(laptop, desktop):
    asked = laptop.send_desk(type="ask", text="Which provider?", to="desktop")["id"]
    told = laptop.send_desk(type="info", text="The checkout is slow")["id"]
    laptop.send_desk(type="handoff", tried="A cache", result="No gain", next="Profile")
    laptop.card("Promoted", from_desk=laptop.send_desk(type="work", text="Tidy up")["id"])
    laptop.append_desk(id=asked, text="By Friday")
    laptop.cloud.settle(laptop, desktop)
    desktop.read_desk(id=told)
    desktop.close_desk(id=asked, how="answer", text="The cheap one")
    for kind in ("done", "decision", "problem", "next"):
        desktop.add_session_entry(kind=kind, text=f"An entry of the kind {kind}")


def _artifacts(laptop, desktop):
    laptop.save_artifact(name="free--large.bin", body=LARGE)
    laptop.save_artifact(name="adr--first.md", body=_DECISION.format("First"))
    laptop.save_artifact(name="adr--second.md", body=_DECISION.format("Second"), supersedes="adr--first.md")
    laptop.save_artifact(name="shape--card-chore.yaml", body="required: [description]\n")
    laptop.save_artifact(name="free--gone.md", body="Deleted")
    laptop.delete_artifact(name="free--gone.md")
    laptop.save_artifact(name="free--plan.md", body="The first plan\r\n")
    laptop.save_artifact(name="free--leak.md", body=f"key = {SECRET}\n")
    laptop.log(f"Pasted {SECRET}")
    laptop.cloud.settle(laptop, desktop)
    laptop.redact_text(text=SECRET, confirm=True)
    for device in (laptop, desktop):
        device.save_artifact(name="free--plan.md", body=f"The {device.caller.agent}'s plan", force=True)


def _names(laptop):
    laptop.add_agent(label="old", platform="ci")
    laptop.rename_agent(label="old", to="retired")
    laptop.archive_agent(label="retired")
    laptop.share_definition(kind="mcp", name="docs", definition={"command": "docs-server"})
    (laptop.path / ".gears.yaml").write_text("project: web\ntimezone: Europe/Oslo\nserver: true\n")
    init_project(laptop.path, local=True)


def _unsent(laptop):
    """One op that is parked, and some that are pending."""

    def refuse_what_is_long(page, send):
        if len(page) > 600:
            raise GearsError("request_too_large", "A proxy refuses a request this large.")
        return send(page)

    laptop.log(f"Parked {os.urandom(500).hex()}")
    laptop.wire.tamper = refuse_what_is_long
    assert laptop.sync()["parked"] == 1
    laptop.card("Made offline")


def _write(stores):
    """Gives a token of the device."""
    stores.serve(PASSWORD)
    laptop, desktop = stores.device("laptop"), stores.device("desktop")
    stores.settle(laptop, desktop)
    for part in (_cards, _desk, _artifacts):
        part(laptop, desktop)
    _names(laptop)
    stores.settle(laptop, desktop)
    _unsent(laptop)
    for replica in (laptop.replica, stores.tenant.replica):
        missing = KINDS - {kind for (kind,) in replica.db.rows("SELECT kind FROM ops")}
        assert not missing, f"Add to this script a write of each of these kinds: {missing}"
    back_up(stores.server, stores.folder / "backup")
    return stores.server.accounts.issue(stores.account, "device", "laptop")[1]


def _pack(folder, archive):
    def anonymous(entry):
        if entry.name.endswith(".lock"):  # it names the process that last held it
            return None
        if entry.isfile():
            content = (folder / entry.name).read_bytes()
            assert os.fsencode(folder.parent) not in content and SECRET.encode() not in content, entry.name
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "w:xz") as packed:
        for name in ("laptop", "server", "backup"):
            packed.add(folder / name, name, filter=anonymous)


def make(folder, archive):
    """Gives what the archive must read as."""
    with Stores(folder / "written") as stores:
        token, now = _write(stores), stores.clock()
    _pack(stores.folder, archive)
    with Stores(folder / "read", lambda: now) as stores:
        return {"now": now, "token": token} | readings(stores, stores.unpack(archive))


def main():
    machine = os.uname_result(("Linux", "example", "", "", ""))
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, {"HOME": scratch, "TZ": "UTC"}, clear=True),
        mock.patch("os.uname", lambda: machine),
    ):
        archive = Path(scratch, f"{__version__}.tar.xz")
        expected = make(Path(scratch).resolve(), archive)
        shutil.copyfile(archive, FIXTURES / archive.name)
    (FIXTURES / f"{__version__}.json").write_text(json.dumps(expected, indent=1) + "\n")
    print(f"Wrote {archive.name} and {__version__}.json in tests/compat/fixtures/.")


if __name__ == "__main__":
    main()
