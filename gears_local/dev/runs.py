"""`next` and `submit`: how a model is led through a workflow, one checked step at a time.

A run's whole state is one file, saved after each call, so a driver that dies or forgets simply asks again.
`submit` only checks and stores. All slow work is in `next`, where it is safe to interrupt and repeat.
"""

import json
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from gears_local.dev import clock, guide
from gears_local.dev.record import Recorder
from gears_local.dev.replies import Answer, Faults, Reply
from gears_local.dev.repo import Repo
from gears_local.render.text import fenced
from gears_local.system.files import decode, write_atomically
from gears_local.system.locks import FileLock
from gears_schemas.errors import GearsError, Json

ATTEMPTS = 3


class Task(BaseModel):
    id: str
    kind: str
    model: str
    inputs: dict[str, str]
    output: str | None
    details: Json
    refusals: int = 0


class RunState(BaseModel):
    run: str = Field(default_factory=lambda: os.urandom(4).hex())
    started: int = Field(default_factory=clock.now)
    tasks: list[Task] = []
    closed: dict[str, str] = {}  # task id: "accepted" or "abandoned"
    ending: Json | None = None


class _LeanSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


State = TypeVar("State", bound=RunState)


def load(folder: Path, kind: type[State]) -> State | None:
    path = folder / "run.json"
    try:
        return kind.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError as error:
        raise GearsError("damaged", f"{path} is damaged. Delete it, then start again.") from error


def save_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n")


def mutex(folder: Path) -> FileLock:
    """Held during each call, since a panel's members submit at the same moment."""
    return FileLock(folder / ".mutex")


class Workflow(ABC, Generic[State]):
    name: ClassVar[str]
    state_type: type[State]
    replies: ClassVar[Mapping[str, type[Reply]]]

    def __init__(self, folder: Path, state: State, recorder: Recorder | None = None) -> None:
        self.recorder = recorder or Recorder()
        self.folder = folder
        self.state = state
        self.warnings: list[str] = []

    @classmethod
    @abstractmethod
    def home(cls, run: str) -> Path:
        """The folder that holds the run."""

    @abstractmethod
    def advance(self) -> Json | None:
        """Take one step, given that no task is open. Returns a `wait` action if it is too early."""

    @abstractmethod
    def accept(self, task: Task, reply: Any) -> Json | None:
        """Raise `Faults` before changing anything, or else take the reply in and say what is notable."""

    @abstractmethod
    def abandon(self, task: Task) -> None:
        """Go on without the task."""

    def renew(self) -> None:
        """Called at each sign of life from the driver."""

    @classmethod
    @contextmanager
    def resume(cls, run: str, recorder: Recorder) -> Iterator[Self]:
        folder = cls.home(run)
        if folder.is_dir():
            with mutex(folder):
                state = load(folder, cls.state_type)
                if state and state.run == run:
                    yield cls(folder, state, recorder)
                    return
        raise GearsError(
            "unknown_run",
            f"There is no {cls.name} run {run}: the id is mistyped, or a later start replaced the run. "
            f"Begin a new one with `gears dev {cls.name} start`.",
        )

    def save(self) -> None:
        save_json(self.folder / "run.json", self.state.model_dump(mode="json"))

    def started(self, plan: list[str], **more: Any) -> Json:
        self.save()
        return {"run": self.state.run, "plan": plan, **more, "next": self._command("next")} | self._warned()

    def assign(
        self, kind: str, model: str, inputs: Mapping[str, Path], output: Path | None = None, **details: Any
    ) -> None:
        task = Task(
            id=f"{kind}-{len(self.state.tasks) + len(self.state.closed) + 1}",
            kind=kind,
            model=model,
            inputs={name: str(path) for name, path in inputs.items()},
            output=str(output) if output else None,
            details={name: value for name, value in details.items() if value not in (None, "", [])},
        )
        self.state.tasks.append(task)

    def ask(self, question: str, options: list[str], *, free: bool = False) -> None:
        """Put a question to the user. With `free`, the answer may be any text."""
        self.assign("ask", "user", {}, question=question, options=options, free_text=free)

    def finish(self, reason: str, summary: str, error: GearsError | None = None, **more: Any) -> None:
        ending = {"action": "done", "reason": reason, "summary": summary, **more}
        self.state.ending = ending | (error.to_json() if error else {})

    def next(self) -> Json:
        self.renew()
        action = None
        while not (action or self.state.tasks or self.state.ending):
            action = self.advance()
            self.save()
        return {"run": self.state.run} | (action or self.state.ending or self._open_tasks()) | self._warned()

    def submit(self, task_id: str, data: bytes) -> Json:
        if self.state.closed.get(task_id) == "accepted":
            return {"task": task_id, "accepted": True, "repeated": True}
        task = next((task for task in self.state.tasks if task.id == task_id), None)
        if task is None:
            status = "was abandoned" if task_id in self.state.closed else "is not a task of this run"
            raise GearsError("unknown_task", f"{task_id} {status}. Go on with `{self._command('next')}`.")
        self.renew()
        try:
            notes = self.accept(task, self._parse(task, data))
        except Faults as faults:
            raise self._count_refusal(task, faults) from None
        self._close(task, "accepted")
        return {"task": task_id, "accepted": True, **(notes or {})}

    def _parse(self, task: Task, data: bytes) -> Reply:
        try:
            reply = self._reply_type(task).model_validate_json(decode(data, "The reply"))
        except GearsError as error:
            raise Faults([("", error.message)]) from error
        except ValidationError as error:
            raise Faults((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors()[:50]) from error
        if isinstance(reply, Answer):
            options = {option.casefold(): option for option in task.details["options"]}
            if reply.answer.casefold() not in options and not task.details["free_text"]:
                raise Faults([("answer", f"Give one of: {', '.join(options.values())}.")])
            reply.answer = options.get(reply.answer.casefold(), reply.answer)
        return reply

    def _reply_type(self, task: Task) -> type[Reply]:
        return Answer if task.kind == "ask" else self.replies[task.kind]

    def _count_refusal(self, task: Task, faults: Faults) -> GearsError:
        task.refusals += 1
        if task.refusals < ATTEMPTS:
            self.save()
            advice = f"Put these right and submit again (attempt {task.refusals} of {ATTEMPTS}):"
            return GearsError("bad_reply", f"The reply to {task.id} was refused. {advice}", faults.problems)
        self.abandon(task)
        self._close(task, "abandoned")
        message = f"{task.id} is abandoned after {ATTEMPTS} refused replies. The run goes on without it."
        return GearsError("abandoned", message, faults.problems)

    def _close(self, task: Task, how: str) -> None:
        self.state.tasks.remove(task)
        self.state.closed[task.id] = how
        self.save()

    def _command(self, verb: str, *args: str) -> str:
        return shlex.join(["gears", "dev", self.name, verb, self.state.run, *args])

    def _warned(self) -> Json:
        return {"warnings": self.warnings} if self.warnings else {}

    def _open_tasks(self) -> Json:
        first = self.state.tasks[0]
        if first.kind == "ask":
            submit = self._command("submit", first.id)
            return {"action": "ask", "id": first.id, **first.details, "submit": submit}
        return {"action": "task", "tasks": [self._describe(task) for task in self.state.tasks]}

    def _describe(self, task: Task) -> Json:
        """The task as `next` gives it. Its brief says the same in one file, to hand to a sub-agent."""
        facts = task.model_dump(include={"inputs", "output", "details"}, exclude_none=True)
        schema = self._reply_type(task).model_json_schema(schema_generator=_LeanSchema)
        instructions = guide.instructions(self.name, task.kind)
        brief = self.folder / "work" / f"task-{task.id}.md"
        reply = brief.with_name(f"reply-{task.id}.json")
        submit = self._command("submit", task.id, str(reply))
        sections = [
            f"# Task {task.id}",
            instructions,
            "## Inputs, output and details",
            fenced(json.dumps(facts, indent=2, ensure_ascii=False), "json"),
            f"## Reply\n\nWrite one JSON object that fits this schema to {reply}",
            fenced(json.dumps(schema), "json"),
            "Then run this. If it lists faults, put them right and run it again. "
            f"A task is abandoned after {ATTEMPTS} refusals.",
            fenced(submit, "sh"),
        ]
        write_atomically(brief, "\n\n".join(sections).encode() + b"\n")
        head = {"id": task.id, "kind": task.kind, "model": task.model, "instructions": instructions}
        return head | facts | {"schema": schema, "brief": str(brief), "submit": submit}


class RepositoryWorkflow(Workflow[State]):
    """A workflow with one run at a time in each repository, kept in `target/.gear-NAME/`."""

    @classmethod
    def home(cls, run: str = "") -> Path:
        return Repo.here().root / "target" / f".gear-{cls.name}"

    @classmethod
    def make_home(cls) -> Path:
        """The folder ignores itself, whatever the repository's own rules."""
        folder = cls.home()
        write_atomically(folder / ".gitignore", b"*\n")
        return folder

    @cached_property
    def repo(self) -> Repo:
        return Repo(self.folder.parent.parent)


def progress(state: RunState) -> Json:
    """What `status` says of any run."""
    ended = {"reason": state.ending["reason"]} if state.ending else {}
    return {
        "run": state.run,
        "started": clock.iso(state.started),
        "open": [t.id for t in state.tasks],
    } | ended
