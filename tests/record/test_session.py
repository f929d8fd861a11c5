"""A day's work in six steps, by three agents on two devices, through real commands and a real server."""

from tests.record.support import DECISION, SHAPED


def test_three_agents_on_two_devices_run_a_project_while_one_is_offline_for_a_time(lab):
    server = lab.server()
    laptop, desktop = lab.device("claude", server.url), lab.device("gemini", server.url)

    def acting(machine, label):
        return lambda *args, **options: machine.json("--agent", label, *args, **options)

    claude, codex, gemini = acting(laptop, "claude"), acting(laptop, "codex"), acting(desktop, "gemini")
    developer = acting(laptop, "user")
    developer("artifact", "save", "free--context.md", input="We are building sign-in.\n")
    developer("desk", "send", "work", "Let members reset a password")
    developer("card", "create", "Sign in", *SHAPED)
    developer("card", "create", "Audit log", *SHAPED)
    laptop.run("sync")
    desktop.run("sync")

    # Status, brief, desk, then a card each.
    assert [card["key"] for card in claude("status")["ready"]] == ["WEB-1", "WEB-2"]
    assert "We are building sign-in." in gemini("brief")["text"]
    (work,) = gemini("desk", "list")["items"]
    assert [agent("card", "claim")["key"] for agent in (claude, codex)] == ["WEB-1", "WEB-2"]
    assert gemini("card", "claim", code=1)["error"]["code"] == "none_ready"

    # The desktop works on with no server.
    server.stop()
    key = gemini("desk", "promote", work["id"][:8], *SHAPED)["key"]
    assert gemini("card", "claim", key)["claim"]["confirmed"] is False
    gemini("artifact", "save", "adr--signed-links.md", input=DECISION)
    gemini("session", "new", "--kind", "decision", "--card", key, "Links are signed")
    question = gemini("desk", "send", "ask", "How long is a link good for?", "--to", "user", "--card", key)
    gemini(
        "desk",
        "send",
        "handoff",
        "--card",
        key,
        "--tried",
        "Signing",
        "--result",
        "Works",
        "--next",
        "Expiry",
    )
    gemini("card", "release", key)
    gemini("artifact", "save", "free--context.md", input="We are building sign-in.\nReset is half done.\n")
    desktop.run("sync", code=3)
    server.start()

    claude("card", "update", "WEB-1", "--tick", 1)
    assert claude("card", "move", "WEB-1", "done")["unticked"] == []
    claude("session", "new", "--kind", "done", "Sign-in is in")
    codex("card", "move", "WEB-2", "review")
    for machine in (laptop, desktop, laptop):
        machine.run("sync")

    # The developer answers, and another agent on the other device resumes the card.
    inbox = developer("inbox")
    assert [item["id"] for item in inbox["questions"]] == [question["id"]]
    assert [card["key"] for card in inbox["review"]] == ["WEB-2"]
    assert codex("status")["ready"] == []
    developer("desk", "answer", question["id"], "One hour")
    assert codex("card", "claim")["key"] == "WEB-3"
    assert codex("status")["handoff"]["next"] == "Expiry"
    resumed = codex("brief", "--card", key)["text"]
    assert "One hour" in resumed and "Links are signed" in resumed
    assert "Reset is half done." in codex("brief")["text"]
    assert [item["text"] for item in gemini("desk", "wait")["items"]] == ["One hour"]

    for machine in (laptop, desktop, laptop):
        machine.run("sync")
    assert laptop.texts() == desktop.texts() == ["Links are signed", "Sign-in is in"]
    assert laptop.json("verify")["digest"] == desktop.json("verify")["digest"]
    assert b"in sync as of" in desktop.run("status").stdout
