"""An explain run: perhaps a question about which repository is meant, then the one task."""

import functools
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from gears_local.dev.explain import excerpts, page, sources, threads
from gears_local.dev.explain.sources import Source
from gears_local.dev.replies import Faults, Reply, refuse
from gears_local.dev.repo import Repo
from gears_local.dev.runs import RunState, Task, Workflow
from gears_local.render.text import one_line, printable
from gears_local.system.files import write_atomically
from gears_local.system.home import make_user_folder, user_folder
from gears_schemas.errors import GearsError, Json, UsageError


class ExplainState(RunState):
    lang: str
    depth: str
    root: str | None
    candidates: list[str]  # on GitHub; narrowed to one by the user if need be
    source: Source | None = None


class Explain(Workflow[ExplainState]):
    name = "explain"
    state_type = ExplainState
    replies: ClassVar[dict[str, type[Reply]]] = {"explain": page.Explanation}

    @classmethod
    def home(cls, run: str) -> Path:
        return user_folder() / "explain" / re.sub(r"\W", "_", run)[:64]

    def gather(self, source: Source, material: str) -> None:
        sources.save(self.folder, source, material)
        self.state.source = source

    def advance(self) -> None:
        state, source = self.state, self.state.source
        if source:
            inputs = {"material": self.folder / "material.txt"}
            inputs |= {"files": self.folder / "files"} if (self.folder / "files").is_dir() else {}
            inputs |= {"repository": Path(source.root)} if source.root else {}
            about = source.model_dump(include={"kind", "title", "head", "base", "path"}, exclude_none=True)
            limits = {name: limit for name, limit in asdict(page.DEPTHS[state.depth]).items() if limit}
            self.assign(
                "explain", "opus", inputs, source=about, lang=state.lang, depth=state.depth, limits=limits
            )
        elif len(state.candidates) > 1:
            self.ask(
                "That number exists in several of this repository's remotes. Which one?", state.candidates
            )
        else:
            self.gather(*threads.fetch(state.candidates[0], Repo(Path(state.root)) if state.root else None))

    def accept(self, task: Task, reply: Any) -> Json | None:
        state, source = self.state, self.state.source
        if source is None:
            state.candidates = [reply.answer]
            return None
        depth = page.DEPTHS[state.depth]
        find = functools.cache(lambda path, before: excerpts.find(self.folder, source, path, before=before))
        refuse(page.faults(reply, source, depth, state.lang, find))
        markdown = printable(page.render(reply, source, find))
        lines = markdown.count("\n")
        if depth.lines and lines > depth.lines:
            raise Faults([("", f"The page comes to {lines} lines. Cut it to {depth.lines}.")])
        output = self.folder / "explanation.md"
        write_atomically(output, markdown.encode())
        self.finish("complete", f"The explanation ({lines} lines) is in {output}", output=str(output))
        return {"output": str(output)}

    def abandon(self, task: Task) -> None:
        error = GearsError("abandoned", f"{task.id} got no usable reply. Start again.")
        self.finish("abandoned", "No explanation was written.", error)


def start(text: str, *, is_pasted: bool, lang: str, depth: str) -> Json:
    if not text.strip():
        raise UsageError("There is nothing to explain. Give a pull request, commit, branch, file or text.")
    if not re.fullmatch(r"[A-Za-z]{2,20}([-_][A-Za-z0-9]{1,8}){0,3}", lang):
        raise UsageError(f"{lang!r} is not a language code. Write --lang like en, de or pt-BR.")
    repo = Repo.around(Path.cwd())
    candidates = [] if is_pasted else threads.candidates(text.strip(), repo)
    root = str(repo.root) if repo else None
    state = ExplainState(lang=lang.replace("_", "-"), depth=depth, root=root, candidates=candidates)
    make_user_folder()
    explain = Explain(Explain.home(state.run), state)
    if len(candidates) == 1:
        explain.gather(*threads.fetch(candidates[0], repo))
    elif not candidates:
        explain.gather(*(sources.pasted(text) if is_pasted else sources.from_here(text.strip(), repo)))
    source = state.source
    if source and source.kind == "text" and not is_pasted and len(text.split()) == 1:
        warning = f"{one_line(text)} is no commit, branch or file here, so it is taken as pasted text."
        explain.warnings.append(warning)
    about = f"{source.kind.replace('_', ' ')} {source.title}".strip() if source else " or ".join(candidates)
    plan = [f"Source: {about}", f"Depth: {depth}. Language: {lang}."]
    return explain.started(plan, **({"source": source.kind} if source else {}))
