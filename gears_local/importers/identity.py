"""Which card each task is, so that importing again, or on another device, makes no second copy."""

import re
from itertools import count

from gears_local.importers.records import Source, Task
from gears_local.verbs.context import Context
from gears_schemas import ids, limits
from gears_schemas.merge import Entity, text

Marks = tuple[str, int | None, str]  # a key, when it was created, and a title


def card_title(task: Task) -> str:
    title = " ".join(task.title.split()) or task.key
    return title if len(title) <= limits.TITLE_CHARS else title[: limits.TITLE_CHARS - 1] + "…"


def cards_for(ctx: Context, source: Source, tasks: list[Task]) -> dict[Task, Entity]:
    """A card's id derives from the task's key and creation time, since sources use a key twice.

    Any one of a task's key prefix, creation time and title may change between imports. So a task is also
    the earlier card that it agrees with in the other two.
    """
    project = ctx.one_project().id
    marks = {task: (ids.folded(task.key), task.created, card_title(task)) for task in tasks}

    def derived(task: Task, copy: int = 0) -> str:
        return ids.derived(ids.CARD, project, source.format, marks[task][0], str(task.created), str(copy))

    first_choice = {task: derived(task) for task in tasks}
    earlier = _imported_before(ctx, project, source.format)
    ctx.replica.views.load(first_choice.values())
    chosen: dict[Task, str] = {}
    for task, id in first_choice.items():
        if earlier.get(id) == marks[task]:
            chosen[task] = id
            del earlier[id]

    for likeness in (_in_all, _in_key_and_time, _in_key_and_title, _but_for_prefix):
        candidates: dict[object, list[str]] = {}
        for id in sorted(earlier, reverse=True):
            candidates.setdefault(likeness(earlier[id]), []).append(id)
        for task in tasks if candidates else ():
            if task not in chosen and (alike := candidates.get(likeness(marks[task]))):
                chosen[task] = alike.pop()
                del earlier[chosen[task]]

    taken = {*chosen.values(), *earlier}
    copies: dict[str, count[int]] = {}
    for task in sorted((task for task in tasks if task not in chosen), key=lambda task: marks[task][2]):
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
        id: (ids.folded(text(base.get("data/imported/id"), "")), base.get("at"), text(base.get("title"), ""))
        for id, base in bases.items()
        if base.get("data/imported/from") == format
    }


def _in_all(marks: Marks) -> object:
    return marks


def _in_key_and_time(marks: Marks) -> object:
    return marks[:2]


def _in_key_and_title(marks: Marks) -> object:
    return marks[0], marks[2]


def _but_for_prefix(marks: Marks) -> object:
    return re.sub(r"^0+(?=\d)", "", marks[0].rpartition("-")[2]), *marks[1:]
