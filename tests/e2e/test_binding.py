"""`init` and `login`: projects, roots, guesses, joins and jobs."""

import pytest

from tests.support.cloud import STORY
from tests.support.lab import eventually


def card(machine, title, **options):
    return machine.json("card", "create", title, "--story", STORY, "--accept", "x", **options)


def repository(machine, path):
    path.mkdir(parents=True)
    machine.git("init", "-q", cwd=path)
    return path


def test_init_keeps_the_users_files_and_is_safe_to_repeat(lab):
    a = lab.machine("a")
    a.git("init", "-q")
    (a.path / "AGENTS.md").write_bytes(own := b"\xef\xbb\xbf# Mine\r\nKeep this.")
    (a.path / "CLAUDE.md").write_text("Also mine.\n")
    (a.path / "src").mkdir()
    first = a.json("init", cwd=a.path / "src")
    before = {path: path.read_bytes() for path in a.path.glob("*.*") if path.is_file()}
    digest = a.json("verify")["digest"]
    assert a.json("init") == first and (first["project"], first["prefix"]) == ("web", "WEB")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert a.json("verify")["digest"] == digest
    agents = (a.path / "AGENTS.md").read_bytes()
    assert (
        agents.startswith(own) and b"gears status" in agents and agents.count(b"\n") == agents.count(b"\r\n")
    )
    assert (a.path / "CLAUDE.md").read_text() == "Also mine.\n\n@AGENTS.md\n"
    assert a.git("status", "--porcelain").split()[1::2] == [b".gears.yaml", b"AGENTS.md", b"CLAUDE.md"]


def test_a_root_holds_projects_with_their_own_keys_and_logs(lab):
    a = lab.machine("a")
    a.run("init", "--workspace", "acme")
    web, api = (repository(a, a.path / "projects" / name) for name in ("web", "api"))
    a.run("init", cwd=web)
    assert (
        "belongs to the project web" in a.json("init", "--prefix", "web", cwd=api, code=1)["error"]["message"]
    )
    a.run("init", cwd=api)
    assert [card(a, "One", cwd=path)["key"] for path in (web, api)] == ["WEB-1", "API-1"]
    assert a.json("card", "list")["total"] == 2
    assert a.json("card", "list", cwd=api)["total"] == 1
    assert "api, web" in a.json("session", "new", "--kind", "done", "x", code=1)["error"]["message"]
    assert a.json("session", "new", "--kind", "done", "x", "--project", "API")["project"] == "api"
    api = api.rename(api.with_name("renamed"))
    assert a.json("status", cwd=api)["project"] == "api"


def test_a_guessed_name_is_asked_about_and_then_bound_anew_with_all_it_holds(lab):
    url = lab.server().url
    a, b = lab.machine("a"), lab.machine("b")
    a.run("init", "--project", "shop", "--prefix", "SHOP")
    a.run("artifact", "save", "free--plan.md", input="from a")
    a.login(url)
    b.run("init")
    b.run("card", "claim", card(b, "From b")["key"])
    b.run("session", "new", "--kind", "done", "from b")
    for text in ("draft", "from b"):
        b.run("artifact", "save", "free--plan.md", input=text)

    problems = b.login(url, code=1)["error"]["problems"]
    assert [problem["message"] for problem in problems] == [
        "gears init --project shop",
        "gears init --project web",
    ]
    assert b.json("sync", code=1)["error"]["code"] == "which_project"
    a.run("sync")
    assert a.json("card", "list")["total"] == 0

    assert b.json("init", "--project", "shop")["prefix"] == "SHOP"
    assert a.json("sync")["conflicts"] == ["free--plan.md"]
    assert (a.texts(), a.json("card", "read", "WEB-1")["state"]) == (["from b"], "doing")
    assert (b.artifacts / "free--plan.md").read_text() == "from b"
    assert a.json("artifact", "revisions", "free--plan.md")["total"] == 3
    assert b.json("init", "--project", "other", code=1)["error"]["code"] == "bound"
    assert a.json("verify")["digest"] == b.json("verify")["digest"]


@pytest.mark.parametrize("where", ["web/projects/api", "elsewhere/api"])
def test_a_project_joins_a_root_from_wherever_it_lies(lab, where):
    a = lab.machine("a")
    api = repository(a, a.path.parent / where)
    a.run("init", cwd=api)
    card(a, "Carried", cwd=api)
    a.run("desk", "send", "work", "carried too", cwd=api)
    a.run("init", "--workspace", "acme")
    for folder, text in ((api, "from api"), (a.path, "from the root")):
        a.run("artifact", "save", "free--plan.md", input=text, cwd=folder)

    assert a.json("init", "--join", "acme", cwd=api)["sync"]["conflicts"] == ["free--plan.md"]
    assert card(a, "Next", cwd=api)["key"] == "API-2"
    assert (a.json("card", "list")["total"], a.json("desk", "list")["total"]) == (2, 1)
    assert {path.read_text() for path in a.artifacts.glob("free--*")} == {"from api", "from the root"}
    a.git("add", "-A", cwd=api)
    a.git("clean", "-fdxq", cwd=api)
    a.run("init", cwd=api)
    assert a.json("card", "list", cwd=api)["total"] == 2


def test_other_devices_follow_a_project_that_moves(lab):
    url = lab.server().url
    a, b, root = lab.device("a", url), lab.device("b", url), lab.machine("root")
    root.login(url)
    root.run("init", "--workspace", "acme")
    root.run("init", "--project", "api", cwd=repository(root, root.path / "projects/api"))
    a.run("artifact", "save", "free--plan.md", input="v1")
    for machine in (a, b):
        machine.run("sync")
    (b.artifacts / "free--plan.md").write_text("v2, not yet synced")
    a.run("init", "--join", "acme")
    for machine in (b, b, root):
        assert machine.json("sync")["conflicts"] == []
    assert b.json("status")["workspace"] == "acme"
    assert (root.artifacts / "free--plan.md").read_text() == "v2, not yet synced"


def test_a_job_with_a_token_joins_by_itself_and_syncs_around_each_command(lab):
    url = lab.server().url
    a, job = lab.device("a", url), lab.machine("job")
    card(a, "For the job")
    a.run("sync")
    (job.path / ".gears.yaml").write_bytes((a.path / ".gears.yaml").read_bytes())
    env = {
        "GEARS_URL": url,
        "GEARS_TOKEN": a.json("device", "add", "--agent", "ci", "--expires", "1d")["token"],
    }
    assert job.json("card", "read", "WEB-1", env=env)["title"] == "For the job"
    assert job.json("session", "new", "--kind", "done", "built", env=env)["agent"] == "ci"
    assert card(job, "From the job", env=env)["key"] == "WEB-2"
    a.run("sync")
    assert a.texts() == ["built"]
    assert sorted(path.name for path in job.path.iterdir()) == [".gears", ".gears.yaml"]


def test_a_clone_that_is_known_to_have_a_server_is_never_its_own_authority(lab):
    a = lab.machine("a")
    (a.path / ".gears.yaml").write_bytes(
        b"\xef\xbb\xbf# ours\r\nProject: shop\r\n\r\nprefix: shop\r\nserver: Yes\r\n"
    )
    a.run("init")
    made = card(a, "Provisional")
    assert made["provisional"] and made["key"].startswith("SHOP-") and not made["key"][5].isdigit()


def test_another_server_is_refused_until_login_move(lab):
    old, new = lab.server(), lab.server(name="new")
    a = lab.device("a", old.url)
    card(a, "Moves along")
    a.run("sync")
    assert "--move" in a.login(new.url, code=1)["error"]["message"]
    assert a.json("sync")["server"] == old.url
    a.login(new.url, "--move")
    assert lab.device("b", new.url).json("card", "read", "WEB-1")["title"] == "Moves along"


def test_plain_http_beyond_loopback_needs_insecure():
    from gears_local.sync.http import checked_url
    from gears_schemas.errors import GearsError

    with pytest.raises(GearsError, match="--insecure"):
        checked_url("http://gears.example")
    assert checked_url("http://gears.example/", insecure=True) == "http://gears.example"
    assert (checked_url("Gears.example"), checked_url("localhost:7420")) == (
        "https://gears.example",
        "http://localhost:7420",
    )


def test_a_card_that_gets_its_number_in_time_comes_with_its_version(lab):
    a = lab.device("a", lab.server().url)
    a.start("run", "--no-mcp")
    create = ("card", "create", "Tidy", "--type", "chore", "--story", "Dust", "--accept", "None is left")
    made = eventually(lambda: "provisional" not in (card := a.json(*create)) and card)
    assert made["version"] == a.json("card", "read", made["key"])["version"]


def test_doctor_names_an_installed_client_until_it_is_set_up(lab):
    a = lab.device("a")
    (a.home / ".codex").mkdir()

    def clients():
        checks = a.json("doctor", env={"PATH": str(a.home)})["checks"]
        return [(check["status"], check["detail"]) for check in checks if check["name"] == "clients"]

    assert clients() == [("note", "Not set up in this folder: Codex. Run `gears setup`.")]
    a.run("setup", "codex")
    assert clients() == [("ok", "Codex")]
    (a.path / ".codex/config.toml").write_text("[mcp_servers.gears")
    assert "config.toml cannot be read" in clients()[0][1]


def test_doctor_names_what_is_wrong(lab):
    server = lab.server()
    a = lab.device("a", server.url)
    assert a.json("doctor")["ok"]
    server.stop()
    assert [c["name"] for c in a.json("doctor", code=1)["checks"] if c["status"] == "fail"] == ["server"]
    assert b"gears init" in a.run("doctor", cwd=a.home, code=1).stdout
