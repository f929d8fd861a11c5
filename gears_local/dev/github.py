"""Everything that goes through `gh`: who opens pull requests, and opening them as drafts."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gears_local.dev import shell
from gears_local.dev.repo import Repo
from gears_schemas.errors import GearsError, Json


@dataclass(frozen=True)
class Consent:
    """What the user was shown at `start`. Nothing is pushed on other terms."""

    login: str
    base: str

    def __str__(self) -> str:
        return f"Draft pull requests will be opened by {self.login}, against {self.base}."


def gh(folder: Path, *args: str) -> shell.Finished:
    return shell.run(["gh", *args], folder, env={"GH_PROMPT_DISABLED": "1"})


def ask(folder: Path, *args: str) -> Json:
    """The object that `gh` prints, or an empty one if it fails."""
    result = gh(folder, *args)
    return dict(json.loads(result.out)) if result.ok else {}


def login(folder: Path) -> str:
    result = gh(folder, "api", "user")
    if not result.ok:
        raise GearsError("gh_login", f"gh is not logged in ({result.complaint}). Run `gh auth login`.")
    return str(json.loads(result.out)["login"])


def consent(repo: Repo) -> Consent:
    author = login(repo.root)
    if repo.ask("remote", "get-url", "origin") is None:
        raise GearsError("no_remote", "--pr pushes to `origin`. Add it: git remote add origin URL")
    pull = ask(repo.root, "pr", "view", "--json", "baseRefName,state")
    if pull.get("state") == "OPEN":
        return Consent(author, pull["baseRefName"])
    default = ask(repo.root, "repo", "view", "--json", "defaultBranchRef").get("defaultBranchRef") or {}
    if base := default.get("name") or repo.default_branch():
        return Consent(author, base)
    raise GearsError("no_base", "There is no base branch. Run `git remote set-head origin --auto`.")


def base_commit(repo: Repo, terms: Consent) -> str:
    """The base as `origin` has it: the local branch may hold commits that the user has not published."""
    remote = f"refs/remotes/origin/{terms.base}"
    fetched = repo.run("fetch", "--quiet", "origin", f"+refs/heads/{terms.base}:{remote}")
    if commit := repo.commit(remote):
        return commit
    raise GearsError("push_failed", f"Could not fetch {terms.base} from origin: {fetched.complaint}")


def make_branch(repo: Repo, branch: str, base: str, files: Mapping[str, bytes], message: str) -> None:
    """A new branch that is `base` and one commit."""
    sign = ["-S"] if repo.ask("config", "--bool", "commit.gpgSign") == "true" else []
    tree = repo.tree_with(base, files)
    commit = repo.git("commit-tree", *sign, "-p", base, tree, stdin=message.encode()).strip()
    repo.git("branch", "--", branch, commit)


def open_draft(repo: Repo, terms: Consent, branch: str, title: str, body: Path) -> str:
    """Push the branch and return its pull request's URL. A failure names the commands that remain."""
    push = ["push", "--no-follow-tags", "origin", f"{branch}:refs/heads/{branch}"]
    create = ["pr", "create", "--draft", "--base", terms.base, "--head", branch]
    create += ["--title", title, "--body-file", str(body)]

    def failure(code: str, cause: str) -> GearsError:
        steps = [["git", *push], ["gh", *create]][code == "pr_failed" :]
        message = f"{cause} The branch {branch} is kept. To finish, run:"
        return GearsError(code, message, [("", shlex.join(step)) for step in steps])

    current = ask(repo.root, "api", "user").get("login", "nobody")
    if current != terms.login:
        raise failure("push_failed", f"Nothing was pushed: gh is logged in as {current}, not {terms.login}.")
    if not (pushed := repo.run(*push, timeout=600)).ok:
        raise failure("push_failed", f"The push failed: {pushed.complaint}.")
    created = gh(repo.root, *create)
    # When an interrupted attempt has opened it already, gh fails and names it.
    if url := re.search(r"https://\S+/pull/\d+", created.out + created.err):
        return url[0]
    raise failure("pr_failed", f"The pull request was not opened: {created.complaint}.")
