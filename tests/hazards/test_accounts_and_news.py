"""What a device keeps apart between accounts, and what `sync` and `redact` tell its user."""

from gears_local.sync.news import news_since
from tests.support.lab import PASSWORD


def test_each_workspace_of_a_device_keeps_to_its_own_account(lab):
    server = lab.server()
    server.machine.run(
        "admin", "add-account", "work", "--data", server.data, "--password-stdin", input=PASSWORD
    )
    laptop, second = lab.device("laptop", server.url), lab.machine("second").path
    laptop.run("init", "--project", "job", "--local", cwd=second)
    laptop.login(server.url, "--user", "work", cwd=second)
    for folder, text in ((None, "private"), (second, "for work")):
        laptop.run("session", "new", "--kind", "done", text, cwd=folder)
        assert laptop.json("sync", cwd=folder)["pending"] == 0
    assert lab.device("desktop", server.url).texts() == ["private"]

    laptop.run("logout", cwd=second)
    assert laptop.json("sync", cwd=second, code=1)["error"]["code"] == "not_logged_in"
    laptop.run("sync")
    laptop.login(server.url, cwd=second)
    assert laptop.json("sync", cwd=second)["pending"] == 0


def test_a_sync_tells_of_a_clash_and_of_a_lost_claim(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.card()
    cloud.settle(a, b)
    b.wire.online = False
    for device, title in ((a, "One"), (b, "Other")):
        device.update_card(key="WEB-1", title=title)
        device.claim_card(key="WEB-1")
    b.wire.online, before = True, b.replica.log.newest()
    b.sync()
    with b.reading() as ctx:
        news = news_since(ctx, before)
        assert news_since(ctx, b.replica.log.newest()) == {}
    assert news["newClashes"] == ["WEB-1"]
    assert [(one["card"], "another claim came first" in one["text"]) for one in news["notices"]] == [
        ("WEB-1", True)
    ]


def test_redact_names_the_files_outside_the_record_that_keep_the_secret(lab):
    a, secret = lab.device("a"), "tok7-made-up"
    a.run("session", "new", "--kind", "done", f"used {secret}")
    kept = [a.path / ".gears" / name for name in (".gearbox/dropped/1.jsonl", "artifacts/bad name")]
    for path in kept:
        path.parent.mkdir(exist_ok=True)
        path.write_text(secret)
    result = a.json("redact", "-", "--yes", input=f"{secret}\n".encode(), code=1)
    assert (result["total"], result["stillIn"]) == (1, list(map(str, kept)))
    assert b"still in" in a.run("redact", "-", input=secret.encode()).stdout
