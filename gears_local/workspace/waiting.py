"""The verbs that wait: for the authority's answer, for a card, or for something on the desk."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gears_local.verbs.card_reading import card_json, content_version
from gears_local.workspace.wake import is_daemon_running
from gears_schemas.errors import GearsError, Json

if TYPE_CHECKING:
    from gears_local.workspace.workspace import Workspace

KEY_SECONDS = 0.25
CLAIM_SECONDS = 2
_DAEMON_SECONDS = 0.25  # for it to bring the answer to a claim, before the caller asks the server itself
_ASK_SERVER_SECONDS = 1  # between pulls, when no daemon listens for this device


def await_change(workspace: "Workspace", since: int, deadline: float, pull: bool = True) -> bool:
    """Wait for the replica to hold ops after number `since`, or for `time.monotonic()` to reach the deadline."""
    pause, pull_at = 0.001, 0.0
    pull = pull and not workspace.record.is_authority()
    while workspace.replica.log.newest() == since:
        now = time.monotonic()
        if pull and now >= pull_at and not is_daemon_running(workspace.place.gearbox):
            workspace.link.try_briefly(min(CLAIM_SECONDS, max(deadline - now, 0.5)))
            pull_at = time.monotonic() + _ASK_SERVER_SECONDS
        elif now >= deadline:
            return False
        else:
            workspace.pause(min(pause, deadline - now))
            pause = min(pause * 1.3, 0.05)
    workspace.pause(0)  # a wait that was called off must not go on to claim
    return True


def _has_connected_daemon(workspace: "Workspace") -> bool:
    return is_daemon_running(workspace.place.gearbox) and not workspace.replica.setting("sync_error")


def with_its_key(workspace: "Workspace", card: Json) -> Json:
    """A new card with its number, if a connected daemon brings that in time."""
    deadline = time.monotonic() + KEY_SECONDS * _has_connected_daemon(workspace)
    while True:
        since = workspace.replica.log.newest()
        with workspace.reading() as ctx:
            if "keys" in (entity := ctx.replica.entity(card["id"])).extra:
                return card_json(ctx, entity) | {
                    "version": content_version(entity),
                    "offered": card["offered"],
                }
        if time.monotonic() >= deadline or not await_change(workspace, since, deadline, pull=False):
            return card


def claim(workspace: "Workspace", given: Json) -> Json:
    """Ask, and hear the authority. A loser with no key in mind asks for the next card."""
    deadline = time.monotonic() + given.get("wait", 0)
    is_online = not workspace.record.is_authority()
    is_fresh = not is_online
    if is_online and given.get("steal"):  # a steal ends the claims that it knows of
        is_online, is_fresh = workspace.link.try_briefly(CLAIM_SECONDS), True
    while True:
        since = workspace.replica.log.newest()
        try:
            card = workspace.run("claim_card", given)
        except GearsError as refusal:
            if not is_fresh and refusal.code in ("none_ready", "claimed", "closed", "not_found"):
                is_online, is_fresh = workspace.link.try_briefly(CLAIM_SECONDS), True
                continue
            if refusal.code not in ("none_ready", "claimed") or time.monotonic() >= deadline:
                raise
            # Not for long, since claims also lapse unannounced.
            await_change(workspace, since, min(deadline, time.monotonic() + 1))
            continue
        try:
            return _confirmed(workspace, card) if is_online else card
        except GearsError as refusal:
            if refusal.code != "claimed" or ("key" in given and time.monotonic() >= deadline):
                raise


def _confirmed(workspace: "Workspace", card: Json) -> Json:
    from gears_local.verbs import claims

    request, deadline = card["claim"]["id"], time.monotonic() + CLAIM_SECONDS

    def is_answered() -> bool:
        with workspace.replica.read():
            return request not in workspace.replica.entity(card["id"]).extra.get("requests", ())

    # A daemon has its connection open already. One that is busy with a large file is not waited for.
    patience = time.monotonic() + _DAEMON_SECONDS * _has_connected_daemon(workspace)
    while True:
        since = workspace.replica.log.newest()
        if is_answered():
            break
        if time.monotonic() >= patience or not await_change(workspace, since, patience, pull=False):
            left = max(deadline - time.monotonic(), _DAEMON_SECONDS)
            workspace.link.try_briefly(left, until=lambda: is_answered() or time.monotonic() > deadline)
            break
    try:
        with workspace.reading() as ctx:
            return claims.claim_outcome(ctx, card["id"], request)
    except GearsError:
        with workspace.transaction() as ctx:
            claims.withdraw(ctx, card["id"], request)
        raise


def wait_desk(workspace: "Workspace", given: Json) -> Json:
    deadline = time.monotonic() + given.get("timeout", 60)
    while True:
        since = workspace.replica.log.newest()
        news = workspace.run("wait_desk", given)
        if news["items"] or not await_change(workspace, since, deadline):
            return news
        if time.monotonic() >= deadline:
            return workspace.run("wait_desk", given)


def new_entries(workspace: "Workspace", since: int, filters: dict[str, str | None]) -> Iterator[Json]:
    from gears_local.verbs.session import entries_after

    while True:
        await_change(workspace, since, float("inf"), pull=False)
        with workspace.reading() as ctx:
            entries, since = entries_after(ctx, since, **filters), workspace.replica.log.newest()
        yield from entries
