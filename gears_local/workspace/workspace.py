"""An open workspace. Every local door calls the verbs through this."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gears_local.store.replica import Replica
from gears_local.system.home import host_name
from gears_local.verbs import registry
from gears_local.verbs.context import Caller, Context
from gears_local.verbs.record import Line, Record
from gears_local.verbs.writer import World
from gears_local.workspace import credentials, identity
from gears_local.workspace.device import LocalDevice
from gears_local.workspace.place import (
    BINDING_FILE,
    Place,
    committed_folder,
    find_place,
    project_folder,
    standing_at,
)
from gears_local.workspace.wake import wake
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json

if TYPE_CHECKING:
    from gears_local.folder.passes import Folder
    from gears_local.workspace.link import Link

_READ_FILES = ("fetch_artifact", "get_brief")
_USE_FILES = {
    *_READ_FILES,
    *(name for name, (_, effect) in registry.VERBS.items() if effect == registry.FILES),
}


def open_workspace(
    path: str | Path = ".", *, agent: str | None = None, project: str | None = None
) -> "Workspace":
    """The workspace that this folder belongs to. Each verb is a method: `workspace.create_card(title=...)`."""
    if not os.path.isdir(path):
        raise GearsError("no_workspace", f"{path} is not a folder.")
    workspace = bound_workspace(Path(path), agent, project)
    if workspace:
        return workspace
    is_clone = (committed_folder(project_folder(path), standing_at(path)[1]) / BINDING_FILE).is_file()
    if is_clone and credentials.from_environment():
        from gears_local.workspace.init import init_project

        init_project(Path(path), instruct=False)
        if workspace := bound_workspace(Path(path), agent, project):
            return workspace
    cause = (
        f"has a {BINDING_FILE}, and is not set up on this machine yet"
        if is_clone
        else "is in no Gears workspace"
    )
    raise GearsError("no_workspace", f"{os.path.abspath(path)} {cause}. Run `gears init` there.")


def bound_workspace(folder: Path, agent: str | None = None, project: str | None = None) -> "Workspace | None":
    """An `init` that was refused leaves a replica with no name, where a write would be lost to the next one."""
    place = find_place(folder)
    workspace = Workspace(place, agent, project) if place else None
    if workspace and not workspace.caller.workspace:
        workspace.close()
        return None
    return workspace


class Workspace:
    """For one thread at a time. Any number can be open on one folder, in any number of processes."""

    def __init__(
        self, place: Place, agent: str | None = None, project: str | None = None, world: World | None = None
    ) -> None:
        self.place = place
        self.replica = Replica(place.database)
        self.record = Record(self.replica, world)
        self.device = LocalDevice(place, self.record)
        self.named_agent, self._named_project = agent, project
        self.pause: Callable[[float], None] = time.sleep  # a door ends a wait by raising from here
        self.refresh()

    def refresh(self) -> None:
        """Work out who calls, and from which project. Binding or joining can change both."""
        with self.replica.read():
            setting = self.replica.setting
            label, platform = identity.acting_agent(self.named_agent, setting("agent"))
            project, folder = self._bound_project()
            self.project_top, self._rebound = folder, setting("rebound")
            self.caller = Caller(
                label,
                identity.session(self.place),
                setting("workspace") or "",
                project,
                platform,
                host_name(),
                "user" if ids.folded(label) == "user" else "agent",
                self.device,
            )
            learns_of_server = (
                folder
                and self.record.is_authority()
                and _says_server(committed_folder(folder, self.place.checkout))
            )
        self.__dict__.pop("folder", None)
        if learns_of_server:  # another device joined one, and committed that
            with self.replica.write():
                self.replica.set("has_server", 1)

    def keep_up(self) -> bool:
        """Refresh if another process has given this folder another project or workspace, and say so."""
        is_behind = self.replica.setting("rebound") != self._rebound
        if is_behind:
            self.refresh()
        return bool(is_behind)

    def _bound_project(self) -> tuple[str | None, Path | None]:
        start, root = self.place.start, self.place.root
        for folder in (start, *start.parents):
            if name := self.replica.setting(self.place.project_setting(folder)):
                return name, folder
            if folder == root:
                break
            if os.path.exists(f"{folder}/{BINDING_FILE}"):  # a repository that was moved, or only cloned
                from gears_local.workspace.binding_file import read_binding

                name = read_binding(folder).get("project", "")
                if self.replica.entity(ids.named(ids.PROJECT, name)).created:
                    return name, folder
        return None, None

    def close(self) -> None:
        if "link" in self.__dict__:
            self.link.close()
        self.replica.close()

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def folder(self) -> "Folder":
        from gears_local.folder.passes import Folder

        return Folder(self.record, self.caller, self.device.disk)

    @cached_property
    def link(self) -> "Link":
        from gears_local.workspace.link import Link

        return Link(self)

    def __getattr__(self, name: str) -> Callable[..., Json]:
        if name not in registry.VERBS:
            raise AttributeError(f"A workspace has no verb or attribute {name!r}.")
        return lambda **given: self.call(name, {registry.camel(key): value for key, value in given.items()})

    def call(self, name: str, given: Mapping[str, Any] | None = None) -> Json:
        """Run one verb, with its input as JSON. The result is what the command prints with --json."""
        self.keep_up()
        given = dict(given or {})
        verb = registry.verb(name)
        if self._named_project:
            given.setdefault("project", self._named_project)
        with self.as_a_job(verb.effect != registry.READS):
            if name in ("claim_card", "wait_desk"):
                from gears_local.workspace import waiting

                verb.arguments(given)
                return waiting.claim(self, given) if name == "claim_card" else waiting.wait_desk(self, given)
            if verb.effect == registry.FILES:
                named = (str(given[key]) for key in ("name", "to", "supersedes") if key in given)
                return self._with_files(tuple(map(ids.folded, named)) or None, lambda: self.run(name, given))
            if name in _READ_FILES:
                self._take_in_edits(verb.arguments(given).get("name"))
            result = self.run(name, given)
        if name == "create_card" and result.get("provisional"):
            from gears_local.workspace import waiting

            return waiting.with_its_key(self, result)
        return result

    def run(self, name: str, given: Mapping[str, Any]) -> Json:
        """The verb alone, with no folder pass and no waiting."""
        with self._waking():
            return self.record.call(self.caller, name, given)

    def batch(self, lines: Iterable[Json | Line]) -> Json:
        """Run all of these `{"verb", "input", "as"}` lines, or none. A line may come with its number."""
        numbered = [line if isinstance(line, tuple) else (n, line) for n, line in enumerate(lines, 1)]

        def run() -> Json:
            with self._waking():
                return self.record.batch(self.caller, numbered, self._named_project)

        self.keep_up()
        with self.as_a_job(True):
            if any(type(line) is dict and str(line.get("verb")) in _USE_FILES for _, line in numbered):
                return self._with_files(None, run)
            return run()

    @contextmanager
    def transaction(self) -> Iterator[Context]:
        """For writing ops that no verb writes: all or nothing, as this workspace's caller."""
        with self._waking(), self.record.context(self.caller, self._named_project) as ctx:
            yield ctx

    @contextmanager
    def reading(self) -> Iterator[Context]:
        with self.record.context(self.caller, self._named_project, writes=False) as ctx:
            yield ctx

    def sync(self, progress: Callable[[int, int], None] | None = None, *, patient: bool = False) -> Json:
        """One pass: scan the files, push, pull, write the files."""
        self.keep_up()
        return self.link.sync(progress, patient)

    def follow_session(self, **filters: str | None) -> Iterator[Json]:
        """Each entry that reaches this replica from now on. The filters are `kind`, `by` and `card`."""
        from gears_local.workspace import waiting

        return waiting.new_entries(self, self.replica.log.newest(), filters)

    @contextmanager
    def _waking(self) -> Iterator[None]:
        before = self.replica.db.connection.total_changes
        yield
        if self.replica.db.connection.total_changes != before:
            wake(self.place.gearbox)

    def _take_in_edits(self, name: str | None) -> None:
        """Before a read of that artifact; or, with none, of those in a brief."""
        projects = (project for (project,) in self.replica.db.rows("SELECT name FROM projects"))
        wanted = [
            one for one in ([name] if name else names.briefed(projects)) if not names.artifact_name_fault(one)
        ]
        if self.device.may_hold_edits(ids.named(ids.WORKSPACE, self.caller.workspace), wanted):
            with self._waking():
                self.folder.run(tuple(map(ids.folded, wanted)), write=False, patient=True)

    def _with_files(self, only: tuple[str, ...] | None, run: Callable[[], Json]) -> Json:
        """† Scan first, so that a hand edit is never passed over, and nothing unseen is replaced."""
        with self._waking(), self.folder.lock:
            self.folder.run(only, write=False)
            result = run()
            try:
                refused = self.folder.run(only).refused
            except (OSError, GearsError) as error:  # a failure would invite a retry, which doubles an append
                cause = error.strerror if isinstance(error, OSError) else error.code
                advice = "`gears sync` writes it, or says why not."
                return result | {
                    "warning": f"It is saved, but its file could not be written: {cause}. {advice}"
                }
        if reason := refused.get(result.get("name", "")):
            result["warning"] = (
                f"The file was left as it is, since it holds an edit that was refused: {reason}"
            )
        return result

    @contextmanager
    def as_a_job(self, writes: bool) -> Iterator[None]:
        """With GEARS_URL and GEARS_TOKEN set, the replica may not outlive the command: sync before and after."""
        if "GEARS_TOKEN" not in os.environ or not credentials.from_environment():
            yield
            return
        with self.link.around_a_job(writes):
            yield


def _says_server(folder: Path) -> bool:
    """Parsing YAML costs more than a command may, so the file is only parsed if it can say so."""
    try:
        text = (folder / BINDING_FILE).read_bytes().lower()
    except FileNotFoundError:
        return False
    if b"server" not in text or not re.search(rb"server['\"]?\s*:(?!\s*(false|no|off)\b)", text):
        return False
    from gears_local.workspace.binding_file import read_binding

    return bool(read_binding(folder)["server"])
