"""The inputs of `create_card` and `update_card`, turned into the flat fields that their ops hold."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gears_local.verbs.card_keys import find_card
from gears_local.verbs.context import Context, choice, filled, present
from gears_schemas import card_input, ids, limits, names
from gears_schemas.errors import GearsError, Json, near
from gears_schemas.folds import cards
from gears_schemas.merge import SETS

Words = list[str] | None


class Changes:
    """The fields to write over those of `current`. Faults are gathered for one refusal to list."""

    def __init__(self, ctx: Context, current: Json) -> None:
        self.ctx = ctx
        self.current = current
        self.fields: Json = {}
        self.faults: list[tuple[str, GearsError]] = []

    @contextmanager
    def gathering(self, path: str) -> Iterator[None]:
        try:
            yield
        except GearsError as error:
            self.faults.append((path, error))

    def refuse_faults(self) -> None:
        if len(self.faults) == 1:
            raise self.faults[0][1]
        if self.faults:
            problems = [
                one for path, error in self.faults for one in error.problems or [(path, error.message)]
            ]
            raise GearsError(
                "invalid_input", "The card's fields are not right. Nothing was written.", problems
            )

    def plain(self, **given: str | int | None) -> None:
        """Empty text clears a field that can be cleared."""
        for field, value in present(**given).items():
            with self.gathering(field):
                cleared = value == "" and field in card_input.CLEARABLE
                self.fields[field] = None if cleared else self._stored(field, value)

    def _stored(self, field: str, value: str | int) -> str | int:
        if isinstance(value, int):
            if value > 4:
                raise card_input.wrong_priority(value)
            return value
        if field == "title":
            if len(value) > limits.TITLE_CHARS:
                problem = ("title", f"is over {limits.TITLE_CHARS} characters")
                raise GearsError("invalid_input", "Put the rest of the title in the description.", [problem])
            return value.strip()
        if field == "type" and value.strip().lower() == "epic":
            problem = ("type", f"must be one of {', '.join(cards.TYPES)}")
            advice = "An epic is any card with children: create each child with --parent KEY."
            raise GearsError("invalid_input", advice, [problem])
        if field in ("type", "state"):
            return choice(value, cards.TYPES if field == "type" else cards.STATES, field)
        if field == "parent":
            return find_card(self.ctx, value).id
        return self.ctx.find_agent(value) if field == "assignee" else value

    def members(self, name: str, added: Words, removed: Words = None, replace: bool = False) -> None:
        """Change one of the sets. With `replace`, it ends up holding only what is added."""
        if added is None and not removed:
            return
        held = {ids.folded(f): f for f, there in self.current.items() if there and f.startswith(SETS)}
        if replace and added is not None:
            self.fields |= {field: None for field in held.values() if field.startswith(f"{name}/")}
        for there, members in ((None, removed), (True, added)):
            given = members or []
            for member in ",".join(given).split(",") if name == "blockedBy" and given else given:
                with self.gathering(name):
                    field = self._member(name, member, held)
                    self.fields[held.get(ids.folded(field), field)] = there

    def _member(self, name: str, member: str, held: dict[str, str]) -> str:
        if name == "labels":
            return f"labels/{ids.folded(filled(member, 'label').strip())}"
        if name == "artifacts":
            return f"artifacts/{names.checked_artifact_name(member)}"
        # A blocker that has not arrived shows as its id, and must still be removable.
        return held.get(f"blockedby/{member}") or f"blockedBy/{find_card(self.ctx, member).id}"

    def data(
        self,
        new_item_id: Callable[[], str],
        card_data: Json | None,
        settings: Json | None,
        story: str | None,
        accept: Words,
        source: str | None,
        replace: bool = False,
    ) -> None:
        def merge(data: Json | None, replacing: bool = False) -> None:
            if data:
                self.fields |= card_input.flatten(data, self.current | self.fields, new_item_id, replacing)

        with self.gathering("cardData"):
            merge(card_data, replace)
            merge(present(story=story))
            merge(settings and card_input.nested(settings))
            merge(present(acceptance=accept))
        if source or "source" in self.fields:
            with self.gathering("source"):
                named = source or str(self.fields.pop("source"))
                self.fields["source"] = choice(named, ("agent", "user"), "source")

    def criteria(self, remove: list[int], tick: list[int], untick: list[int]) -> None:
        """Numbers count from 1 through the criteria that the card has, and on through those being added."""
        held = card_input.item_ids("acceptance", self.current)
        held += [id for id in card_input.item_ids("acceptance", self.fields) if id not in held]
        with self.gathering("acceptance"):
            if wrong := [number for number in (*remove, *tick, *untick) if not 1 <= number <= len(held)]:
                raise GearsError("not_found", f"There is no criterion {wrong[0]}: this card has {len(held)}.")
            self.fields |= {f"items/acceptance/{held[number - 1]}": None for number in remove}
            self.fields |= {f"done/{held[number - 1]}": None for number in untick}
            self.fields |= {f"done/{held[number - 1]}": True for number in tick}

    def unset(self, name: str) -> None:
        fields = {name: None} if name in card_input.CLEARABLE else card_input.removal(name, self.current)
        self.fields |= fields
        if not fields:
            sections = (".".join(path.split("/")[1:]) for path in self.current if path.startswith("data/"))
            advice = near(name, [*card_input.CLEARABLE, *sections])
            fault = GearsError("not_found", f"This card has no {name[:80]!r} to remove.{advice}")
            self.faults.append(("unset", fault))
