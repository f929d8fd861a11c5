"""`init`, `login` and jobs where the folder, the repository or the server is not the usual one."""

import os

import pytest

from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project, init_root
from gears_local.workspace.relocating import join_workspace
from gears_schemas.errors import GearsError, Unreachable
from tests.e2e.test_binding import card, repository
from tests.support.cloud import STORY
from tests.support.lab import Lab, eventually
from tests.support.proxy import Proxy


def refusal(action, *args, **options):
    with pytest.raises(GearsError) as caught:
        action(*args, **options)
    return caught.value


def folder(path):
    path.mkdir(parents=True)
    return path


def commit_all(machine, path):
    machine.git("add", "-Af", cwd=path)
    machine.git("commit", "-qm", "All", cwd=path)


def test_a_refused_init_leaves_no_workspace_to_write_into(lab):
    a = lab.device("a", lab.server().url)
    other = folder(a.home / "other")
    assert (
        a.json("init", "--project", "other", "--prefix", "WEB", cwd=other, code=1)["error"]["code"] == "taken"
    )
    assert a.json("desk", "send", "work", "x", cwd=other, code=1)["error"]["code"] == "no_workspace"
    assert a.json("init", "--project", "other", cwd=other)["prefix"] == "OTHER"


def test_the_worktrees_of_a_bare_repository_find_the_committed_binding(lab):
    a = lab.machine("a")
    a.git("init", "-q")
    (a.path / ".gears.yaml").write_text("project: shop\n")
    commit_all(a, a.path)
    a.git("clone", "-q", "--bare", a.path, bare := a.home / "clone.git")
    for name in ("one", "two"):
        a.git("worktree", "add", "-q", a.home / name, cwd=bare)
    assert init_project(a.home / "one")["project"] == "shop"
    assert (a.home / "one/AGENTS.md").exists() and not (bare / "AGENTS.md").exists()
    with open_workspace(a.home / "two") as workspace:
        assert workspace.caller.project == "shop"


def test_a_binding_file_that_arrives_later_beats_a_guess_and_is_never_overwritten(tmp_path):
    init_project(web := folder(tmp_path / "web"))
    (web / ".gears.yaml").write_text("project: shop\n")
    assert init_project(web)["project"] == "shop"
    (web / ".gears.yaml").write_text("project: third\n")
    assert "names third" in refusal(init_project, web).message
    assert (web / ".gears.yaml").read_text() == "project: third\n"


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
@pytest.mark.parametrize("target", ["../profile", ".git/profile"])
def test_init_writes_through_no_link_that_leads_out(tmp_path, name, target):
    web = folder(tmp_path / "web/.git").parent
    (web / target).write_text("mine")
    (web / name).symlink_to(target)
    assert init_project(web)["leftAlone"] == [name]
    assert (web / target).read_text() == "mine"


@pytest.mark.parametrize("name", [".gears.yaml", ".gears", ".gears/artifacts", ".gears/.gearbox"])
def test_a_cloned_link_leads_no_write_away(lab, name):
    a = lab.machine("a")
    a.git("init", "-q")
    (a.path / name).parent.mkdir(exist_ok=True)
    (a.path / name).symlink_to(a.home / "new" if name == ".gears.yaml" else a.home)
    commit_all(a, a.path)
    assert refusal(init_project, a.path).code in ("bad_binding", "cloned_replica")
    assert not os.listdir(a.home)


def test_a_replica_that_came_with_a_clone_is_not_used(lab):
    a = lab.machine("a")
    init_project(a.path)
    (a.path / ".gears/.gearbox/.git").rename(a.home / "shield")
    open_workspace(a.path).close()  # a copy that only lacks the shield is the user's own
    a.git("init", "-q")
    commit_all(a, a.path)
    a.git("clone", "-q", a.path, clone := a.home / "clone")
    assert refusal(open_workspace, clone).code == refusal(init_project, clone).code == "cloned_replica"


def test_a_workspace_that_is_open_follows_a_rebinding(tmp_path):
    init_project(tmp_path, "web")
    with open_workspace(tmp_path) as early:
        stale = early.folder
        init_project(tmp_path, "shop")
        assert refusal(stale.run).code == "rebound"
        early.send_desk(type="work", text="after")
        early.save_artifact(name="free--x.md", body="after")
    with open_workspace(tmp_path) as late:
        assert (late.list_desk()["total"], late.list_artifacts()["total"]) == (1, 1)


def test_a_prefix_that_the_server_gave_another_project_is_refused_before_any_push(cloud):
    a, b = cloud.device("a"), cloud.device("b", project="shop", joined=False)
    b.card()
    assert "gears init --prefix" in refusal(b.join).message
    assert a.sync()["pulled"] == 0
    init_project(b.path, prefix="SHOP", local=True)
    cloud.settle(b, a)
    assert [project["prefix"] for project in a.list_projects()["projects"]] == ["SHOP", "WEB"]


def test_a_first_push_whose_reply_was_lost_forbids_binding_anew(cloud):
    def lose_the_reply(page, send):
        send(page)
        raise Unreachable("Lost.")

    a = cloud.device("a", joined=False)
    a.wire.tamper = lose_the_reply
    refusal(a.join)
    assert refusal(init_project, a.path, "shop", local=True).code == "bound"


def test_a_join_to_a_root_neither_merges_a_guess_nor_shares_a_prefix(tmp_path):
    init_root(root := folder(tmp_path / "root"), "acme")
    init_project(folder(root / "projects/api"), "api")
    stranger = folder(tmp_path / "api")
    assert refusal(join_workspace, stranger, "acme").code == "which_project"
    init_project(stranger, "other", "API")
    assert refusal(join_workspace, stranger, "acme").code == "taken"
    init_project(stranger, prefix="OTHER")
    joined = join_workspace(folder(stranger / "src"), "acme")
    assert joined["root"] == str(root) and os.path.isdir(joined["kept"])
    with open_workspace(stranger) as moved:
        assert moved.place.root == root


def test_roots_and_joins_with_a_server(lab):
    url, a, b = lab.server().url, lab.machine("a"), lab.machine("b")
    a.login(url)
    a.run("init", "--workspace", "acme")
    a.run("init", cwd=repository(a, a.path / "projects/api"))  # a guess, but the server has no projects

    b.login(url)
    (b.path / ".gears.yaml").write_text("project: shop\n")
    assert b.json("init", "--join", "acme")["workspace"] == "acme"

    b.run("init", "--project", "lone", cwd=(lone := folder(b.home / "lone")))
    b.run("artifact", "save", "free--lone.md", input="carried", cwd=lone)
    b.run("sync", cwd=lone)
    clone = repository(a, a.path / "projects/lone")
    (clone / ".gears.yaml").write_bytes((lone / ".gears.yaml").read_bytes())
    assert "--join acme" in a.json("init", cwd=clone, code=1)["error"]["message"]
    assert a.json("init", "--join", "acme", cwd=clone)["workspace"] == "acme"
    assert (a.artifacts / "free--lone.md").read_text() == "carried"

    c = lab.machine("c")
    c.run("init", "--workspace", "third")
    c.run("init", cwd=(guessed := folder(c.path / "projects/guessed")))
    commands = [problem["message"] for problem in c.login(url, code=1)["error"]["problems"]]
    assert commands[-1] == f"gears init -C {guessed} --project guessed"
    c.run(*commands[-1].split()[1:])


def test_a_daemon_listens_to_a_server_that_is_joined_while_it_runs(lab):
    url = lab.server().url
    a, b = lab.device("a", url), lab.device("b")
    b.start("run", "--no-mcp", "--poll", 3600)
    eventually(lambda: b.json("status")["sync"]["daemon"])
    b.login(url)
    a.run("session", "new", "--kind", "done", "heard")
    a.run("sync")
    eventually(lambda: b.texts() == ["heard"])


@pytest.fixture(scope="module")
def for_jobs(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        server = lab.server()
        a, proxy = lab.device("a", server.url), Proxy(server.url)
        card(a, "For the job")
        a.run("sync")
        yield a, proxy, a.json("device", "add", "--agent", "ci")["token"]
        proxy.close()


@pytest.fixture
def job(for_jobs, tmp_path, monkeypatch):
    """The proxy before the server, with `tmp_path` as a job's fresh clone."""
    a, proxy, token = for_jobs
    proxy.heal()
    (tmp_path / ".gears.yaml").write_bytes((a.path / ".gears.yaml").read_bytes())
    monkeypatch.setenv("GEARS_URL", proxy.url)
    monkeypatch.setenv("GEARS_TOKEN", token)
    return proxy


def test_a_job_adds_no_agent_for_its_host(job, tmp_path):
    with open_workspace(tmp_path) as workspace:
        assert {agent["label"] for agent in workspace.list_agents()["agents"]} == {"user", "a", "ci"}


def test_a_job_never_answers_from_a_record_that_it_could_not_fetch(job, tmp_path):
    def cards():
        with open_workspace(tmp_path) as workspace:
            return workspace.list_cards()["total"]

    for rule in (lambda *_: None, lambda path, _, forward: None if path == "/v1/sync" else forward()):
        job.rule = rule
        assert refusal(cards).exit_code == refusal(cards).exit_code == 3
    job.heal()
    assert cards() == 1
    job.rule = lambda *_: None
    assert cards() == 1
    with open_workspace(tmp_path) as workspace:
        workspace.get_brief()
        assert "do not repeat" in refusal(workspace.add_session_entry, kind="done", text="x").message


def test_a_jobs_write_that_the_server_refuses_fails(job, tmp_path):
    with open_workspace(tmp_path) as workspace:
        job.rule = lambda _, body, forward: (413, "text/plain", b"") if len(body) > 2000 else forward()
        made = {"title": "Long", "story": STORY, "accept": ["x"], "description": os.urandom(4000).hex()}
        assert refusal(workspace.create_card, **made).code == "parked"
