"""Pull requests and issues as material, through only the calls that old versions of `gh` have too."""

import json
import re
from pathlib import Path

from gears_local.dev import github
from gears_local.dev.explain.sources import Source
from gears_local.dev.repo import Repo
from gears_schemas.errors import GearsError, Json

LINKED_ISSUES = 10

_URL = re.compile(
    r"(?:https?://)?(?:www\.)?github\.com/([\w.-]+/[\w.-]+)/(?:pull|issues)/(\d+)(?:[/?#]\S*)?", re.I
)
_SHORT = re.compile(r"([\w.-]+/[\w.-]+)#(\d+)")
_MENTION = re.compile(r"(?<![\w./-])([\w.-]+/[\w.-]+)?#(\d+)\b")


def candidates(text: str, repo: Repo | None) -> list[str]:
    """The pull requests or issues that the text could mean, each as `owner/repository#N`."""
    if found := _URL.fullmatch(text) or _SHORT.fullmatch(text):
        return [f"{found[1]}#{found[2]}"]
    if not re.fullmatch(r"#\d+", text):
        return []
    remotes = list(dict.fromkeys(repo.github_remotes().values())) if repo else []
    if repo and len(remotes) > 1:
        github.login(repo.root)
        remotes = [
            name for name in remotes if github.ask(repo.root, "api", f"repos/{name}/issues/{text[1:]}")
        ]
    if not remotes:
        raise GearsError("unknown_source", f"No GitHub remote here has {text}. Write it as owner/repo{text}.")
    return [f"{name}{text}" for name in remotes]


def fetch(reference: str, repo: Repo | None) -> tuple[Source, str]:
    name, _, number = reference.partition("#")
    issue = json.loads(_gh(reference, "api", f"repos/{name}/issues/{number}"))
    source = Source(kind="issue", title=issue["title"], github=name, url=issue["html_url"])
    if repo and name.casefold() in map(str.casefold, repo.github_remotes().values()):
        source.root = str(repo.root)
    parts = [_thread(name, issue)]
    if "pull_request" in issue:
        address = f"repos/{name}/pulls/{number}"
        pull = json.loads(_gh(reference, "api", address))
        source.kind, source.head, source.base = "pull_request", pull["head"]["sha"], pull["base"]["sha"]
        source.changed = [file["filename"] for file in _listing(reference, f"{address}/files")]
        parts += [_comments(reference, f"{address}/reviews"), _comments(reference, f"{address}/comments")]
        parts.append(f"# Diff\n\n{_gh(reference, 'pr', 'diff', number, '--repo', name, '--color', 'never')}")
    body = issue["body"] or ""
    mentions = dict.fromkeys((home or name, n) for home, n in [*_URL.findall(body), *_MENTION.findall(body)])
    for home, other in list(mentions)[:LINKED_ISSUES]:
        if linked := github.ask(Path.cwd(), "api", f"repos/{home}/issues/{other}"):
            parts.append(f"# Linked issue\n\n{_thread(home, linked)}")
    return source, "\n\n".join(filter(None, parts))


def _gh(reference: str, *args: str) -> str:
    if (result := github.gh(Path.cwd(), *args)).ok:
        return result.out
    advice = "Check the name, and `gh auth status`."
    raise GearsError("unknown_source", f"gh could not read {reference}: {result.complaint}. {advice}")


def _listing(reference: str, address: str) -> list[Json]:
    lines = _gh(reference, "api", address, "--paginate", "--jq", ".[] | @json").split("\n")
    return [json.loads(line) for line in lines if line.strip()]


def _comments(reference: str, address: str) -> str:
    parts = []
    for comment in _listing(reference, address):
        author, place = (comment["user"] or {}).get("login", "a former user"), comment.get("path")
        if comment["body"]:
            parts.append(f"## Comment by {author}{f' on {place}' if place else ''}\n\n{comment['body']}")
    return "\n\n".join(parts)


def _thread(name: str, issue: Json) -> str:
    comments = _comments(issue["html_url"], f"repos/{name}/issues/{issue['number']}/comments")
    return f"# {issue['title']}\n\n{issue['html_url']}\n\n{issue['body'] or ''}\n\n{comments}"
