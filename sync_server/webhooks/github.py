"""GitHub's events, each as one line."""

from typing import Any

from gears_local.render.text import count, one_line
from sync_server.webhooks.events import Event, dig, event, first, items, moment

# The key of what an event is about, and its noun. The first that a payload holds is its subject.
_THREADS = {"pull_request": "pull request", "issue": "issue", "discussion": "discussion"}
_RUNS = {
    "workflow_run": "workflow",
    "workflow_job": "job",
    "check_run": "check",
    "check_suite": "check suite",
    "deployment_status": "deployment",
}
_OUTCOMES = {
    "timed_out": "timed out",
    "skipped": "was skipped",
    "action_required": "needs action",
    "startup_failure": "failed to start",
    "success": "succeeded",
    "failure": "failed",
    "error": "failed",
    "cancelled": "was cancelled",
}
_REVIEWS = {"approved": "approved", "changes_requested": "requested changes to"}
_TIMES = ("updated_at", "completed_at", "submitted_at", "published_at")
_PROSE = ("title", "body", "name", "display_title", "head.ref", "head_branch", "head_commit.message")


def github_event(name: str, payload: Any) -> Event:
    who, action = first(payload, "sender.login") or "someone", first(payload, "action").replace("_", " ")
    keys = ("comment", "review", *_THREADS, *_RUNS, "release", name)
    parts = [part for key in keys if isinstance(part := dig(payload, key), dict)]
    subject = parts[0] if parts else {}
    words = [first(payload, "ref"), *(first(part, field) for part in parts for field in _PROSE)]
    link = first(subject, "html_url", "target_url") or first(payload, "compare", "target_url")
    at = None if action == "deleted" else moment(first(subject, *_TIMES))

    if name == "push":
        line, at = f"{who} {_push(payload)}", moment(first(payload, "repository.pushed_at"))
        words += [first(commit, "message") for commit in items(payload, "commits")]
    elif name in ("create", "delete"):
        line = f"{who} {name}d {first(payload, 'ref_type')} {first(payload, 'ref')}"
    elif name == "gollum" and (pages := items(payload, "pages")):
        titles = ", ".join(first(page, "title") for page in pages[:5])
        line = f"{who} {first(pages[0], 'action')} {count(len(pages), 'wiki page')}: {titles}"
        link, words = first(pages[0], "html_url"), [titles]
    elif name == "release":
        line = f"{who} {action} release {first(subject, 'tag_name')}{_quote(first(subject, 'name'))}"
    elif name == "status":
        line = f"{first(payload, 'context')} {_outcome(payload)} on {first(payload, 'sha')[:8]}"
    elif name in _RUNS:
        branch = first(subject, "head_branch", "check_suite.head_branch", "environment")
        run = first(subject, "name") or first(payload, "workflow.name")
        line = f"{_RUNS[name]} {run} {_outcome(subject)}" + f" on {branch}" * bool(branch)
    elif thread := next((key for key in _THREADS if isinstance(dig(payload, key), dict)), None):
        line = f"{who} {_on_thread(payload, thread, action)}"
    else:
        line = f"{name.replace('_', ' ')} {action} by {who}{_quote(first(subject, 'title', 'name', 'body'))}"

    place = first(payload, "repository.full_name", "organization.login")
    return event(
        f"{place}: {line}" if place else line, link or first(payload, "repository.html_url"), words, at
    )


def _push(payload: Any) -> str:
    ref = first(payload, "ref")
    kind, name = "tag" if ref.startswith("refs/tags/") else "branch", ref.split("/", 2)[-1]
    if dig(payload, "deleted"):
        return f"deleted {kind} {name}"
    pushed, commits = "force-pushed" if dig(payload, "forced") else "pushed", items(payload, "commits")
    if not commits:
        return f"{pushed} {kind} {name}"
    latest = first(commits[-1], "message").partition("\n")[0]
    return f"{pushed} {count(len(commits), 'commit')} to {name}{_quote(latest)}"


def _on_thread(payload: Any, key: str, action: str) -> str:
    thread = payload[key]
    noun = "pull request" if "pull_request" in thread else _THREADS[key]  # its comments come as an issue's
    named, title = f"{noun} #{first(thread, 'number')}", first(thread, "title")
    if dig(payload, "comment"):
        did, said = "commented on" if action == "created" else f"{action} a comment on", "comment.body"
    elif dig(payload, "review"):
        verdict = _REVIEWS.get(first(payload, "review.state").lower(), "reviewed")
        did, said = verdict if action == "submitted" else f"{action} a review of", "review.body"
    else:
        if action == "closed" and thread.get("merged"):
            action = "merged"
        return f"{'pushed to' if action == 'synchronize' else action} {named}{_quote(title)}"
    return f"{did} {named} ({one_line(title, 80)}){_quote(first(payload, said))}"


def _outcome(run: Any) -> str:
    state = first(run, "conclusion", "state", "status")
    return _OUTCOMES.get(state, f"is {state.replace('_', ' ')}")


def _quote(text: str) -> str:
    return f": {text}" if text.strip() else ""
