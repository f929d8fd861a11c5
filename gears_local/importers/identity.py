"""Which card each task is, so that importing again, or on another device, makes no second copy."""

import re
from collections import Counter
from itertools import count
from operator import attrgetter
from typing import NamedTuple

from gears_local.importers.records import Source, Task
from gears_local.verbs.context import Context
from gears_schemas import ids, limits, times
from gears_schemas.merge import Entity, text

_DAY = 86_400 * times.SECOND


class Marks(NamedTuple):
    key: str
    created: int | None
    title: str
    project: str  # the source's name for itself, if it has one

    @property
    def number(self) -> str:
        """The key without its prefix. Drafts are counted apart, so theirs stays."""
        if self.key.startswith("draft-"):
            return self.key
        last = self.key.rpartition("-")[2]
        return re.sub(r"^0+(?=\d)", "", last) if re.search(r"\d", last) else self.key.split("-", 1)[-1]

    @property
    def has_time_of_day(self) -> bool:
        return bool(self.created and self.created % _DAY)

    @property
    def birth(self) -> str:
        """Two trackers may well each make a task 1 on one day, but hardly in one minute."""
        return str(self.created) if self.has_time_of_day else f"{self.created} {self.project}"

    @property
    def lasting_name(self) -> str:
        return self.number if self.has_time_of_day or self.project else self.key


def card_title(task: Task) -> str:
    title = " ".join(task.title.split()) or task.key
    return title if len(title) <= limits.TITLE_CHARS else title[: limits.TITLE_CHARS - 1] + "…"


def cards_for(ctx: Context, source: Source, tasks: list[Task]) -> dict[Task, Entity]:
    """A card's id derives from the task's number and birth, since sources reuse keys and change prefixes.

    From the key alone, two clones' different task 42 would become one card when their devices meet, and one
    task would vanish. No derived id outlasts every change, so a task is also the earlier card most like it.
    """
    project = ctx.one_project().id
    marks = {
        task: Marks(ids.folded(task.key), task.created, card_title(task), source.project) for task in tasks
    }
    keys = {(each.lasting_name, each.birth, each.key) for each in marks.values()}
    sharers = Counter(key[:2] for key in keys)

    def derived(task: Task, copy: int = 0) -> str:
        own = marks[task]
        name = own.lasting_name if sharers[own.lasting_name, own.birth] == 1 else own.key
        return ids.derived(ids.CARD, project, source.format, name, own.birth, str(copy))

    first_choice = {task: derived(task) for task in tasks}
    earlier = _imported_before(ctx, project, source.format)
    ctx.replica.views.load(first_choice.values())
    chosen: dict[Task, str] = {}
    for task, id in first_choice.items():
        if earlier.get(id) == marks[task]:
            chosen[task] = id
            del earlier[id]

    for likeness, is_confirmed in _LIKENESSES:
        candidates: dict[object, list[str]] = {}
        for id in sorted(earlier, reverse=True):
            candidates.setdefault(likeness(earlier[id]), []).append(id)
        for task in tasks if candidates else ():
            alike = None if task in chosen else candidates.get(likeness(marks[task]))
            if alike and (not is_confirmed or is_confirmed(earlier[alike[-1]], marks[task])):
                chosen[task] = alike.pop()
                del earlier[chosen[task]]

    taken = {*chosen.values(), *earlier}
    copies: dict[str, count[int]] = {}
    for task in sorted((task for task in tasks if task not in chosen), key=lambda task: marks[task].title):
        id = first_choice[task]
        while id in taken:
            id = derived(task, next(copies.setdefault(first_choice[task], count(1))))
        chosen[task] = id
        taken.add(id)
    return {task: ctx.replica.entity(chosen[task]) for task in tasks}


def _imported_before(ctx: Context, project: str, format: str) -> dict[str, Marks]:
    sql = "SELECT DISTINCT id FROM links JOIN cards USING (id) WHERE kind = 'alias' AND project = ?"
    found = [id for (id,) in ctx.replica.rows(sql, project)]
    ctx.replica.views.load(found)
    bases = {id: ctx.replica.entity(id).base for id in found}
    return {
        id: Marks(
            ids.folded(text(base.get("data/imported/id"), "")),
            base.get("at"),
            text(base.get("title"), ""),
            text(base.get("data/imported/tracker"), ""),
        )
        for id, base in bases.items()
        if base.get("data/imported/from") == format
    }


def _was_renumbered(old: Marks, new: Marks) -> bool:
    """A draft that became a task or the reverse; or a time so exact that no other task can share it."""
    is_promoted = old.key.startswith("draft-") != new.key.startswith("draft-")
    return is_promoted or bool(new.created and new.created % times.SECOND)


def _was_rounded(old: Marks, new: Marks) -> bool:
    """A tracker that moves to another database may lose the fractions of its seconds."""
    return new.has_time_of_day and abs((old.created or 0) - (new.created or 0)) < times.SECOND


# The marks that a task and an earlier card must share, the surest first, and what else must hold of the two.
_LIKENESSES = (
    (attrgetter("key", "created", "title"), None),
    (attrgetter("key", "birth"), None),
    (attrgetter("key", "title", "project"), None),
    (attrgetter("number", "created", "title"), None),
    (attrgetter("birth", "title"), _was_renumbered),
    (attrgetter("key"), _was_rounded),
)
