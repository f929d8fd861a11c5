"""A unit's files in the repository and in the state folder, and the fingerprints that tie the two."""

import hashlib
from pathlib import Path

from gears_local.dev.doc import blocks
from gears_local.dev.doc.state import Job, Settings
from gears_local.dev.languages import DOCUMENTED
from gears_local.dev.repo import Repo
from gears_local.system.files import read_text, write_atomically


class Shelf:
    def __init__(self, repo: Repo, state_folder: Path, job: Job) -> None:
        self.repo = repo
        self.job = job
        self.language = DOCUMENTED[job.unit.kind]
        self.folder = state_folder / job.unit.slug

    def read(self, name: str) -> str:
        return read_text(self.folder / name) if (self.folder / name).exists() else ""

    def write(self, name: str, text: str) -> Path:
        write_atomically(self.folder / name, text.encode())
        return self.folder / name

    def keep_previous(self, docs: str) -> None:
        """Every doc that was replaced stays, newest first, since one may never have been committed."""
        if docs not in (earlier := self.read("previous.md")):
            self.write("previous.md", docs + earlier)

    def style(self) -> Path | None:
        places = (self.repo.root / folder / ".gear-doc/style.md" for folder in (self.job.unit.root, "."))
        return next((path for path in places if path.is_file()), None)

    def present_docs(self) -> dict[str, str]:
        root = self.repo.root
        return {path: blocks.read(self.language, (root / path).read_bytes(), path) for path in self.job.files}

    def source_fingerprint(self) -> str:
        digest = hashlib.sha256()
        for path in self.language.sources(self.repo, self.job.unit):
            digest.update(path.encode() + hashlib.sha256((self.repo.root / path).read_bytes()).digest())
        return digest.hexdigest()

    def fingerprint(self, settings: Settings) -> str:
        style = self.style()
        rest = settings.model_dump_json().encode() + (style.read_bytes() if style else b"")
        return hashlib.sha256(self.source_fingerprint().encode() + rest).hexdigest()
