"""The layers merged: which servers and skills are visible from here. Every door asks this one class."""

import os
import shlex
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from gears_local.hub import secrets
from gears_local.hub.config import EMPTY, load_config
from gears_local.hub.places import GLOBAL, SELF_SKILLS, Scope, is_name, superpowers_folder
from gears_local.hub.servers import Server, read_approvals
from gears_local.hub.shared import SharedLayer
from gears_local.hub.skills import ALL_TOOLS, Skill, scan
from gears_schemas.errors import GearsError, Json, near


class Catalog:
    """Reads the config files at once, and everything else when it is first asked for.

    `named` says that the project was given by `--project`, so suggested commands must give it too.
    """

    def __init__(self, root: Path | None, *, named: bool = False, with_shared: bool = True) -> None:
        self.root = root
        self.folder = root or Path.cwd()
        self.user = load_config(GLOBAL)
        self.project = load_config(Scope(root)) if root else EMPTY
        self.warnings = [*self.user.warnings, *self.project.warnings]
        self.standing_in = self.folder if named else Path.cwd()  # a record may lie below the project's root
        self.shared = SharedLayer(self.standing_in if with_shared else None, self.warnings)
        self._project_option = ["--project", str(root)] if named else []

    def command(self, *words: str) -> str:
        """A hub command line that can be pasted into a shell."""
        return shlex.join(["gears", "hub", *self._project_option, *words])

    @property
    def disclosure(self) -> Json:
        chosen: Json = (self.user.data | self.project.data).get("disclosure", {})
        return {"core_skills": [], "strategy": "manual", "activation_threshold": 0.85} | chosen

    @property
    def categories(self) -> Json:
        resolution = self.user.data.get("resolution", {})
        given = resolution.get("categories", {}) if resolution.get("auto_deduplicate", True) else {}
        return {name: c | {"preferred": self._spelled(c.get("preferred", ""))} for name, c in given.items()}

    def _allows(self, kind: str, names: set[str]) -> bool:
        allowed = self.project.allowlist(kind)
        return allowed is None or any(name.casefold() in names for name in allowed)

    def _stacked(self, weaker: Iterable[Server], stronger: Iterable[Server]) -> dict[str, Server]:
        found = {server.key: server for server in weaker if self._allows("mcp_servers", {server.key})}
        for server in stronger:
            if server.layer == "project" and (other := found.get(server.key)):
                self.warnings.append(f"The project's server {server.id} replaces the {other.layer} one.")
            found[server.key] = server
        return dict(sorted(found.items()))

    @cached_property
    def _own_servers(self) -> dict[str, Server]:
        found = self._stacked(
            (Server(entry, "global", "global") for entry in self.user.servers),
            (Server(entry, "project", str(self.root)) for entry in self.project.servers),
        )
        for server in found.values():
            if places := secrets.Literals(server.definition).places:
                self.warnings.append(
                    f"Server {server.id} has a literal secret in {', '.join(places)}. "
                    "Replace it with a reference such as ${MY_TOKEN}."
                )
        return found

    @cached_property
    def servers(self) -> dict[str, Server]:
        """The visible servers by `key`, disabled and unapproved ones included."""
        return self._stacked(self.shared.servers, self._own_servers.values())

    def _spelled(self, server_id: str) -> str:
        """The id as the server's own entry spells it."""
        server = self.servers.get(server_id.strip().casefold())
        return server.id if server else server_id

    def server(self, server_id: str) -> Server:
        # The record is the weakest layer, so it is not opened for a server that a config file defines.
        if found := self._own_servers.get(key := server_id.casefold()) or self.servers.get(key):
            return found
        raise GearsError(
            "unknown_server",
            f"No server named {server_id[:80]} is available here.{near(server_id[:80], self.servers)} "
            f"`{self.command('status')}` lists those that are.",
        )

    @cached_property
    def _approvals(self) -> Json:
        return read_approvals()

    def is_approved(self, server: Server) -> bool:
        if server.layer == "global":
            return True
        return bool(self._approvals.get(server.origin, {}).get(server.id) == server.fingerprint())

    def launch(self, server_id: str) -> Json:
        """What it takes to connect. This is the only way to a backend, so scope and approval always hold."""
        server = self.server(server_id)
        if not server.enabled:
            raise GearsError(
                "disabled",
                f"Server {server.id} is disabled. Set `enabled: true` in its {server.layer} entry.",
            )
        if not self.is_approved(server):
            raise GearsError(
                "not_approved",
                f"Server {server.id} comes from the {server.layer} layer and is not approved on this device. "
                f"The user can review and allow it with `{self.command('approve', server.id)}`.",
            )
        return server.launch(self.folder)

    @property
    def user_skill_folders(self) -> list[Path]:
        listed = self.user.data.get("registry", {}).get("skills_dirs", ["skills", "~/.config/agents/skills"])
        folders = [GLOBAL.folder / os.path.expanduser(folder) for folder in listed]
        return list(dict.fromkeys(folders if GLOBAL.skills in folders else [GLOBAL.skills, *folders]))

    @property
    def skill_folders(self) -> list[tuple[Path, str]]:
        """Each directory with its layer, weakest first."""
        return [
            (Path(__file__).with_name("builtin"), "built-in"),
            (superpowers_folder() / "skills", "built-in"),
            *((folder, "global") for folder in self.user_skill_folders),
            *([(Scope(self.root).skills, "project")] if self.root else []),
        ]

    @cached_property
    def _bundles(self) -> list[Skill]:
        """Every bundle, weakest first, hidden and broken ones included."""
        found = self.shared.skills()
        for folder, layer in self.skill_folders:
            try:
                found += scan(folder, layer)
            except OSError as error:
                self.warnings.append(f"The skills in {folder} cannot be listed: {error.strerror}.")
        found.sort(key=lambda skill: ("built-in", "shared", "global", "project").index(skill.layer))
        return [self._respelled(skill) for skill in found if skill.names.isdisjoint(SELF_SKILLS)]

    def _respelled(self, skill: Skill) -> Skill:
        return skill._replace(bindings={self._spelled(name): tools for name, tools in skill.bindings.items()})

    @cached_property
    def _visible_bundles(self) -> list[Skill]:
        return [s for s in self._bundles if s.layer == "project" or self._allows("skills", s.names)]

    @property
    def broken(self) -> list[Skill]:
        return [skill for skill in self._visible_bundles if skill.broken]

    @cached_property
    def skills(self) -> list[Skill]:
        """The visible skills, sorted by name."""
        found = {skill.name.casefold(): skill for skill in self._visible_bundles if not skill.broken}
        self.warnings += (warning for skill in found.values() for warning in skill.warnings)
        # Hidden bundles count too: hiding a skill must not unlock all of its server's tools.
        spoken_for = {name for skill in self._bundles for name in (*skill.names, *skill.bindings)}
        for server in self.servers.values():
            if server.enabled and spoken_for.isdisjoint({server.id, server.key}):
                found[server.key] = self._generated(server)
        known = {name for skill in (*found.values(), *self._bundles) for name in skill.names}
        for name in self.disclosure["core_skills"]:
            if name.casefold() not in known:
                self.warnings.append(f"core_skills names {name}, which is not a skill.{near(name, found)}")
        return [found[name] for name in sorted(found)]

    def _generated(self, server: Server) -> Skill:
        waiting = "" if self.is_approved(server) else " It awaits the user's approval."
        description = f"All tools of the MCP server {server.id}.{waiting}"
        text = f"# {server.id}\n\n{description}\n"
        return Skill(
            server.id, server.layer, None, description, text, {server.id: [ALL_TOOLS]}, category="mcp"
        )

    def is_core(self, skill: Skill) -> bool:
        return skill.auto or any(name.casefold() in skill.names for name in self.disclosure["core_skills"])

    @property
    def core_skills(self) -> list[Skill]:
        return [skill for skill in self.skills if self.is_core(skill)]

    def skill(self, name: str) -> Skill:
        wanted = name.casefold()
        matches = [skill for skill in (*self.skills, *self.broken) if wanted in skill.names]
        if not matches:
            raise GearsError(
                "unknown_skill",
                f"No skill named {name[:80]} is available here. "
                f"`{self.command('list-skills')}` lists those that are.",
            )
        found = min(matches, key=lambda skill: (bool(skill.broken), skill.name.casefold() != wanted))
        if found.broken:
            raise GearsError("broken_skill", f"Skill {found.name} is broken. {self._explain_broken(found)}")
        return found

    def loose_ends(self) -> Iterator[str]:
        """What `status` adds to the warnings: broken bundles, and names that match nothing on this device."""
        skills = {name for skill in self._bundles for name in skill.names}
        for kind, known in (("mcp_servers", set(self.servers)), ("skills", skills | set(self.servers))):
            for name in self.project.allowlist(kind) or []:
                if name.casefold() not in known:
                    yield f"scope.{kind}.include names {name}, which is not registered."
        for name, category in self.categories.items() if not self.root else ():
            if category["preferred"].casefold() not in self.servers:
                yield f"Category {name} prefers no registered server, so its tools get default names."
        for skill in self.broken:
            yield f"Skill {skill.name} is broken. {self._explain_broken(skill)}"

    def _explain_broken(self, skill: Skill) -> str:
        return f"{skill.broken} To drop it: {self.repair(skill)}"

    def repair(self, skill: Skill) -> str:
        """The command that clears a broken bundle away. Agents are shown it, so it destroys nothing."""
        assert skill.path
        if skill.layer == "shared":
            return self.command("share", skill.name, "--kind", "skill", "--remove")
        if skill.layer == "built-in":
            return self.command("update", "superpowers")
        if is_name(skill.name) and skill.path.parent in (GLOBAL.skills, Scope(self.root).skills):
            return self.command("remove", "skill", skill.name, "--scope", skill.layer)
        return shlex.join(["mv", str(skill.path), str(skill.path.with_name(f".{skill.path.name}.broken"))])
