"""Who is calling a verb, where, and what every verb needs in order to read and write as them."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from gears_local.store.database import each
from gears_local.verbs.writer import Writer
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json, near
from gears_schemas.merge import Entity
from gears_schemas.op import Op

BUILT_IN_AGENTS = {ids.USER: "user", ids.GEARS: "gears"}


class Device(Protocol):
    """What a device has and a server has not."""

    def shown(self, artifact: str) -> dict[int, tuple[str, str]]:
        """The revision and content hash in the artifact's file (0) and in its conflict files (1, 2, ...)."""

    def path_of(self, name: str) -> str: ...

    def git_position(self) -> Json: ...

    def sync_status(self) -> Json: ...


class Caller(NamedTuple):
    agent: str  # a label; the agent is added on its first write
    session: str  # tells apart the lines of work of one agent
    workspace: str  # a name
    project: str | None = None  # a name; None at a root
    platform: str | None = None
    host: str | None = None
    source: str = "agent"
    device: Device | None = None
    connection: str = ""  # tells apart a holder's conversations, where the door can


class Project(NamedTuple):
    id: str
    name: str
    prefix: str
    timezone: str
    workspace: str
    workspace_name: str

    @property
    def zone(self) -> tzinfo:
        if self.timezone == "UTC":
            return UTC
        import zoneinfo

        try:
            return zoneinfo.ZoneInfo(self.timezone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            return UTC


class Context:
    """Good for one transaction. `named_project` is the call's `project` input."""

    def __init__(
        self, writer: Writer, caller: Caller, is_authority: bool, named_project: str | None = None
    ) -> None:
        self.writer = writer
        self.replica = writer.replica
        self.caller = caller
        self.is_authority = is_authority
        self.now = writer.now()
        self.memo: dict[Any, Any] = {}  # for verbs that would ask the same many times in one batch
        self._labels = dict(BUILT_IN_AGENTS)
        self._transaction: str | None = None
        self.choose(named_project)

    # Projects and the workspace.

    @cached_property
    def projects(self) -> dict[str, Project]:
        return {row[0]: Project(*row) for row in self.replica.rows("SELECT * FROM projects")}

    def choose(self, named_project: str | None) -> None:
        """A call that names a project acts in it, and in its workspace."""
        self.named_project = named_project
        name = named_project or self.caller.project
        self.project = self.projects.get(ids.named(ids.PROJECT, name)) if name else None
        if named_project and not self.project:
            known = sorted(project.name for project in self.projects.values())
            raise GearsError(
                "unknown_project", f"There is no project {name!r}. There are: {', '.join(known)}."
            )
        own = ids.named(ids.WORKSPACE, self.caller.workspace)
        self.workspace = self.project.workspace if named_project and self.project else own
        self.folder = self.caller.device if self.workspace == own else None  # it shows its own workspace only

    def workspace_projects(self) -> list[Project]:
        return [p for p in self.projects.values() if p.workspace == self.workspace or p is self.project]

    def scope(self) -> list[Project]:
        """The projects that a read covers: this one, or at a root all of them."""
        return [self.project] if self.project else self.workspace_projects()

    def one_project(self) -> Project:
        """The project that a write goes to."""
        if self.project:
            return self.project
        known = ", ".join(sorted(project.name for project in self.workspace_projects()))
        advice = f"Name one with --project: {known}." if known else "Run `gears init` in a repository first."
        raise GearsError("project_needed", f"This needs a project. {advice}")

    def in_workspace(self) -> tuple[str, list[str]]:
        """SQL, and its values, for rows of this workspace or of a project that has joined it since."""
        projects = each(project.id for project in self.workspace_projects())
        return "(workspace = ? OR project IN (SELECT value FROM json_each(?)))", [self.workspace, projects]

    def project_name(self, id: str | None) -> str | None:
        return self.projects[id].name if id in self.projects else None

    @property
    def zone(self) -> tzinfo:
        return next((project.zone for project in self.scope()), UTC)

    # Agents.

    @cached_property
    def agent(self) -> str:
        label = names.checked_label(self.caller.agent, "an agent")
        id = self._agent_id(label) or ids.named(ids.AGENT, label)
        if id == ids.GEARS:
            raise GearsError("bad_name", "The label `gears` is kept for Gears' own notices. Choose another.")
        return id

    @cached_property
    def holder(self) -> str:
        return ids.derived("h", self.agent, self.caller.session)

    def _agent_id(self, label: str) -> str | None:
        """A label first meant the agent whose id derives from it, so that one wins."""
        derived = ids.named(ids.AGENT, label)
        if derived in BUILT_IN_AGENTS:
            return derived
        sql = "SELECT id FROM links WHERE kind = 'agent' AND target = ? ORDER BY id = ? DESC, id"
        found: str | None = self.replica.value(sql, ids.folded(label), derived)
        return found

    def find_agent(self, label: str) -> str:
        if id := self._agent_id(label.strip()):
            return id
        if ids.folded(label.strip()) == ids.folded(self.caller.agent):
            return self.agent
        known = [
            "user",
            *(name for (name,) in self.replica.rows("SELECT label FROM agents WHERE NOT archived")),
        ]
        advice = near(label, known) or f" There are: {', '.join(sorted(known)[:20])}."
        raise GearsError("unknown_agent", f"No agent is labelled {label[:80]!r}.{advice}")

    def label(self, agent: str | None) -> str | None:
        if not agent:
            return None
        if agent not in self._labels:
            found = self.replica.value("SELECT label FROM agents WHERE id = ?", agent)
            self._labels[agent] = found or (self.caller.agent.strip() if agent == self.agent else agent)
        return self._labels[agent]

    def forget_names(self) -> None:
        """After an agent or a project has changed."""
        self._labels = dict(BUILT_IN_AGENTS)
        self.__dict__.pop("projects", None)
        self.choose(self.named_project)

    # Writing.

    def write(self, kind: str, entity: str, data: Json, project: str | None = None, **header: Any) -> Op:
        """Add an op to this transaction, as the caller."""
        if self._transaction is None:
            self.introduce_agent()
            self.writer.holders.add(self.holder)
        op = self.writer.make(
            kind,
            entity,
            data,
            workspace=self.workspace,
            project=project or self.replica.entity(entity).born("project"),
            **{"agent": self.agent, "holder": self.holder, "txn": self._transaction, **header},
        )
        self.writer.store([op])
        self._transaction = self._transaction or op.id
        return op

    def edit(self, kind: str, entity: Entity, fields: Json, extra: Json | None = None) -> None:
        """Write these fields, replacing every value of them that is known here. None removes one."""
        if fields:
            self.write(kind, entity.id, fields | (extra or {}), replaces=entity.seen(fields))

    def part_ways(self) -> None:
        """What is written from here on commits with what came before, but is never parked along with it."""
        self._transaction = None

    def introduce_agent(self) -> None:
        if self.agent in BUILT_IN_AGENTS or self.replica.entity(self.agent).created:
            return
        about = present(label=self.caller.agent.strip(), platform=self.caller.platform, host=self.caller.host)
        self.writer.store(
            [self.writer.make("agent.create", self.agent, about, workspace=self.workspace, agent=self.agent)]
        )

    @cached_property
    def _parked(self) -> set[str]:
        return {id for (id,) in self.replica.db.rows("SELECT entity FROM parked CROSS JOIN ops USING (n)")}

    def parked(self, entity: str) -> bool | None:
        """True where the server refused a write to this entity, which so shows on this device alone."""
        return entity in self._parked or None

    # What this holder has read. It is local, and never syncs.

    @cached_property
    def _readers(self) -> list[str]:
        """A connection goes by what it has read itself, and otherwise by what its holder has."""
        own = [f"{self.holder} {self.caller.connection}"] if self.caller.connection else []
        return [*own, self.holder]

    def mark(self, what: str) -> str | None:
        return next(filter(None, (self.replica.marks.get(reader, what) for reader in self._readers)), None)

    def set_mark(self, what: str, value: str) -> None:
        for reader in self._readers:
            if self.replica.marks.get(reader, what) != value:
                self.replica.marks.set(reader, what, value)


def present(**values: Any) -> Json:
    """An object without its absent values."""
    return {name: value for name, value in values.items() if value is not None}


def choice(word: str, options: Sequence[str], what: str) -> str:
    """One of a fixed set of words, in any letter case."""
    if (chosen := word.strip().lower()) in options:
        return chosen
    problem = f"must be one of {', '.join(options)}"
    raise GearsError("invalid_input", f"The {what} {word[:80]!r} is not known.", [(what, problem)])


def filled(text: str, what: str) -> str:
    if not text.strip():
        raise GearsError(
            "invalid_input", f"The {what} is empty. Write something.", [(what, "must not be empty")]
        )
    return text


def sql_limit(limit: int) -> int:
    return limit or -1


def listing(name: str, shown: list[Json], total: int) -> Json:
    """A list that says how many there are, and how many it left out."""
    return {name: shown, "total": total, "omitted": total - len(shown)}


def by_id_prefix(ctx: Context, view: str, prefix: str) -> list[str]:
    """The ids in a view that begin with these four or more characters."""
    start = prefix.strip().lower()
    sql = f"SELECT id FROM {view} WHERE id >= ? AND id < ? LIMIT 10"
    return [id for (id,) in ctx.replica.rows(sql, start, start + "~")] if len(start) >= 4 else []
