"""Running verbs on a replica. Devices and the server both come through here."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gears_local.store import search
from gears_local.store.replica import Replica
from gears_local.verbs import registry
from gears_local.verbs.authority import has_lapsed_claims, settle
from gears_local.verbs.context import Caller, Context
from gears_local.verbs.writer import World, Writer
from gears_schemas.errors import GearsError, Json

# Inputs that name a card, a desk item or an artifact, where a batch may say "@name" instead.
_REFERENCES = ("key", "id", "card", "parent", "fromDesk", "ref", "blockedBy", "unblock", "name", "artifacts")

Line = tuple[int, Any]  # a line's number, and its parsed JSON


class Record:
    """A replica that verbs can run on. Not for two threads at once."""

    keeps_pending = True  # its new ops wait for a server

    def __init__(self, replica: Replica, world: World | None = None) -> None:
        self.replica = replica
        self.world = world or World()

    def is_authority(self) -> bool:
        return not self.replica.setting("has_server")

    @contextmanager
    def reading(self) -> Iterator[Writer]:
        with self.replica.read():
            yield Writer(self.replica, self.world, self.keeps_pending)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """One transaction, which an authority ends with its decisions."""
        with self.replica.write():
            writer = Writer(self.replica, self.world, self.keeps_pending)
            yield writer
            if self.is_authority():
                settle(writer)

    @contextmanager
    def context(self, caller: Caller, project: str | None = None, writes: bool = True) -> Iterator[Context]:
        with self.writing() if writes else self.reading() as writer:
            yield Context(writer, caller, self.is_authority(), project)
            if writer.count and self.keeps_pending:
                self.replica.index(search.BACKLOG, files=False)

    def call(self, caller: Caller, name: str, given: Mapping[str, Any]) -> Json:
        verb = registry.verb(name)
        arguments = verb.arguments(given)
        if name == "search_record":
            self.replica.index()
        elif (
            name == "list_desk"
            and self.is_authority()
            and has_lapsed_claims(self.replica, self.world.clock())
        ):
            with self.writing():  # the decision tells the holder
                pass
        with self.context(caller, arguments.pop("project", None), verb.effect != registry.READS) as ctx:
            return verb.function(ctx, **arguments)

    def batch(self, caller: Caller, lines: Iterable[Line], project: str | None = None) -> Json:
        """Run all of these `{"verb", "input", "as"}` lines, or none."""
        results = []
        named: Json = {}
        with self.context(caller) as ctx:
            for number, line in lines:
                try:
                    results.append(self._run_line(ctx, line, named, project))
                except GearsError as error:
                    message = f"Line {number}: {error.message} No line of the batch was written."
                    raise GearsError(error.code, message, error.problems) from error
                if "as" in line:
                    named[f"@{line['as']}"] = results[-1].get("id") or results[-1].get("name")
        return {"results": results}

    def _run_line(self, ctx: Context, line: Any, named: Json, project: str | None) -> Json:
        if not (
            type(line) is dict
            and type(line.get("verb")) is str
            and type(line.get("input", {})) is dict
            and line.keys() <= {"verb", "input", "as"}
        ):
            raise GearsError(
                "invalid_input", 'Each line must be {"verb": NAME, "input": {...}}, perhaps with "as".'
            )
        verb = registry.verb(line["verb"])
        if verb.name == "wait_desk":
            raise GearsError("invalid_input", "A batch cannot wait. Call wait_desk by itself.")
        given = dict(line.get("input", {}))
        for name in _REFERENCES:
            if name in given:
                given[name] = _resolved(given[name], named)
        arguments = verb.arguments(given)
        if (project := arguments.pop("project", project)) != ctx.named_project:
            ctx.choose(project)
        if verb.name == "search_record":
            self.replica.index()
        ctx.now = ctx.writer.now()
        return verb.function(ctx, **arguments)


def _resolved(value: Any, named: Json) -> Any:
    if type(value) is list:
        return [item if type(item) is list else _resolved(item, named) for item in value]
    if not (type(value) is str and value.startswith("@")):
        return value
    if not named.get(value):
        raise GearsError("not_found", f'No earlier line made something with "as": "{value[1:80]}".')
    return named[value]
