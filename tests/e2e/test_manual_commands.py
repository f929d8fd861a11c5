"""The commands in the README and the guides are run from the pages' own text, and those of every page parse."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import click
import pytest

from gears_local.cli.main import COMMANDS
from gears_local.cli.root import build_root
from tests.e2e.pages import PAGES, TOP, calls, examples, prose, spans
from tests.support.lab import GEARS, PASSWORD, end

TOOLS = ["cat", "cp", "curl", "git", "grep", "mkdir", "mktemp", "openssl", "sed", "sleep"]
PROJECT = "gears init --project web --prefix WEB\n"
SERVER = PROJECT + "gears serve\ngears login URL\n"
# The build itself, and checks that take minutes.
NOT_RUN = re.compile(r"(?m)^scripts/(?!demo).*\n")
# Single examples, long checks, and what needs a package registry, a model or a database on another host.
ONLY_PARSED = {"cli.md", "promises.md", "performance.md", "hub.md", "plugin.md", "postgresql.md"}


@dataclass
class Reading:
    before: str  # what the page takes as done
    proof: str  # a command to run after the page, and what it must print
    shows: str
    tables: bool = False


READINGS = {
    "README.md": Reading("", "gears card list --all", "Sign-in page", tables=True),
    "docs/guide.md": Reading("", "gears card list --all", "Reset a password"),
    "docs/agents.md": Reading(PROJECT, "gears card list --state review", "WEB-1"),
    "docs/python.md": Reading(PROJECT, "gears artifact list", "free--logo.png"),
    "docs/query.md": Reading(PROJECT, "gears verify", "sound"),
    "docs/shapes.md": Reading(PROJECT, "gears shape show adr", "overridden by shape--adr.yaml"),
    "docs/sync.md": Reading(
        SERVER + 'gears session new --kind problem "The key is $(cat leaked.txt)"\n',
        "gears session list",
        "The key is [redacted]",
    ),
    "docs/import-export.md": Reading(PROJECT, "cat gears-export/cards.jsonl", "Task 7"),
    "docs/coming-from.md": Reading("", "gears card list --state dropped", "TASK-7", tables=True),
    "docs/clients.md": Reading(PROJECT, "cat .mcp.json", "--auto-log"),
    "docs/mcp.md": Reading(SERVER, "gears device list", "nightly"),
    "docs/web.md": Reading(PROJECT, 'curl "$server/healthz"', "ok", tables=True),
    "docs/webhooks.md": Reading(SERVER, "gears sync; gears inbox", "Deploy failed"),
    "docs/server.md": Reading(PROJECT, "cat ~/backups/*/backup.json", "owner"),
}

BEAD = {"status": "open", "priority": 2, "issue_type": "task", "created_at": "2026-01-01T09:00:00Z"}
FILES = {
    ".beads/issues.jsonl": "".join(
        json.dumps(BEAD | {"id": f"bd-{n}", "title": f"Task {n}"}) + "\n" for n in (3, 7)
    ),
    **{
        f"backlog/tasks/task-{n}.md": f"---\nid: task-{n}\ntitle: Chore {n}\nstatus: To Do\n---\n"
        "## Acceptance Criteria\n- [ ] #1 It works\n"
        for n in (3, 7)
    },
    "FILE": "".join(
        f"## {name}\nText.\n" for name in ("Context", "Decision", "Alternatives", "Consequences")
    ),
    "leaked.txt": "sk-0123456789abcdef\n",
    "rules.yaml": "required: [labels]\n",
}


def script_of(page, reading):
    """The page as a shell script, with its absolute paths moved into the home folder."""
    steps = [reading.before]
    for language, text in examples(page, reading.tables):
        if language == "sh":
            steps += ["new_repository\n"] * bool(re.search("gears init .*--prefix", text))
            steps.append(NOT_RUN.sub("", text))
        elif language == "python":
            steps.append(f"{shlex.quote(sys.executable)} - <<'END'\n{text}END\n")
        elif shape := re.match(r"# (shape--\S+)", text):
            steps.append(f"gears artifact save {shape[1]} --file - <<'END'\n{text}END\n")
        elif service := re.search(r"ExecStart=(.*)", text):
            steps.append(f"EXEC_START='{service[1]}'\n")
    steps.append(f'({reading.proof}) > "$HOME/proof"\n')
    script = re.sub(r"/[\w/]*/bin/gears", "gears", "".join(steps))
    return re.sub(r"(?<= )/(?!dev/)(?=\w)", "~/", script)


def install(folder):
    """The README's install line, on the dependencies that are here already."""
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder, TOP], check=True
    )
    return {"GEARS": str(folder / "bin" / "gears"), "PYTHONPATH": str(folder)}


@pytest.mark.parametrize("name", READINGS)
def test_a_reader_can_follow_the_page(name, home):
    for path, text in FILES.items():
        (home / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (home / "files" / path).write_text(text)
    env = {"HOME": home, "TMPDIR": home, "PATH": home / "bin", "GEARS_OWNER_PASSWORD": PASSWORD}
    env |= install(home / "installed") if name == "README.md" else {"GEARS": GEARS}
    (home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
    (home / "bin").mkdir()
    programs = {tool: shutil.which(tool) for tool in TOOLS}
    for tool, path in (programs | {"gears": env["GEARS"], "claude": shutil.which("true")}).items():
        (home / "bin" / tool).symlink_to(path)

    script = Path(__file__).with_name("reader.sh").read_text() + script_of(TOP / name, READINGS[name])
    shell = subprocess.Popen([shutil.which("bash"), "-c", script], env=env)
    try:
        assert shell.wait(240) == 0, "The trace on stderr ends with the command that failed."
    finally:
        end(shell)
    assert READINGS[name].shows in (home / "proof").read_text()


def test_no_page_with_commands_is_overlooked():
    with_commands = {page.name for page in PAGES if {"sh", "python"} & dict(examples(page)).keys()}
    assert with_commands - ONLY_PARSED <= {Path(name).name for name in READINGS}


@pytest.fixture
def _values_as_typed(monkeypatch):
    """A sample value names no real file, so it is neither converted nor acted on."""

    def as_typed(param, ctx, value):
        if param.required and param.value_is_missing(value):
            raise click.MissingParameter(ctx=ctx, param=param)
        return value

    monkeypatch.setattr(click.Parameter, "process_value", as_typed)


def fault_in(args, whole):
    """Why `gears` would not take these arguments. A mention in prose is not `whole`: it may leave values out."""
    ctx = click.Context(build_root(COMMANDS), info_name="gears", help_option_names=["-h", "--help"])
    try:
        while args := ctx.command.make_parser(ctx).parse_args(list(args))[1]:
            name, command, args = ctx.command.resolve_command(ctx, args)
            if not isinstance(command, click.Group):
                command.make_context(name, args, ctx)
                break
            ctx = click.Context(command, ctx, name, **command.context_settings)
    except click.UsageError as error:
        if whole or not isinstance(error, click.MissingParameter | click.BadOptionUsage):
            return error.format_message()
    return None


@pytest.mark.usefixtures("_values_as_typed")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_on_the_page_parses(page):
    blocks = [(text, True) for language, text in examples(page) if language in ("sh", "ini")]
    mentions = [(span.partition("[")[0], False) for span in spans(prose(page))]
    faults = {
        shlex.join(args): fault
        for text, whole in blocks + mentions
        for args in calls(text)
        if (fault := fault_in(args, whole))
    }
    assert faults == {}
    assert [
        path for path in re.findall(r"\bscripts/[\w/-]+", page.read_text()) if not (TOP / path).exists()
    ] == []


@pytest.mark.usefixtures("_values_as_typed")
@pytest.mark.parametrize(
    "line",
    [
        "gears card lost",
        "cat x | gears card list --reddy  # a comment",
        "gears status \\\n  now",
        "key=$(gears card move WEB-1)",
        "sudo -u gears /opt/gears/bin/gears admin backup /b --data",
    ],
)
def test_a_wrong_command_is_noticed(line):
    (args,) = calls(line)
    assert fault_in(args, whole=True)
