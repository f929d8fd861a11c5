"""What the pages need from whoever serves them: the server, or `gears web`."""

from typing import Protocol

from starlette.requests import Request
from starlette.responses import Response

from gears_local.verbs.context import Caller
from gears_schemas.errors import Json


class Visitor(Protocol):
    """A browser that was let in. Every method blocks."""

    csrf: str
    root: str  # the path that every page is under, with no slash at its end

    def call(self, workspace: str, verb: str, given: Json) -> Json: ...

    def version(self) -> int:
        """A number that changes with the record. `changes` streams it."""

    def changes(self) -> Response: ...

    def sync_status(self) -> Json | None:
        """None on the server."""

    def devices(self) -> list[Json]: ...

    def revoke(self, device: str) -> None: ...


class Door(Protocol):
    def admit(self, request: Request) -> Visitor | Response:
        """The visitor; or the answer for a browser that is not let in. It blocks."""

    def public_url(self, request: Request) -> str: ...


def developer(session: str, workspace: str) -> Caller:
    return Caller("user", session, workspace, source="user")
