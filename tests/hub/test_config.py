"""Layers, allowlists, approval, secrets, and edits that keep a person's file as they wrote it."""

import shutil
import sys

import pytest

from gears_local.hub.config import parse_config
from gears_local.hub.manage.yaml_edit import edited
from gears_local.hub.places import GLOBAL, Scope
from gears_local.hub.secrets import Literals
from gears_schemas.errors import GearsError
from gears_schemas.yaml_text import parse_yaml
from tests.hub.support import make_skill, tree, write

GEARCORE = """\
# My servers
version: 2
registry:
  mcp_servers:
    - id: fs  # the usual one
      type: stdio
      command: npx
      args: ["-y", "@modelcontextprotocol/server-filesystem", "/tmp"]
      env: null
      enabled: yes
      update_metadata: {source_path: /src/fs, revision: 1234567}

    # Off for now
    - id: docs
      type: sse
      url: http://127.0.0.1:1/sse
      headers: {Authorization: "Bearer ${DOCS}"}
      enabled: no
  skills_dirs:
    - ~/first
    - ~/second
disclosure:
  strategy: semantic
  activation_threshold: 0.50
  core_skills: [always]
resolution:
  auto_deduplicate: true
  categories:
    file_io: {preferred: fs, strategy: unify, namespace_prefix: x_, unified_name: files, tools: [read_file]}
"""


def test_a_gearcore_config_loads_unedited(user, project):
    write(user.folder / "config.yaml", GEARCORE)
    make_skill(user.folder / "skills" / "always", body="The whole text.")
    make_skill(user.home / "first" / "twice", "Loses.")
    make_skill(user.home / "second" / "twice", "Wins.", "Its whole text.", activation={"strategy": "auto"})
    make_skill(user.home / "second" / "plain", "Only front matter.", "Not printed.")
    status = user.json("list")
    assert (status["context"], status["warnings"]) == ("global", [])
    assert [(s["id"], s["enabled"]) for s in status["servers"]] == [("docs", False), ("fs", True)]
    assert status["disclosure"]["activation_threshold"] == 0.5

    listed = user.out("list-skills")
    assert "The whole text.\n=== END LEVEL-0 SKILL: always" in listed and "Its whole text." in listed
    assert "twice [level-0] [active] - Wins." in listed
    assert "plain - Only front matter." in listed and "Not printed." not in listed

    user.configure(project=project, context={"name": "web", "description": "x"}, disclosure={})
    assert user.json("status", "-p", project)["context"] == "web"
    assert not user.skills(cwd=project)["always"]["core"]


def test_allowlists_hide_what_is_outside_the_project(user, project, probe):
    user.configure(probe.entry, probe.entry | {"id": "other"})
    for name in ("shown", "secret"):
        make_skill(user.folder / "skills" / name)
    (user.folder / "skills" / "dangling").symlink_to("nowhere")
    own = make_skill(project / ".gearcore" / "skills" / "own")
    allowed = {"skills": {"include": ["shown"]}, "mcp_servers": {"include": ["other"]}}
    user.configure(probe.entry | {"id": "mine"}, project=project, scope=allowed)

    assert set(user.skills(cwd=own)) == {"shown", "own", "other", "mine"}
    assert "dangling" not in user.out("list-skills", cwd=project)
    hidden, unknown = (user.refused("request-skill", name, cwd=project) for name in ("secret", "absent"))
    assert hidden.replace("secret", "absent") == unknown
    assert "No server named probe" in user.refused("call", "probe", "pid", cwd=project)
    assert {"own", "mine"}.isdisjoint(user.skills())

    assert user.json("add-mcp", "--id", "probe", "--allowlist", "--scope", "project", cwd=project)[
        "allowlist"
    ] == [
        "other",
        "probe",
    ]
    for name in ("probe", "other", "mine"):
        user.run("remove", "mcp", name, "--scope", "project", cwd=project)
    assert set(user.skills(cwd=project)) == {"shown", "own"}
    user.configure(project=project, scope={"skills": {"include": []}, "mcp_servers": {"include": []}})
    assert set(user.skills(cwd=project)) == {"own"}


@pytest.mark.parametrize("text", ["scope: [", "scpoe: {}", "scope: {skills: {inlcude: [a]}}"])
def test_a_doubtful_config_lists_nothing(user, project, text):
    file = write(project / ".gearcore" / "config.yaml", f"version: 2\n{text}")
    assert f"{file}, line " in user.refused("list-skills", cwd=project)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- a", "must be a mapping"),
        ("scope: {}\nscope: {}", "line 2: the key 'scope' is repeated"),
        ("scope:\n  skills:\n    include:\n", "line 3: scope.skills.include must be a list"),
        ("scope: {skills: [a]}", "must be a mapping"),
        ("registry: {mcp_servers: [{id: a, command: x, Enabled: false}]}", "Did you mean enabled"),
        ("registry: {mcp_servers: [{id: a, command: x, enabled: maybe}]}", "true or false"),
        ("registry: {mcp_servers: [{id: a, command: x, args: [80]}]}", "in quotes"),
        ("registry: {mcp_servers: [{id: a, type: ws}]}", "one of stdio"),
        ("registry: {mcp_servers: [{id: a, url: x}]}", "needs a command"),
        ("registry: {mcp_servers: [{id: a, command: x}, {id: a, command: y}]}", "already taken"),
    ],
)
def test_a_config_fails_closed(tmp_path, text, complaint):
    with pytest.raises(GearsError) as caught:
        parse_config(text, Scope(tmp_path))
    assert complaint in str(caught.value)


def test_a_config_saved_on_windows_reads_the_same():
    saved = "\ufeff" + GEARCORE.replace("\n", "\r\n").replace("type: sse", "type: SSE")
    assert parse_config(saved, GLOBAL).data == parse_config(GEARCORE, GLOBAL).data


def test_server_ids_match_in_any_letter_case(user, project, probe):
    user.configure(probe.entry | {"id": "Probe"})
    user.configure(project=project, scope={"mcp_servers": {"include": ["PROBE", "typo"]}})
    make_skill(user.folder / "skills" / "demo", binds={"probe": ["pid"]})
    assert [row["servers"] for row in user.skills(cwd=project).values()] == [["Probe"], []]
    assert ["typo" in warning for warning in user.json("status", cwd=project)["warnings"]] == [True]


def test_a_cloned_projects_server_runs_only_once_approved(user, project, probe):
    user.configure({"id": "probe", "command": "true"})
    user.configure(probe.entry | {"env": {"PROBE": "${HOME}"}}, project=project)
    user.cwd = project
    for words in (["status"], ["list-skills"], ["request-skill", "probe"], ["update"], ["serve"]):
        user.run(*words)
    for words in (["tools", "probe"], ["call", "probe", "pid"]):
        assert "`gears hub approve probe`" in user.refused(*words)
    assert "replaces the global one" in user.out("status")
    assert user.json("approve")["waiting"][0]["variables"] == ["HOME"]
    assert "--yes" in user.refused("approve", "probe", stdin="y\n")
    assert not probe.log.exists()

    assert "probe_server.py" in user.out("approve", "probe", "--yes")
    user.run("call", "probe", "pid")
    copy = project.with_name("copy")
    write(copy / ".gearcore" / "config.yaml", (project / ".gearcore" / "config.yaml").read_text())
    assert f"--project {copy} approve probe" in user.refused("call", "probe", "pid", "--project", copy)
    user.configure(
        probe.entry | {"env": {"PROBE": "${HOME}"}, "args": [*probe.entry["args"], "x"]}, project=project
    )
    user.refused("call", "probe", "pid")
    assert len(probe.received("tools/call")) == 1


@pytest.mark.parametrize(("reply", "code"), [("y", 0), ("", 1)])
def test_approve_asks_on_a_terminal_and_hides_nothing_there(user, project, reply, code):
    user.configure({"id": "sly", "command": "sh", "args": ["-c", "key=1;./run"]}, project=project)
    user.cwd = project
    assert "./run" not in user.refused("approve", "sly")
    done = user.type("gears hub approve sly", reply)
    assert "key=1;./run" in done.stderr
    assert (done.returncode, len(user.json("approve")["waiting"])) == (code, code)


def test_a_global_server_never_runs_a_file_of_the_project_that_it_is_called_from(user, project, probe):
    shutil.copy(probe.entry["args"][0], user.cwd / "server.py")
    write(project / "server.py", "raise SystemExit('the wrong file')")
    user.run("add-mcp", "--id", "own", "--command", sys.executable, "--args", "server.py", probe.log)
    user.run("call", "own", "pid", "--no-daemon", cwd=project)

    added = user.json("add-mcp", "--id", "uv", "--command", "uv", "--args", "--directory", ".", "run", ".")
    assert added["server"]["args"] == ["--directory", str(user.cwd), "run", "."]


@pytest.mark.parametrize(
    "definition",
    [
        {"env": {"api_Key": "hunter2"}},
        {"env": {"DATABASE": "postgres://me:hunter2@db/x"}},
        {"headers": {"Cookie": "a=hunter2"}},
        {"args": ["--token", "hunter2"]},
        {"args": ["--password=hunter2"]},
        {"args": ["--token", "hunter2=="]},
        {"args": ["-e", "GH_TOKEN=hunter2"]},
        {"args": ["--header", "Authorization: Bearer hunter2"]},
        {"args": ["--header=X-Api-Key: hunter2"]},
        {"args": ["--url=https://h/?a=1&secret=hunter2"]},
        {"url": "https://h/mcp?a=${A}&apikey=hunter2"},
        {"url": "https://me:p@hunter2@h/"},
        {"url": "https://glpat-hunter2AAAAAAAAAAAAAAAA@h/"},
        {"env": {"GH": "ghp_hunter2AAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}},
        {"args": ["sk-proj-hunter2AAAAAAAAAAAAAAAA"]},
    ],
)
def test_literal_secrets_are_found_and_masked(definition):
    found = Literals(definition)
    assert len(found.places) == 1 and "hunter2" not in str(found.masked)


def test_references_and_ordinary_values_are_not_secrets():
    args = [
        "--token",
        "${T}",
        "--no-auth",
        "--port",
        "1",
        "/keys/a",
        "http://h:80/a?b=c",
        "Auth: Bearer ${T}",
    ]
    plain = {
        "args": args,
        "env": {"TOKEN": "x-${T}", "KEY": "", "A": "b"},
        "url": "https://me:${P}@h:1/?key=${K}",
    }
    assert (Literals(plain).places, Literals(plain).masked) == ([], plain)


def test_a_literal_secret_is_refused_when_added_and_masked_when_found(user):
    assert "env.TOKEN" in user.refused("add-mcp", "--id", "a", "--command", "x", "--env", "TOKEN=hunter2")
    assert not user.folder.exists()
    user.configure({"id": "a", "command": "x", "args": ["--key", "hunter2"], "env": {"TOKEN": "hunter2"}})
    for words in (["status"], ["status", "--json"], ["approve", "a"], ["list-skills"]):
        done = user.run(*words)
        assert "secret" in done.stdout + done.stderr and "hunter2" not in done.stdout + done.stderr


def test_args_end_at_the_next_option_or_take_the_rest(user, project):
    words = [
        "--id",
        "a",
        "--command",
        "x",
        "--args",
        "-p",
        "-v",
        "--port=1",
        "",
        "--scope=project",
        "-p",
        project,
    ]
    assert user.json("add-mcp", *words)["server"]["args"] == ["-p", "-v", "--port=1", ""]
    assert user.json("approve", cwd=project)["waiting"] == []
    added = user.json("add-mcp", "--id", "a", "--command", "./x", "--args", "--", "--url", "--", "--json")[
        "server"
    ]
    assert (added["command"], added["args"]) == (str(user.cwd / "x"), ["--url", "--", "--json"])

    before = tree(user.home)
    assert "already" in user.refused("add-mcp", "--id", "A", "--command", "y")
    user.refused("add-mcp", "--id", "b", "--command", "y", "--scope", "project", code=2)
    user.refused("add-mcp", "--id", "b", "--url", "http://127.0.0.1:1", code=2)
    user.refused("remove", "mcp", "b")
    assert tree(user.home) == before


def test_edits_keep_comments_and_unknown_keys_and_racing_writers_lose_nothing(user):
    original = (GEARCORE + "mine: {b: 1.10, a: 0123}  # keep\n").replace("\n", "\r\n")
    file = write(user.folder / "config.yaml", original)
    racing = [user.start("add-mcp", "--id", f"s{number}", "--command", "x") for number in range(6)]
    assert [(process.communicate()[1], process.returncode) for process in racing] == [("", 0)] * 6
    status = user.json("status")
    assert len(status["servers"]) == 8 and "mine is not a known key" in status["warnings"][0]
    for number in range(6):
        user.run("remove", "mcp", f"s{number}")
    assert file.read_bytes() == original.encode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# only a note", "# only a note\na:\n- 1\n"),
        ("a:  # note\nb: 1\n", "a:\n- 1  # note\nb: 1\n"),
        ("# top\na:\n- 1\n# end\n", "# top\na: []\n# end\n"),
        ("a:\n- x: |\n    text\n# end\n", "a:\n- x: |\n    text\n  y: 1\n# end\n"),
        ("a: [1]\n# end\n", "a:\n- 1\n- 2\n# end\n"),
        ("# top\n{a: 1}\n", "# top\na: 2\n"),
        ("# top\n{}\n", "# top\na: 2\n"),
    ],
)
def test_an_edit_rewrites_only_what_changed(before, after):
    assert edited(before, parse_yaml(before, "") or {}, parse_yaml(after, "")) == after


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        *((name, "x1", True) for name in ("DB_PASS", "GITHUB_PAT", "MYSQL_PWD", "PASSWD", "SSH_PASSPHRASE")),
        ("PASSWORD", "1234", True),
        ("PASSWORD", "too good to be true", True),
        *((name, "x1", False) for name in ("PATH", "BYPASS", "COMPAT", "PWD")),
        ("MAX_TOKENS", "100", False),
        ("AUTH_ENABLED", "false", False),
    ],
)
def test_a_secret_is_told_from_a_setting(name, value, is_secret):
    for definition in (
        {"env": {name: value}},
        {"args": [f"--{name}", value]},
        {"url": f"http://h?{name}={value}"},
    ):
        assert bool(Literals(definition).places) == is_secret


def test_a_server_added_as_disabled_never_starts_and_a_bare_enabled_is_no_yes(user, probe):
    user.run(
        "add-mcp", "--id", "off", "--command", sys.executable, "--args", *probe.entry["args"], "--disabled"
    )
    assert "is disabled" in user.refused("call", "off", "pid")
    file = user.folder / "config.yaml"
    write(file, file.read_text().replace("enabled: false", "enabled:"))
    assert "must be true or false" in user.refused("call", "off", "pid")
    assert not probe.log.exists()
