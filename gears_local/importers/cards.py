"""Writing tasks as cards."""

import re

import orjson

from gears_local.importers.identity import card_title, cards_for
from gears_local.importers.numbers import keep_numbers
from gears_local.importers.records import BLOCKER, PARENT, Link, Source, Task
from gears_local.importers.run import Run, as_newer, digest_of, item_ids
from gears_local.store import cycles, waits
from gears_local.verbs.card_reading import document
from gears_local.verbs.cards import unused_provisional_key
from gears_local.verbs.context import Context, present
from gears_local.verbs.shapes import Shape
from gears_schemas import card_input, ids, limits, names, shapes, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds.cards import OPEN_STATES, state_of
from gears_schemas.merge import Entity, moment

_CARD_BYTES = limits.OP_BYTES - 32 * limits.KB
_STORY = re.compile(r"(?ims)^[ >*_]*(as an? .{1,600}?)(?:\n\s*\n|\Z)")
_WAITS = {
    waits.BLOCKER: "a card blocks it",
    waits.ANCESTOR: "a card above it is blocked or in the backlog",
    waits.CHILD: "it has an open child",
    waits.QUESTION: "a question about it is open",
}


def write_cards(run: Run, source: Source) -> list[Json]:
    """Gives the tasks that are ready in only one of the source and Gears, each with the reason."""
    tasks = _those_that_fit(run, source.tasks)
    if not tasks and not source.deleted:
        return []
    cards = cards_for(run.ctx, source, [*tasks, *source.deleted])
    writer = _CardWriter(run, source, cards)
    new = [task for task in tasks if cards[task].created is None]
    for task in run.each(tasks):
        try:
            writer.write(task)
        except GearsError as error:
            run.skipped.append((task.ref, f"{task.key[:80]}: {error.message}"))
    for task in run.each(source.deleted):
        writer.drop(task)
    keep_numbers(run, source, cards, [task for task in new if cards[task].created])
    written = {task: cards[task] for task in tasks if cards[task].created}
    _note_cycles(run, writer.linked)
    return _ready_differences(run.ctx, written)


def _those_that_fit(run: Run, tasks: list[Task]) -> list[Task]:
    """Settled first, so that no card is linked to one that will never come."""
    fitting = []
    for task in tasks:
        content = [
            task.title,
            task.description,
            task.kept,
            task.labels,
            [each.text for each in task.criteria],
        ]
        if len(orjson.dumps(content)) < _CARD_BYTES:
            fitting.append(task)
        else:
            reason = f"It is over the {_CARD_BYTES // limits.KB} KB that a card holds. Shorten it."
            run.skipped.append((task.ref, reason))
    return fitting


def _is_outdated(task: Task, card: Entity) -> bool:
    return bool(task.updated and task.updated < moment(card.base.get("updatedAt")))


class _CardWriter:
    def __init__(self, run: Run, source: Source, cards: dict[Task, Entity]) -> None:
        self.run = run
        self.ctx = run.ctx
        self.source = source
        self.cards = cards
        self.linked: set[str] = set()
        self._elsewhere = self._links_to_earlier_imports(source)
        self._assignees = self._known_assignees(source)

    def write(self, task: Task) -> None:
        card = self.cards[task]
        existed = card.created is not None
        fields = self._fields(task, card)
        digest = digest_of(fields)
        ops = []
        if _is_outdated(task, card):
            self.run.notes.append((task.ref, "A newer state of it was imported before, and stays."))
        elif digest != card.base.get("digest"):
            fields |= self._own_fields(task, card, fields)
            ops.append(self.run.op("card.create", card.id, as_newer(card, fields, digest, task.updated)))
            self.linked.update([card.id] if task.links else ())
        ops += self.run.new_notes(task.ref, card, task.comments, task.created)
        self.run.store(ops)
        self.run.count("cards", existed, bool(ops))
        self.run.kinds["unshaped"] += bool(card.get("unshaped"))

    def drop(self, task: Task) -> None:
        """A record that was deleted at its source after it came in is dropped, and keeps its content."""
        card = self.cards[task]
        if card.created is None or card.base.get("digest") == "deleted" or _is_outdated(task, card):
            self.run.skipped.append((task.ref, "It is a tombstone: the record was deleted at its source."))
            return
        fields = card.base | present(state="dropped", updatedAt=task.updated, movedAt=task.updated)
        self.run.store([self.run.op("card.create", card.id, as_newer(card, fields, "deleted", task.updated))])
        self.run.count("cards", existed=True, changed=True)

    def _fields(self, task: Task, card: Entity) -> Json:
        """All that comes from the source, and so is the same on every device."""
        title = card_title(task)
        fields = present(
            title=title,
            type=task.type,
            state=task.state,
            priority=task.priority,
            description=task.description or None,
            assignee=task.assignee or None,
            external=task.external or None,
            at=task.created,
            updatedAt=task.updated,
            movedAt=task.closed or task.updated,
        )
        fields |= card_input.seeds(task.type)
        fields |= {f"labels/{ids.folded(label)}": True for label in task.labels}
        fields[f"aliases/{task.key}"] = True
        story = _STORY.search(task.description)
        if story and "asA" in (parts := card_input.parse_story(story[1].replace("**", ""))):
            fields |= {f"data/story/{part}": said for part, said in parts.items()}
        for id, criterion in zip(item_ids([each.text for each in task.criteria]), task.criteria, strict=True):
            fields[f"items/acceptance/{id}"] = criterion.text
            fields |= {f"done/{id}": True} if criterion.done else {}
        other_links = [
            f"{link.kind} {link.written}" for link in task.links if not self._link(link, card, fields)
        ]
        about = {"from": self.source.format, "id": task.key} | present(
            tracker=self.source.project or None,
            title=task.title if task.title not in (title, "") else None,
            updated=task.updated and times.iso(task.updated),
            closed=task.closed and times.iso(task.closed),
            links=other_links or None,
        )
        kept = {
            f"{name} (source)" if name in about or name in ("", "tracker") else name: value
            for name, value in task.kept.items()
        }
        return fields | {f"data/imported/{name}": value for name, value in (about | kept).items()}

    def _link(self, link: Link, card: Entity, fields: Json) -> bool:
        """Adds a link that Gears has a field for. False if it can only be kept as text."""
        other = self.cards[link.target].id if link.target in self.cards else self._elsewhere.get(link.written)
        if other in (None, card.id):
            return False
        if link.kind == BLOCKER:
            fields[f"blockedBy/{other}"] = True
            return True
        return link.kind == PARENT and fields.setdefault("parent", other) == other

    def _own_fields(self, task: Task, card: Entity, fields: Json) -> Json:
        """What depends on this record: the assignee's id, the card's earlier keys, and its shape."""
        ctx, project = self.ctx, self.ctx.one_project()
        own = {name: value for name, value in card.base.items() if name.startswith("aliases/")}
        own |= present(provisional=card.base.get("provisional"))
        if task.assignee:
            own["assignee"] = self._assignee(task)
        if card.created is None and not ctx.is_authority:
            own["provisional"] = unused_provisional_key(ctx, project.prefix, card.id)
        draft = Entity(card.id)
        draft.base, draft.created = fields | {"assignee": None}, {"project": project.id}
        checked = document(ctx, draft) | present(assignee=task.assignee or None)
        if shapes.problems(Shape(ctx, f"card-{task.type}").schema, checked):
            own["unshaped"] = True
        return own

    def _known_assignees(self, source: Source) -> dict[str, str]:
        known = {}
        for name in {task.assignee for task in source.tasks if task.assignee}:
            try:
                known[name] = self.ctx.find_agent(name.lstrip("@"))
            except GearsError:
                continue
        return known

    def _assignee(self, task: Task) -> str:
        """Whoever has open work becomes an agent. On a closed card the bare name will do."""
        if task.assignee not in self._assignees and task.state in OPEN_STATES:
            try:
                label = names.checked_label(task.assignee.lstrip("@"), "an agent")
            except GearsError:
                return task.assignee
            id = self._assignees[task.assignee] = ids.named(ids.AGENT, label)
            if self.ctx.replica.entity(id).created is None:
                self.run.store([self.run.op("agent.create", id, {"label": label})])
        return self._assignees.get(task.assignee) or task.assignee.lstrip("@")

    def _links_to_earlier_imports(self, source: Source) -> dict[str, str]:
        """A link that leads out of this source may name a card that another file brought in."""
        sql = "SELECT id FROM links JOIN cards USING (id) WHERE kind = 'alias' AND target = ? AND project = ?"
        dangling = {link.written for task in source.tasks for link in task.links if link.target is None}
        found = {
            key: self.ctx.replica.rows(sql, ids.folded(key), self.ctx.one_project().id) for key in dangling
        }
        return {key: rows[0][0] for key, rows in found.items() if len(rows) == 1}


def _note_cycles(run: Run, linked: set[str]) -> None:
    replica = run.ctx.replica
    if linked:
        replica.views.flush()
        before = replica.setting("cycles") or ""
        replica.set("cycles", cycles.with_those_through(replica.db, linked, before))
        if replica.setting("cycles") != before:
            run.notes.append(("links", "Some cards wait for each other. `gears status` names them."))


def _ready_differences(ctx: Context, written: dict[Task, Entity]) -> list[Json]:
    sql = "SELECT id, waits FROM cards WHERE project = ? AND state = 'todo'"
    waiting = dict(ctx.replica.rows(sql, ctx.one_project().id))
    found = []
    for task, card in written.items():
        if task.state != "todo" or state_of(card) != "todo" or task.ready != bool(waiting[card.id]):
            continue
        causes = [cause for bit, cause in _WAITS.items() if waiting[card.id] & bit]
        reason = f"not ready: {', and '.join(causes)}" if causes else "ready: what blocks it is closed here"
        found.append({"ref": task.key, "ready": not causes, "reason": reason})
    return found
