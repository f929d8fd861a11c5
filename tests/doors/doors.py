"""Each door as a function from a step to the JSON that comes back, or to None where it has no such step."""

import base64
import io
import json
import os
import re
from contextlib import chdir, contextmanager, redirect_stdout
from unittest.mock import patch

from gears_local import GearsError, open_workspace
from gears_local.cli.main import COMMANDS
from gears_local.cli.root import run_command
from gears_local.mcp.tools import TOOLS
from gears_local.render.results import render
from gears_local.workspace.login import log_in
from tests.mcp.support import Site, remote, stdio
from tests.support.lab import PASSWORD

# Each verb's command. A word in capitals is the input of that name; the other inputs become flags.
LINES = {
    "get_status": "status",
    "get_inbox": "inbox",
    "get_brief": "brief",
    "get_board": "board",
    "search_record": "search QUERY",
    "read_history": "history REF",
    "query_record": "query SQL",
    "redact_text": "redact -",
    "list_agents": "agent list",
    "add_agent": "agent add LABEL",
    "rename_agent": "agent rename LABEL TO",
    "archive_agent": "agent archive LABEL",
    "list_desk": "desk list",
    "read_desk": "desk read ID",
    "wait_desk": "desk wait",
    "send_desk": "desk send TYPE TEXT",
    "append_desk": "desk append ID TEXT",
    "close_desk": "desk HOW ID TEXT",
    "read_card": "card read KEY",
    "list_cards": "card list",
    "create_card": "card create TITLE",
    "update_card": "card update KEY",
    "comment_card": "card comment KEY TEXT",
    "move_card": "card move KEY STATE",
    "claim_card": "card claim KEY",
    "release_card": "card release KEY",
    "list_artifacts": "artifact list",
    "list_revisions": "artifact revisions NAME",
    "diff_artifact": "artifact diff NAME",
    "fetch_artifact": "artifact fetch NAME",
    "save_artifact": "artifact save NAME",
    "restore_artifact": "artifact restore NAME",
    "rename_artifact": "artifact rename NAME TO",
    "delete_artifact": "artifact delete NAME",
    "resolve_artifact": "artifact resolve NAME",
    "list_shapes": "shape list",
    "show_shape": "shape show NAME",
    "check_shapes": "shape check",
    "read_session": "session list",
    "add_session_entry": "session new TEXT",
}


def gears(folder, args, stdin=b""):
    """The command line, run in this process."""
    out = io.TextIOWrapper(io.BytesIO())
    with chdir(folder), patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))), redirect_stdout(out):
        code = run_command(COMMANDS, ["--json", *args])
    printed = json.loads(out.buffer.getvalue())
    assert code == int("error" in printed)
    return printed


def command_line(verb, given):
    line, given, stdin = LINES[verb], dict(given), b""
    if "fromDesk" in given:
        line = "desk promote FROMDESK"
    if given.pop("append", False):
        line = "artifact append NAME"
    names = {name.upper(): name for name in given}
    args = [
        given.pop(names[word]) if word in names else word
        for word in line.split()
        if not word.isupper() or word in names
    ]
    if "body" in given:
        body = given.pop("body")
        stdin = base64.b64decode(body) if given.pop("encoding", None) else body.encode()
    elif verb == "redact_text":
        return args, given["text"].encode()
    elif "cardData" in given:
        stdin = json.dumps({"cardData": given.pop("cardData")}).encode()
    for name, value in given.items():
        flag = "--" + {"labels": "label", "blockedBy": "blocked-by"}.get(name, name)
        for one in value if isinstance(value, list) else [value]:
            args += [flag] if one is True else [flag, str(one)]
    return [*args, *(["--file", "-"] if stdin else [])], stdin


@contextmanager
def python(folder):
    def call(step):
        try:
            if not hasattr(workspace, step.verb):
                return workspace.call(step.verb, step.input)
            snake = {re.sub("[A-Z]", r"_\g<0>", name).lower(): value for name, value in step.input.items()}
            return getattr(workspace, step.verb)(**snake)
        except GearsError as error:
            return error.to_json()

    with open_workspace(folder) as workspace:
        yield call


@contextmanager
def cli(folder):
    yield lambda step: gears(folder, *command_line(step.verb, step.input)) if step.typeable else None


@contextmanager
def batch(folder):
    def call(step):
        printed = gears(folder, ["batch"], json.dumps({"verb": step.verb, "input": step.input}).encode())
        if step.verb == "wait_desk":
            assert "cannot wait" in printed["error"]["message"]
            return None
        if error := printed.get("error"):
            framed = re.fullmatch(r"(?s)Line 1: (.*) No line of the batch was written\.", error["message"])
            return {"error": error | {"message": framed[1]}}
        return printed["results"][0]

    yield call


def through(session):
    def call(step):
        if step.verb not in TOOLS:
            return None
        result = session.raw(step.verb, **step.input)
        structured, text = result.structured_content, result.content[0].text
        assert result.is_error == ("error" in structured)
        if error := structured.get("error"):
            assert all(part in text for part in (error["code"], error["message"]))
            assert all(problem["message"] in text for problem in error["problems"])
        else:
            news = structured.pop("deskNews", None)
            assert text == render(step.verb, structured) + (f"\n{news}" if news else "")
        return structured

    return call


@contextmanager
def local_mcp(folder, family):
    with stdio(folder, os.environ, mode=family) as session:
        yield through(session)


@contextmanager
def remote_mcp(folder, family):
    with Site(folder.parent / "data") as site:
        log_in(folder, site.url, "owner", PASSWORD, "laptop")
        with remote(site.url, site.token("laptop"), mode=family) as session:
            yield through(session)
