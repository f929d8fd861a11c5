"""One request for a page: where it stands, the verbs that it calls, and the links that it makes."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import quote, urlencode

from gears_local.verbs.context import Project, present
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json
from sync_server.web.door import Visitor

PAGE = 50  # rows of a list


def _segment(workspace: str) -> str:
    """A name as one step of a path. Servers and browsers would undo a percent-encoded slash or dot."""
    return re.sub(r"[~/\\]|^\.", lambda found: f"~{ord(found[0]):02x}", workspace)


class Visit:
    """`path` is below the workspace, as in `cards/WEB-1`. `workspace` is empty until one is entered."""

    def __init__(self, visitor: Visitor, path: str, query: Mapping[str, str]) -> None:
        self.visitor = visitor
        self.path = path
        self.version = visitor.version()  # read first, so that a write during the rest is still news
        self.now = datetime.now(UTC)
        self.workspace = ""
        self.project: str | None = None
        self.zone: tzinfo = UTC
        self._query = {name: value.strip() for name, value in query.items() if value.strip()}
        self.projects: list[Json] = self.call("list_projects")["projects"]
        self.workspaces: dict[str, list[Json]] = {}
        spelled: dict[str, str] = {}
        for project in sorted(self.projects, key=lambda project: ids.folded(project["workspace"])):
            name = spelled.setdefault(ids.folded(project["workspace"]), project["workspace"])
            self.workspaces.setdefault(name, []).append(project)
        self._homes = {
            ids.folded(one["name"]): name for name, some in self.workspaces.items() for one in some
        }
        self.prefix_homes = {one["prefix"]: self.home_of(one["name"]) for one in self.projects}

    def enter(self, segment: str) -> None:
        """Take the workspace that the path names, and the project that the query names."""
        names = {ids.folded(_segment(name)): name for name in self.workspaces}
        self.workspace = names.get(ids.folded(segment), "")
        if not self.workspace:
            raise GearsError("not_found", f"There is no workspace {segment[:80]!r} in this record.")
        projects = self.workspaces[self.workspace]
        if named := self._query.pop("project", None):
            projects = [one for one in projects if ids.folded(one["name"]) == ids.folded(named)]
            if not projects:
                raise GearsError(
                    "not_found", f"The workspace {self.workspace} has no project {named[:80]!r}."
                )
            self.project = projects[0]["name"]
        self.zone = Project("", "", "", projects[0]["timezone"], "", "").zone

    def call(self, verb: str, /, **inputs: Any) -> Json:
        """Inputs that are None are left out."""
        return self.visitor.call(self.workspace, verb, present(**inputs))

    def scoped(self, verb: str, /, **inputs: Any) -> Json:
        """A read that keeps to the chosen project, if there is one."""
        return self.call(verb, project=self.project, **inputs)

    def paged(self, verb: str, /, **inputs: Any) -> Json:
        return self.scoped(verb, limit=PAGE, offset=self.offset, **inputs)

    def agent_labels(self) -> list[str]:
        return [agent["label"] for agent in self.call("list_agents")["agents"]]

    def query(self, name: str) -> str | None:
        return self._query.get(name)

    @property
    def offset(self) -> int:
        given = self._query.get("offset", "0")
        if not re.fullmatch(r"[0-9]{1,9}", given):
            raise GearsError("invalid_input", f"The link's offset, {given[:20]!r}, is not a whole number.")
        return int(given)

    # Links.

    def home_of(self, project: str | None) -> str | None:
        return self._homes.get(ids.folded(project or ""))

    def url(self, /, *steps: str, workspace: str | None = None, **query: Any) -> str:
        """Within the workspace, the chosen project stays chosen."""
        workspace = workspace or self.workspace
        query = {"project": self.project if workspace == self.workspace else None} | query
        path = "/".join(quote(str(step), safe="") for step in (_segment(workspace), *(steps or [""])))
        asked = urlencode({name: value for name, value in query.items() if value})
        return f"{self.visitor.root}/w/{path}" + (f"?{asked}" if asked else "")

    def link(self, section: str, name: str, project: str | None = None) -> str:
        """To something of that project, whichever workspace it is in."""
        return self.url(section, name, workspace=self.home_of(project))

    def here(self, /, *steps: str, **changes: Any) -> str:
        """This page, or another with the same filters. A change of filter starts from the first row again."""
        query: Json = self._query | ({"offset": None} if changes or steps else {}) | changes
        query.pop("workspace", None)
        return self.url(*(steps or self.path.split("/")), **query)
