"""What the tester keeps between runs: its logs, lease, cursor, saturation and notes."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from gears_local.dev import clock
from gears_local.dev.languages.base import Unit
from gears_local.dev.runs import save_json
from gears_local.system.files import read_text, write_atomically
from gears_schemas.errors import GearsError, Json

VERDICT_LOGS = ("ok", "failed", "dropped", "compile_failed")
LEASE_SECONDS = 1800
NOTES_LINES = 50


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / "work"

    def read(self, name: str) -> str:
        path = self.folder / name
        return read_text(path) if path.exists() else ""

    def write(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text.encode(errors="replace"))

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def _object(self, name: str) -> Json:
        return self._parse(self.read(name) or "{}", name)

    def _parse(self, text: str, where: str) -> Json:
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError) as error:
            message = f"{self.folder / where} is not a JSON object. Mend or delete it, then try again."
            raise GearsError("damaged", message) from error

    def lines(self, log: str) -> list[Json]:
        numbered = enumerate(self.read(f"{log}.jsonl").split("\n"), 1)
        return [self._parse(line, f"{log}.jsonl:{number}") for number, line in numbered if line.strip()]

    def append(self, log: str, unit: Unit, **fields: object) -> None:
        line = _line({"ts": clock.iso(clock.now()), "unit": unit.id, **fields})
        with open(self.folder / f"{log}.jsonl", "a+b") as file:
            size = file.tell()
            unfinished = size and os.pread(file.fileno(), 1, size - 1) != b"\n"  # as some editors leave it
            file.write((b"\n" if unfinished else b"") + line.encode())

    def rewrite(self, log: str, lines: Iterable[Json]) -> None:
        self.write(f"{log}.jsonl", "".join(map(_line, lines)))

    def verdicts(self) -> dict[str, Json]:
        """Every hypothesis that has been settled, by hash, with the name of its log under `log`."""
        return {line["hash"]: line | {"log": log} for log in VERDICT_LOGS for line in self.lines(log)}

    def context(self, unit: Unit) -> Path:
        return self.folder / "contexts" / f"{unit.slug}.md"

    def lease(self) -> tuple[str, int] | None:
        """The run that holds the lock, and for how many seconds it has been idle."""
        lock = self._object("lock")
        return (lock["run"], clock.now() - lock["renewed"]) if lock else None

    def hold(self, run: str) -> None:
        self.write("lock", _line({"run": run, "renewed": clock.now()}))

    def refuse_if_held(self) -> None:
        if (lease := self.lease()) and lease[1] < LEASE_SECONDS:
            run, idle = lease
            raise GearsError(
                "busy",
                f"Tester run {run} is in the middle of an iteration, and was last active {idle} s ago. "
                f"Carry it on with `gears dev tester next {run}`, or wait {LEASE_SECONDS - idle} s "
                "for its lease to lapse.",
            )

    def cursor(self) -> int:
        text = self.read("cursor").strip()
        return int(text) if text.isdecimal() else 0

    def saturation(self) -> dict[str, Json]:
        return self._object("saturation.json")

    def save_saturation(self, saturation: dict[str, Json]) -> None:
        save_json(self.folder / "saturation.json", saturation)

    def add_note(self, note: str) -> None:
        notes = [line for line in self.read("SESSION_NOTES.md").split("\n") if line.strip()]
        last = notes[-1].partition(".")[0] if notes else ""
        notes.append(f"{int(last) + 1 if last.isdecimal() else len(notes) + 1}. {note}")
        self.write("SESSION_NOTES.md", "\n".join(notes[-NOTES_LINES:]) + "\n")


def _line(value: Json) -> str:
    return json.dumps(value) + "\n"
