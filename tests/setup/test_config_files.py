"""`gears setup` on the files that people really have."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gears_local.setup import remove_all
from gears_local.setup.jsonc import JsonText

ALL = ("claude", "codex", "opencode", "gemini", "kimi")
KIMI = "~/.kimi-code/config.toml"

OWN_FILES = [
    (".mcp.json", '{"mcpServers": {"db": {"command": "db", "args": ["é"]}}, "x": 1.0}'),
    (".mcp.json", '{\n\t"mcpServers": {}\n}\n'),
    (".mcp.json", "{}\n"),
    (".claude/settings.json", '{\n    "hooks": {\n        "Stop": []\n    }\n}\n'),
    (".claude/settings.json", '{\n  "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}\n}'),
    (".codex/config.toml", '# mine\nmodel = "x"  # why\n\n[mcp_servers.db]\ncommand = "db"\n# the end\n'),
    (".codex/config.toml", 'model = "x"'),
    (".codex/config.toml", '[mcp_servers]\ndb = { command = "db" }\n'),
    (".codex/config.toml", 'mcp_servers.db.command = "db"\n'),
    (".codex/config.toml", 'mcp_servers = {db = {command = "db"}}\n'),
    ("opencode.jsonc", '// top\n{\n  "mcp": { // none yet\n  },\n  "url": "http://x/*y*/", /* c */\n}\n'),
    ("opencode.json", '{\n  "$schema": "s",\n  "theme": "dark" // last\n}\n'),
    (".gemini/settings.json", '{\n  // mine\n  "context": {"fileName": "NOTES.md"}\n}\n'),
    (".gemini/settings.json", '{"context": {"fileName": ["A.md", /* b */ "B.md"]}}'),
    (".gemini/settings.json", '{"context": {"fileName": ["GEMINI.md", "AGENTS.md"]}}'),
    (KIMI, '[[hooks]]\nevent = "Stop"\ncommand = "say done"\n\n# keys\n[providers.a]\napi_key = "s3cret"\n'),
    (KIMI, 'hooks = []\ndefault_model = "a"\n'),
]


def put(name, text):
    path = Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def values(name):
    text = Path(name).expanduser().read_text("utf-8-sig")
    return tomllib.loads(text) if name.endswith(".toml") else JsonText(text).get(())


def files():
    paths = [*Path.cwd().rglob("*"), *Path(KIMI).expanduser().parent.glob("*")]
    return {p: p.is_file() and p.read_bytes() for p in paths if not {".git", ".gears"} & set(p.parts)}


def test_each_client_gets_the_entry_that_it_reads(project, gears):
    result = json.loads(gears("setup", *ALL, "--json"))
    plain = {"command": "gears", "args": ["run"]}
    assert json.loads(Path(".mcp.json").read_text()) == {"mcpServers": {"gears": plain}}
    assert values("opencode.json") == {"mcp": {"gears": {"type": "local", "command": ["gears", "run"]}}}
    codex = values(".codex/config.toml")["mcp_servers"]["gears"]
    assert codex["required"] is True and "GEARS_HOME" in codex["env_vars"] and codex["args"] == ["run"]
    gemini = values(".gemini/settings.json")
    assert gemini["mcpServers"] == {"gears": plain}
    assert gemini["context"] == {"fileName": ["GEMINI.md", "AGENTS.md"]}
    assert gemini["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"] == 30_000
    for name in (".claude/settings.json", ".codex/hooks.json"):
        assert list(values(name)["hooks"]) == ["SessionStart", "Stop"]
    assert [hook["event"] for hook in values(KIMI)["hooks"]] == ["SessionStart", "Stop"]

    labels = [client["agent"] for client in result["clients"]]
    assert set(labels) < {agent["label"] for agent in json.loads(gears("agent", "list", "--json"))["agents"]}
    assert not any(label.encode() in content for label in labels for content in files().values() if content)


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["lf", "windows"]
)
@pytest.mark.parametrize(("name", "text"), OWN_FILES)
def test_a_users_file_keeps_every_byte_and_comes_back_exactly(project, gears, name, text, saved):
    path = put(name, saved(text))
    before = files()
    gears("setup", *ALL)
    once, written = files(), iter(path.read_bytes())
    assert all(byte in written for byte in before[path.absolute()])
    assert "gears" in str(values(name))
    if b"\r" in before[path.absolute()]:
        assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert "No file needs to change" in gears("setup", *ALL) and files() == once
    gears("setup", "--remove")
    assert files() == before


def test_removal_keeps_what_was_added_since(project, gears):
    gears("setup", "claude", "codex")
    settings = values(".claude/settings.json")
    settings["hooks"]["Stop"][0]["hooks"].append({"command": "say done"})
    put(".claude/settings.json", json.dumps(settings))
    later = '\n# the database\n[mcp_servers.db]\ncommand = "db"\n'
    ours = Path(".codex/config.toml").read_text() + '\n[mcp_servers.gears.env]\nGEARS_AGENT = "x"\n'
    put(".codex/config.toml", ours + later)
    assert len(remove_all(project)) == 4
    assert values(".claude/settings.json") == {"hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}}
    assert Path(".codex/config.toml").read_text().strip() == later.strip()


def test_a_clone_can_remove_what_another_machine_set_up(project, gears, home):
    before = files()
    gears("setup", "claude", "codex", "opencode", "gemini")
    shutil.rmtree(home / ".config/gears/setup")
    gears("setup", "--remove")
    assert files() == before


def test_the_schema_key_that_opencode_adds_goes_with_the_file(project, gears):
    gears("setup", "opencode")
    put("opencode.json", json.dumps({"$schema": "s"} | values("opencode.json")))
    gears("setup", "opencode", "--remove")
    assert not Path("opencode.json").exists()


def test_a_dry_run_writes_nothing_and_shows_no_key(project, gears):
    put(KIMI, 'api_key = "s3cret"')
    before = files()
    shown = gears("setup", *ALL, "--dry-run")
    assert "Would create .codex/config.toml" in shown and "required = true" in shown and "s3cret" not in shown
    assert files() == before


def test_an_earlier_entry_keeps_the_users_additions_and_its_auto_log(project, gears):
    put(
        ".mcp.json",
        '{"mcpServers": {"gears": {"command": "/gone/gears", "args": ["run", "--poll", "5"], "env": {}}}}',
    )
    gears("setup", "claude", "codex", "--auto-log")
    gears("setup", "claude", "codex")
    entry = {"command": "gears", "args": ["run", "--poll", "5", "--auto-log"], "env": {}}
    assert values(".mcp.json")["mcpServers"]["gears"] == entry
    gears("setup", "codex", "--no-auto-log")
    assert values(".codex/config.toml")["mcp_servers"]["gears"]["args"] == ["run"]


def test_another_server_named_gears_is_left_alone(project, gears):
    text = '{"mcpServers": {"gears": {"type": "http", "url": "https://gears.example.com/mcp"}}}'
    path = put(".mcp.json", text)
    assert "left as it is" in gears("setup", "claude")
    gears("setup", "--remove")
    assert path.read_text() == text


@pytest.mark.parametrize(("first", "second"), [("claude", "kimi"), ("kimi", "claude")])
def test_the_shared_entry_stays_while_one_client_uses_it(project, gears, first, second):
    gears("setup", "claude", "kimi")
    assert "uses it too" in gears("setup", first, "--remove")
    assert "gears" in values(".mcp.json")["mcpServers"]
    gears("setup", second, "--remove")
    assert not Path(".mcp.json").exists()


def test_kimis_hooks_stay_while_another_project_uses_them(project, gears, tmp_path):
    gears("setup", "kimi")
    (other := tmp_path / "api").mkdir()
    gears("-C", str(other), "init", "--prefix", "API")
    gears("setup", "kimi")
    gears("setup", "--remove")
    assert len(values(KIMI)["hooks"]) == 2
    remove_all(project)
    assert not Path(KIMI).expanduser().exists()


def test_gemini_keeps_the_context_files_that_the_user_chose(project, gears):
    put("~/.gemini/settings.json", '{"context": {"fileName": "MINE.md"}}')
    gears("setup", "gemini")
    assert values(".gemini/settings.json")["context"]["fileName"] == ["MINE.md", "AGENTS.md"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".gemini/settings.json", '{\n"a": 1\n"b": 2}', "line 3"),
        (".gemini/settings.json", '{"a": "unended', "a value"),
        (".gemini/settings.json", "{} /* unended", "the end"),
        (".gemini/settings.json", "[]", "must be an object"),
        (".gemini/settings.json", "[" * 5000, "32 levels"),
        (".gemini/settings.json", "/* " * 300_000, "a value"),
        (".gemini/settings.json", " " * 2_000_000, "over the limit"),
        (".gemini/settings.json", '{"hooks": {"AfterAgent": {}}}', "hooks.AfterAgent must be a list"),
        (".codex/config.toml", "a = \n", "line 1"),
        (".codex/config.toml", "mcp_servers = 3", "must be a table"),
    ],
    ids=range(10),
)
def test_a_broken_file_stops_the_whole_set_up_but_no_removal(project, gears, name, text, cause):
    put(name, text)
    before = files()
    said = gears("setup", *ALL, code=1)
    assert name in said and cause in said
    gears("setup", "--remove")
    assert files() == before


def test_with_no_name_the_installed_clients_are_set_up(project, gears, home, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "No coding client" in gears("setup", code=1)
    (home / ".codex").mkdir()
    (project / "src").mkdir()
    assert "not on PATH" in gears("-C", "src", "setup")
    program = tomllib.loads((project / ".codex/config.toml").read_text())["mcp_servers"]["gears"]["command"]
    assert os.path.isabs(program) and os.access(program, os.X_OK)
    assert not (project / ".mcp.json").exists()


def test_outside_a_workspace_it_says_to_init(tmp_path, gears, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "gears init" in gears("setup", "claude", code=1)
    assert not list(tmp_path.iterdir())


def test_a_worktree_gets_files_of_its_own(project, gears, tmp_path):
    subprocess.run(["git", "commit", "--quiet", "--allow-empty", "-m", "x"], check=True)
    subprocess.run(["git", "worktree", "add", "--quiet", tmp_path / "side"], check=True)
    gears("-C", str(tmp_path / "side"), "setup", "claude")
    assert (tmp_path / "side/.mcp.json").exists() and not (project / ".mcp.json").exists()


def test_uninit_undoes_the_set_up(project, gears):
    gears("setup", *ALL, "service")
    gears("uninit")
    assert sorted(os.listdir()) == [".git", "gears-export"]
    assert not list(Path.home().rglob("*.service"))


def test_a_service_quotes_its_folder(tmp_path, gears, home, monkeypatch):
    (folder := tmp_path.resolve() / 'my "50%" $web').mkdir()
    monkeypatch.chdir(folder)
    gears("init", "--project", "web")
    monkeypatch.setattr(sys, "platform", "linux")
    assert "systemctl --user enable --now gears-my-50-web-" in gears("setup", "service")
    (unit,) = (home / ".config/systemd/user").iterdir()
    assert f'-C "{folder.parent}/my \\x2250%%\\x22 $$web" run --no-mcp' in unit.read_text()
    (enabled := unit.parent / "default.target.wants" / unit.name).parent.mkdir()
    enabled.symlink_to(unit)
    gears("setup", "service", "--remove")
    assert not os.path.lexists(unit) and not os.path.lexists(enabled)

    monkeypatch.setattr(sys, "platform", "darwin")
    assert "launchctl bootstrap" in gears("setup", "service", "--auto-log")
    (unit,) = (home / "Library/LaunchAgents").iterdir()
    line = plistlib.loads(unit.read_bytes())["ProgramArguments"]
    assert str(folder) in line and "--auto-log" in line
    assert b"--no-mcp" in subprocess.run([*line, "--help"], capture_output=True, check=True).stdout


VALUES = st.recursive(
    st.none() | st.integers() | st.text('"\\/*,{}é\n', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n", "\n  ", " // a, }\n", "/* ] */"])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.text("abc", max_size=2), VALUES, max_size=3), VALUES, st.booleans(), st.data())
def test_an_edit_changes_one_value_and_no_comment(members, new, trailing_comma, data):
    words = [word for key, value in members.items() for word in (f'"{key}"', ":", json.dumps(value), ",")]
    text = "".join(word + data.draw(GAPS) for word in ["{", *(words if trailing_comma else words[:-1]), "}"])
    config = JsonText(text)
    config.set(("new", "inner"), [new])
    assert config.get(()) == members | {"new": {"inner": [new]}}
    config.remove(("new",))
    assert "".join(config.text.split()) == "".join(text.split())
    while members:
        del members[key := data.draw(st.sampled_from(list(members)))]
        config.remove((key,))
        assert config.get(()) == members
