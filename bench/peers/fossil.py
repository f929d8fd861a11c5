"""Fossil: tickets as cards, and a check-out as the folder of files."""

import hashlib
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.common import Command, Figures, Scratch, free_port, in_turns, small_syncs, timed, write
from bench.peers import PEERS
from bench.workload import RARE_WORD, Record, append_line, check_same_files, records, write_files

FOSSIL = PEERS / "forge" / "bin" / "fossil"
REPOSITORY = "tickets.fossil"


def _ticket(record: Record) -> str:
    fields = {"comment": record.body, "status": "Open" if record.open else "Closed", "title": record.title}
    cards = "".join("J {} {}\n".format(name, value.replace(" ", r"\s")) for name, value in fields.items())
    text = f"D 2025-01-01T12:00:00.000\n{cards}K {record.id}\nU bench\n"
    return f"{text}Z {hashlib.md5(text.encode()).hexdigest()}\n"


def _fill(scratch: Scratch, count: int, index: bool, folder: Path) -> None:
    artifacts = scratch.folder(f"fossil-artifacts-{count}")
    for record in records(count):
        write(artifacts / record.id[:2] / record.id[2:], _ticket(record))
    scratch.run([FOSSIL, "reconstruct", REPOSITORY, artifacts], cwd=folder)
    for setting in (("enable", "ticket"), ("index", "on")) if index else ():
        scratch.run([FOSSIL, "fts-config", *setting, "-R", REPOSITORY], cwd=folder)


def _add(record: Record, repository: object = REPOSITORY) -> Command:
    fields = ("title", record.title, "comment", record.body, "status", "Open")
    return [FOSSIL, "ticket", "add", *fields, "-R", repository]


def tracker(scratch: Scratch, count: int, index: bool = True) -> tuple[Path, dict[str, Command]]:
    """A folder that holds this many cards, and the commands to run in it."""
    name = f"fossil-{count}" + "-indexed" * index
    folder = scratch.copy_of(name, partial(_fill, scratch, count, index), name)
    there, first = ("-R", REPOSITORY), next(records(1)).id
    return folder, {
        "list": [FOSSIL, "ticket", "show", 1, "status='Open'", *there],
        "read": [FOSSIL, "ticket", "show", 0, f"tkt_uuid='{first}'", *there],
        "create": _add(next(records(1, seed=1))),
        "move": [FOSSIL, "ticket", "set", first, "status", "Review", *there],
        "search": [FOSSIL, "search", "--tickets", "-n", 0, "-W", 0, RARE_WORD, *there],
    }


def _sql(repository: Path, statement: str) -> list[tuple]:
    with closing(sqlite3.connect(repository, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def _serve(scratch: Scratch, project_code: str | None = None) -> str:
    hub, port = scratch.path / "hub.fossil", free_port()
    scratch.run([FOSSIL, "init", hub])
    if project_code:
        _sql(hub, f"UPDATE config SET value = '{project_code}' WHERE name = 'project-code'")
    scratch.run([FOSSIL, "user", "password", "bench", "bench", "-R", hub])
    scratch.run([FOSSIL, "settings", "backoffice-disable", "on", "-R", hub])
    scratch.start([FOSSIL, "server", "--nojail", "--port", f"127.0.0.1:{port}", hub], port)
    return f"http://bench:bench@127.0.0.1:{port}/"


def replication(count: int, runs: int) -> Figures:
    with Scratch() as scratch:
        a, b = tracker(scratch, count, index=False)[0] / REPOSITORY, scratch.path / "b.fossil"
        [(code,)] = _sql(a, "SELECT value FROM config WHERE name = 'project-code'")
        url = _serve(scratch, code)
        figures = {
            "push": scratch.measure([FOSSIL, "push", url, "--once", "-R", a]),
            "clone": scratch.measure([FOSSIL, "clone", url, b, "--once"]),
        }

        def sync(repository: Path) -> None:
            scratch.run([FOSSIL, "sync", url, "--once", "-R", repository])

        for repository in (a, b, a, b):  # the first syncs after a clone exchange clusters
            sync(repository)
        figures |= small_syncs(
            runs, lambda seed: [scratch.run(_add(new, a)) for new in records(10, seed)], sync, a, b
        )
        assert _sql(b, "SELECT count(*) FROM ticket") == [(count + 10 * runs,)]
        return figures


def files(count: int, runs: int) -> Figures:
    with Scratch() as scratch:
        url, a, b = _serve(scratch), scratch.path / "a", scratch.path / "b"

        def clone(folder: Path) -> None:
            scratch.run([FOSSIL, "clone", "--save-http-password", url, f"{folder}.fossil"])
            scratch.run([FOSSIL, "open", f"{folder}.fossil", "--workdir", folder, "--nosync"])

        def send() -> None:
            scratch.run([FOSSIL, "addremove"], cwd=a)
            scratch.run([FOSSIL, "commit", "-m", "Change", "--no-warnings", "--no-prompt"], cwd=a)

        def receive() -> None:
            scratch.run([FOSSIL, "addremove"], cwd=b)
            scratch.run([FOSSIL, "update"], cwd=b)

        clone(a)
        page = write_files(a, count)
        timings = {"first": timed(lambda: (send(), clone(b)))}
        timings |= in_turns(
            runs, {"changed": lambda: (append_line(a / page), send(), receive()), "nothing": receive}
        )
        check_same_files(a, b)
        return timings
