"""Log entries that nobody has to write: one for each local commit, and a client's last message."""

import fcntl
import os
import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from gears_local.system.git import Checkout, git
from gears_local.verbs.card_keys import mentioned_cards
from gears_local.verbs.context import Context, present
from gears_local.verbs.session import write_entry
from gears_local.workspace import Workspace
from gears_local.workspace.place import Place, project_folder
from gears_schemas import ids, limits
from gears_schemas.times import SECOND

_LOCK = "auto-log.lock"
_MESSAGE_CHARS = 2000
# How the reflog words a commit that was made here, and not pulled, checked out or replayed by a rebase.
_MADE_HERE = re.compile(r"commit|cherry-pick(?!: fast-forward)|revert|am:|(merge|pull)\b.*: Merge made by")


def commit_logger() -> Callable[[Workspace], None]:
    """A daemon's chore. It reads the reflog, so it also finds what was committed while no daemon ran."""
    read: dict[Path, object] = {}
    announced: list[int] = []

    def chore(workspace: Workspace) -> None:
        for project, checkout in _checkouts(workspace):
            if read.get(checkout.top) != (state := _reflog_state(checkout)):
                _log_commits(workspace, project, checkout)
                read[checkout.top] = state
        if not announced:  # held for as long as this process lives
            announced.append(os.open(workspace.place.gearbox / _LOCK, os.O_RDWR | os.O_CREAT, 0o600))
            fcntl.flock(announced[0], fcntl.LOCK_SH)

    return chore


def is_on(place: Place) -> bool:
    """Whether a `gears run --auto-log` is up in this workspace."""
    try:
        with open(place.gearbox / _LOCK, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _checkouts(workspace: Workspace) -> list[tuple[str, Checkout]]:
    """This worktree; at a root, the checkout of each project."""
    place = workspace.place
    if project := workspace.caller.project:
        checkout = place.checkout
        return [(project, checkout)] if checkout and checkout.main == project_folder(place.start) else []
    bound = workspace.replica.db.rows("SELECT key FROM meta WHERE key LIKE 'project %'")
    folders = [
        (workspace.replica.setting(key), place.root / key.removeprefix("project ")) for (key,) in bound
    ]
    return [(name, Checkout(top)) for name, top in folders if name and (top / ".git").exists()]


def _reflog_state(checkout: Checkout) -> object:
    files = (checkout.git_dir / "logs/HEAD", checkout.git_dir / "reftable/tables.list")
    return [(found.st_size, found.st_mtime_ns) for found in map(os.stat, filter(os.path.exists, files))]


def _log_commits(workspace: Workspace, project: str, checkout: Checkout) -> None:
    setting = f"auto-log {checkout.top}".encode(errors="replace").decode()
    last = workspace.replica.setting(setting)
    fields = "--format=%gd%x00%H%x00%gs%x00%s"
    printed = git(checkout.top, "log", "-g", "--no-show-signature", "--date=unix", fields, "HEAD", "--")
    if not printed and last is not None:  # git failed, or the branch has no commit yet
        return
    lines = printed.split("\n") if printed else []
    # The first run starts from now. An entry that has expired from the reflog leaves only its time to go by.
    new = [] if last is None else list(takewhile(lambda line: _mark(line) != last, lines))
    if last and len(new) == len(lines):
        new = [line for line in new if _time_of(line) >= _time_of(last)]
    with workspace.transaction() as ctx:
        ctx.choose(project)
        for line in reversed(new):
            _, commit, how, subject = line.split("\0", 3)
            if _MADE_HERE.match(how):
                did = "Amended a commit as" if how.startswith("commit (amend)") else "Committed"
                # The reflog's time is in whole seconds, so it is kept only for a commit that is found late.
                at = _time_of(line) if ctx.now - _time_of(line) > 60 * SECOND else None
                _write(ctx, commit, "done", f"{did} {commit[:8]}: {subject[: limits.TITLE_CHARS]}", at)
        # A reflog that git cannot read yet must not come to pass for new.
        unread = f"{{{ctx.now // SECOND}}}" if _reflog_state(checkout) else ""
        ctx.replica.set(setting, _mark(lines[0]) if lines else unread)


def _mark(reflog_line: str) -> str:
    """Its time and its hash. The subject stays out, since a redaction does not reach a setting."""
    return f"{{{_time_of(reflog_line) // SECOND}}} {ids.content_hash(reflog_line.encode())}"


def _time_of(reflog_line: str) -> int:
    return int(reflog_line.partition("{")[2].partition("}")[0]) * SECOND


def log_last_message(workspace: Workspace, message: str, session: str, session_seconds: float) -> None:
    """As a `next` entry, unless the agent has written an entry itself in this session."""
    text = message.strip().replace("\0", "").encode(errors="replace").decode()
    if not (text and workspace.caller.project):
        return
    with workspace.transaction() as ctx:
        sql = "SELECT id FROM entries WHERE project = ? AND at >= ? AND agent = ?"
        since = ctx.now - int(session_seconds * SECOND)
        written = ctx.replica.rows(sql, ctx.one_project().id, since, ctx.agent)
        if all(ctx.replica.entity(id).base.get("automatic") for (id,) in written):
            cut = text if len(text) <= _MESSAGE_CHARS else text[: _MESSAGE_CHARS - 1] + "…"
            _write(ctx, f"{ctx.agent} {session} {text}", "next", cut)


def _write(ctx: Context, source: str, kind: str, text: str, at: int | None = None) -> None:
    """The id derives from the source, so any number of daemons and devices write one entry."""
    id = ids.derived(ids.ENTRY, "automatic", ctx.one_project().id, source)
    if ctx.replica.entity(id).created is None:
        card = next(iter(mentioned_cards(ctx, text)), None)
        write_entry(ctx, id, present(kind=kind, text=text, card=card, at=at, automatic=True))
