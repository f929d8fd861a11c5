"""What happens as a client's session starts and stops. A hook never fails, and never outlasts its deadline."""

import contextlib
import os
import select
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import orjson

from gears_local.render.results import render
from gears_local.render.text import printable
from gears_local.system.files import write_atomically
from gears_local.system.locks import FileLock
from gears_local.verbs.card_keys import key_of
from gears_local.verbs.context import Context
from gears_local.workspace import Workspace, identity, open_workspace
from gears_schemas import ids, limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import claims

EVENTS = ("session-start", "stop")
SYNC_SECONDS = 4
HOOK_SECONDS = 12
_INPUT_SECONDS = 1
_TWIN_SECONDS = 30
_SESSIONS_KEPT = 50
_LAST_MESSAGE = ("last_assistant_message", "prompt_response", "response_text")  # as each client calls it
_CONTEXT_CHARS = 9000  # past 10,000, Claude Code shows the model only a preview


def run_hook(
    event: str,
    client: str | None = "claude",
    extra: Callable[[Path], str] | None = None,
    *,
    agent: str | None = None,
) -> None:
    """Read the client's event from stdin, and print the reply. `extra` adds to a session's first text."""
    said: list[str] = []

    def act() -> None:
        given = _read_event()
        folder = Path(cwd if isinstance(cwd := given.get("cwd"), str) and os.path.isdir(cwd) else os.getcwd())
        named = agent or os.environ.get("GEARS_AGENT")
        with open_workspace(folder, agent=named or (client and identity.client_label(client))) as workspace:
            if client and not named:
                identity.adopt_client(client)
            if (began := _take_turn(workspace, event, given)) is not None:
                said.append(_start(workspace) if event == "session-start" else _stop(workspace, given, began))
        if extra and event == "session-start":
            said.append(extra(folder))

    _within(HOOK_SECONDS, act)
    if text := printable("\n".join(filter(None, said)))[:_CONTEXT_CHARS]:
        with contextlib.suppress(OSError):
            os.write(1, _reply(event, client, text.encode(errors="replace").decode()) + b"\n")


def _reply(event: str, client: str | None, text: str) -> bytes:
    if event == "stop" and client == "kimi":
        specific = {"permissionDecision": "deny", "permissionDecisionReason": text}
    elif event == "stop":
        return orjson.dumps({"decision": "block", "reason": text})
    elif client in ("gemini", "kimi"):  # plain text would not reach their models
        specific = {"hookEventName": "SessionStart", "additionalContext": text}
    else:
        return text.encode()
    return orjson.dumps({"hookSpecificOutput": specific})


def _within(seconds: float, work: Callable[[], None]) -> None:
    """Work that is still under way at the deadline ends with the process, which the replica survives."""

    def quietly() -> None:
        try:
            work()
        except Exception as error:
            if not (isinstance(error, GearsError) and error.code == "no_workspace"):
                os.write(2, printable(f"gears: {error}\n").encode(errors="replace"))

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    thread.join(seconds)


def _read_event() -> Json:
    """The object on stdin, which may be absent, or left open."""
    data = b""
    while not os.isatty(0) and len(data) < 8 * limits.MB and select.select([0], [], [], _INPUT_SECONDS)[0]:
        if not (part := os.read(0, limits.MB)):
            break
        data += part
    import json  # unlike orjson, it takes a message that was cut within a surrogate pair

    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(data), dict):
            return given
    return {}


def _take_turn(workspace: Workspace, event: str, given: Json) -> float | None:
    """When the session began; or None if a twin has taken this event.

    With both the plugin's hooks and set-up's, a client hands one event to two different commands.
    """
    path, now = workspace.place.gearbox / "hooks.json", time.time()
    session, turn, command = (
        ascii(given.get("session_id")),
        ids.derived("", event, ascii(given)),
        sys.argv[1:],
    )
    try:
        with FileLock(path.with_suffix(".lock"), _INPUT_SECONDS):
            sessions: Json = {}
            with contextlib.suppress(FileNotFoundError, ValueError):
                sessions = orjson.loads(path.read_bytes())
            last = sessions.pop(session, {"began": now if event == "session-start" else now - 3600})
            if last.get("turn") == turn and last["by"] != ascii(command) and now - last["at"] < _TWIN_SECONDS:
                return None
            sessions[session] = {"began": last["began"], "turn": turn, "by": ascii(command), "at": now}
            write_atomically(path, orjson.dumps(dict(list(sessions.items())[-_SESSIONS_KEPT:])))
            return float(last["began"])
    except (OSError, GearsError):  # on a full disk, twice is better than never
        return now


def _sync(workspace: Workspace) -> None:
    def sync() -> None:
        # `status` reports what kept a sync from ending.
        with contextlib.suppress(GearsError), Workspace(workspace.place, workspace.caller.agent) as own:
            own.sync(patient=True)

    _within(SYNC_SECONDS, sync)
    workspace.refresh()


def _start(workspace: Workspace) -> str:
    _sync(workspace)
    packet = render("get_status", workspace.run("get_status", {}))
    return (
        f"Gears status (`gears brief` gives the context; `gears brief --card KEY` resumes a card):\n{packet}"
    )


def _stop(workspace: Workspace, given: Json, began: float) -> str:
    from gears_local.daemon import auto_log

    message = next(filter(None, map(given.get, _LAST_MESSAGE)), None)
    session = ascii(given.get("session_id"))
    was_sent_back = given.get("stop_hook_active")  # by a hook, to which this message is only the reply
    if isinstance(message, str) and not was_sent_back and auto_log.is_on(workspace.place):
        auto_log.log_last_message(workspace, message, session, time.time() - began)
    _sync(workspace)
    if was_sent_back:
        return ""
    with workspace.reading() as ctx:
        if not _without_handoff(ctx, session):
            return ""
    with workspace.transaction() as ctx:
        unasked = _without_handoff(ctx, session)
        for mark in unasked:
            ctx.set_mark(mark, session)
    keys = list(unasked.values())
    if not keys:
        return ""
    return (
        f"You hold {', '.join(keys[:20])} with no handoff. If the work is finished, move the card "
        f"(`gears card move {keys[0]} review`). If not, leave what the next agent needs: "
        f'`gears desk send handoff --card {keys[0]} --tried "..." --result "..." --next "..."`. '
        "Gears asks this once."
    )


def _without_handoff(ctx: Context, session: str) -> dict[str, str]:
    """The keys of the held cards with no handoff since their claim, each under its mark of being asked."""
    sql = "SELECT id FROM cards WHERE claim_until > ? AND claim_holder = ? AND +state IN ('todo', 'doing')"
    found = {}
    for (id,) in ctx.replica.rows(f"{sql} ORDER BY +at", ctx.now, ctx.holder):
        request = (claims.standing(ctx.replica.entity(id)) or {}).get("request")
        claimed = next((op.stamp for op in ctx.replica.log.history(id) if op.id == request), 0)
        mark = f"handoff {request} {session}"
        handoffs = "SELECT 1 FROM desk WHERE card = ? AND +type = 'handoff' AND at >= ?"
        if not ctx.mark(mark) and not ctx.replica.value(handoffs, id, claimed):
            found[mark] = key_of(ctx, id) or id
    return found
