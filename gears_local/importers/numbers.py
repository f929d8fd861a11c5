"""The numbers of imported cards. Commit messages and descriptions speak of them, so they stay where they can."""

import re
from collections import Counter

from gears_local.importers.records import Source, Task
from gears_local.importers.run import Run
from gears_local.verbs.card_keys import known_as
from gears_schemas import ids
from gears_schemas.folds.cards import keys
from gears_schemas.merge import Entity

# More digits than these are a hash that happens to have no letter.
_NUMBERED = re.compile(r"(.+)-([0-9]{1,6})(\.[0-9.]+)?")


def keep_numbers(run: Run, source: Source, cards: dict[Task, Entity], new: list[Task]) -> None:
    """A new card gets its task's number if that is free, and no number of the source is given again."""
    ctx, project = run.ctx, run.ctx.one_project()
    used = {
        number for (number,) in ctx.replica.rows("SELECT number FROM keys WHERE prefix = ?", project.prefix)
    }
    keyed = _numbered_for(project.prefix, source, cards, bool(used))
    numbers = {task: int(found[2]) for task, found in keyed.items() if not found[3]}
    live = set(source.tasks)
    uses = Counter(number for task, number in numbers.items() if task in live)
    repeats = Counter(ids.folded(task.key) for task in source.tasks)
    ops = []
    for task in new:
        card, number = cards[task], numbers.get(task)
        if number in used and any(id != card.id for id in known_as(ctx, task.key)[0]):
            run.notes.append(
                (task.ref, f"{task.key} is the key of another card here, so this one gets a new key.")
            )
        elif repeats[ids.folded(task.key)] > 1:
            run.notes.append((task.ref, f"Several tasks have the id {task.key[:80]}. Each gets a new key."))
        elif number and uses[number] == 1 and number not in used:
            ops.append(run.op("card.key", card.id, {"prefix": project.prefix, "number": number}))
    highest = max((int(found[2]) for found in keyed.values()), default=0)
    if new and highest > max([*used, *(op.data["number"] for op in ops if op.data)], default=0):
        # A key op reserves its number even though no card ever arrives for it.
        holder = ids.derived(ids.CARD, project.id, "reserved", str(highest))
        ops.append(run.op("card.key", holder, {"prefix": project.prefix, "number": highest}))
    run.store(ops)


def _numbered_for(
    prefix: str, source: Source, cards: dict[Task, Entity], has_keys: bool
) -> dict[Task, re.Match[str]]:
    """The tasks under the project's prefix; or under another, if the source is where the project's numbers began."""
    tasks = [*source.tasks, *source.deleted]
    keyed = {task: found for task in tasks if (found := _NUMBERED.fullmatch(task.key))}
    prefixes = {found[1].upper() for found in keyed.values()} - {"DRAFT"}  # drafts are counted apart
    were_kept = ((prefix, int(keyed[task][2])) in keys(card) for task, card in cards.items())
    is_one_count = len(keyed) == len(tasks) and len(prefixes) == 1
    theirs = prefixes.pop() if is_one_count and (not has_keys or any(were_kept)) else prefix
    return {task: found for task, found in keyed.items() if found[1].upper() == theirs}
