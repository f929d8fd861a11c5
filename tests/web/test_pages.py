"""What the pages show, and what their forms do without any script."""

import json
from datetime import date, datetime, timedelta

import pytest

from gears_local.render.results import RENDERERS
from sync_server.web.diffs import side_by_side
from sync_server.web.filters import ago
from tests.support.cloud import STORY
from tests.web.site import Page

EMPTY = {
    "": "Nothing waits for you",
    "board": "No cards here",
    "cards?label=none": "No card matches",
    "desk": "The desk is clear",
    "timeline": "Nothing is logged yet",
    "artifacts": "No artifacts here",
    "search": "Search the record",
    "search?q=%22(*": "Nothing found",
    "chart": "No work in this time",
}
BAD_LINKS = {
    "cards/WEB-9": (404, "There is no card"),
    "desk/abcd": (404, "No desk item"),
    "timeline/abcd": (404, "No log entry"),
    "artifacts/free--no.md": (404, "There is no artifact"),
    "board?project=no": (404, "has no project"),
    "no/such/page": (404, "There is no page"),
    "/w/other/board": (404, "There is no workspace"),
    "cards?offset=-1": (400, "not a whole number"),
    "board?assignee=laptpo": (400, "Did you mean laptop?"),
    "timeline?day=soon": (400, "is not a day"),
    "chart?range=9y": (400, "must be one of"),
    "?since=never": (400, "not a duration"),
}


def test_every_page_has_an_empty_state_and_a_bad_link_says_why(site):
    site.device("laptop")
    client = site.client()
    for path, words in EMPTY.items():
        assert words in client.page(path).text
    for path, (status, words) in BAD_LINKS.items():
        assert words in client.page(path, status).text
    assert client.page("board?self=1&workspace=x&steps=%00")
    assert client.get("/w/web", follow_redirects=True).url.path == f"{client.root}/w/web/"
    assert (
        client.get("/w/web/board/?type=spike").headers["location"] == f"{client.root}/w/web/board?type=spike"
    )


def test_links_name_their_workspace_and_project(site):
    site.device("laptop")
    api, app = (site.add_project(name, name.upper(), "../a b") for name in ("api", "app"))
    cards = [
        call("create_card", title="Work", story=STORY, accept=["ok"], state="review") for call in (api, app)
    ]
    client = site.client()
    there = f"{client.root}/w/~2e.~2fa%20b"
    assert {f"{there}/cards/API-1", f"{there}/cards/APP-1"} <= set(client.page("").links)
    assert client.page("board").ids("card-") == []
    assert client.page(f"{there}/board").ids("card-") == [card["id"] for card in cards]
    narrowed = client.page(f"{there}/board?project=APP")
    assert narrowed.ids("card-") == [cards[1]["id"]] and f"{there}/timeline?project=app" in narrowed.links
    assert client.get("/?project=app").headers["location"] == f"{there}/?project=app"


def test_long_lists_are_paged_and_leave_nothing_out(site):
    call = site.add_project("web", "WEB", "web")
    for number in range(60):
        call("create_card", title="Needle", story=STORY, accept=["ok"], labels=["even"] * (number % 2 == 0))
        call("comment_card", key="WEB-1", text="A comment")
        call("add_session_entry", kind="done", text="An entry", card="WEB-1")
        call("send_desk", type="work", text="A task")
        call("save_artifact", name=f"free--{number}", body="A file")
    client = site.client()
    lists = {"cards": "card-", "desk": "item-", "timeline": "entry-", "artifacts": "artifact-"}
    for path, row in (lists | {"search?q=needle": "hit-", "cards/WEB-1": "event-"}).items():
        rows, link = [], path
        while link:
            page = client.page(link)
            assert 0 < len(page.ids(row)) <= 50
            rows += page.ids(row)
            link = next((one["href"] for _, one in page.elements if one.get("rel") == "next"), None)
        assert len(rows) == len(set(rows)) == (121 if row == "event-" else 60), path
    board = client.page("board?label=even")
    assert len(board.ids("card-")) == 25 and f"{client.root}/w/web/cards?label=even&state=todo" in board.links


def test_each_side_of_a_clash_can_be_kept(site):
    laptop, desktop = site.device("laptop"), site.device("desktop")
    laptop.card(type="defect")
    site.settle(laptop, desktop)
    for priority, device in enumerate((laptop, desktop)):
        name = device.path.name
        data = {"acceptance": [{"id": "1", "text": name}], "defect": {"actual": name}}
        device.update_card(key="WEB-1", title=name, priority=priority, assignee=name, card_data=data)
    site.settle(laptop, desktop)
    client = site.client()
    stale = client.page("cards/WEB-1").field("version")
    for _ in range(5):
        page = client.page("cards/WEB-1")
        clashes = Page(page.html[page.html.index('id="clash-') : page.html.index('id="story"')])
        sides = [one["value"] for _, one in clashes.elements if one.get("name") == "change"]
        change = next(side for side in sides if "laptop" in side or json.loads(side) == {"priority": 0})
        client.send_form(
            "cards/WEB-1", "update_card", key="WEB-1", change=change, version=page.field("version")
        )
    refused = client.send_form(
        "cards/WEB-1", "update_card", key="WEB-1", change='{"tick": [1]}', version=stale
    )
    assert "has changed since" in refused.text
    laptop.sync()
    card = laptop.read_card(key="WEB-1")
    data = card["cardData"]
    assert (card["clashes"], card["priority"]) == ([], 0)
    assert {card["title"], card["assignee"], data["defect"]["actual"], data["acceptance"][0]["text"]} == {
        "laptop"
    }


def test_resolving_replaces_only_the_versions_that_were_shown(site):
    laptop, desktop, away = map(site.device, ("laptop", "desktop", "away"))
    site.conflict(laptop, desktop, "free--a.md", "base\n", "left\n", "right\n")
    client = site.client()
    page = client.page("artifacts/free--a.md")
    away.save_artifact(name="free--a.md", body="third\n")
    away.sync()
    chosen = {"name": "free--a.md", "keep": page.field("keep"), "versions": page.field("versions")}
    client.send_form("artifacts/free--a.md", "resolve_artifact", **chosen)
    laptop.sync()
    assert set(laptop.files().values()) == {b"left\n", b"third\n"}


def test_a_deleted_or_earlier_revision_is_restored(site):
    call = site.add_project("web", "WEB", "web")
    first = call("save_artifact", name="free--a.md", body="See [the other](free--b.md) and WEB-1.\n")[
        "revision"
    ]
    second = call("save_artifact", name="free--a.md", body="Gone\n")["revision"]
    call("delete_artifact", name="free--a.md")
    client, path = site.client(), "artifacts/free--a.md"
    assert "This artifact was deleted" in client.page(path).text
    assert "Gone" in client.page(f"{path}/diff?to={second}").text
    assert "an earlier revision" in client.page(f"{path}?revision={first[:8]}").text
    client.send_form(path, "restore_artifact", name="free--a.md", revision=first)
    assert {f"{client.root}/w/web/{to}" for to in ("artifacts/free--b.md", "cards/WEB-1")} <= set(
        client.page(path).links
    )


def test_an_edit_that_beat_a_delete_can_be_kept(site):
    laptop, desktop = site.device("laptop"), site.device("desktop")
    laptop.save_artifact(name="free--a.md", body="base")
    site.settle(laptop, desktop)
    laptop.delete_artifact(name="free--a.md")
    desktop.save_artifact(name="free--a.md", body="edited", force=True)
    site.settle(laptop, desktop)
    client, path = site.client(), "artifacts/free--a.md"
    page = client.page(path)
    assert "laptop deleted this" in page.text
    client.send_form(
        path, "resolve_artifact", **{name: page.field(name) for name in ("name", "keep", "versions")}
    )
    assert "deleted this" not in client.page(path).text and "Nothing waits" in client.page("").text


def test_a_filtered_board_agrees_with_the_list(site):
    call, other = site.add_project("web", "WEB", "web"), site.add_project("api", "API", "api")
    card = {"title": "Work", "story": STORY, "accept": ["ok"]}
    for state in ("todo", "todo", "doing", "done"):
        for where in (call, other):
            where("create_card", **card, state=state, labels=["x"], assignee="robot")
        call("create_card", **card, state=state)
    call("claim_card", key="WEB-1")
    for chosen in ({"label": "X"}, {"assignee": "robot"}):
        columns = call("get_board", **chosen)["columns"]
        assert [column["total"] for column in columns] == [0, 1, 2, 0, 1]
        assert all(
            one["cards"] == call("list_cards", state=one["state"], **chosen)["cards"] for one in columns
        )


def test_looking_at_an_item_reads_nothing_and_its_forms_close_it(site):
    call = site.add_project("web", "WEB", "web")
    info, work = (
        call("send_desk", type=kind, to="user", text="Speed it up")["id"] for kind in ("info", "work")
    )
    client = site.client()
    assert "Mark as read" in client.page(f"desk/{info}").text
    assert len(client.page("").ids("item-")) == 2
    client.send_form("", "reply_desk", id=info, how="read")
    fields = {
        "type": "chore",
        "cardData.story": "It is slow",
        "cardData.acceptance": "Fast",
        "project": "web",
    }
    client.send_form(
        "new", "create_card", fromDesk=work, **fields, **{"defect:cardData.defect.actual": "Hidden"}
    )
    assert client.page("").ids("item-") == []
    card = call("read_card", key="WEB-1")
    assert card["title"] == "Speed it up" and "defect" not in card["cardData"]


def test_an_answer_that_comes_too_late_is_given_back(site):
    call = site.add_project("web", "WEB", "web")
    id = call("send_desk", type="ask", text="Which?")["id"]
    call("close_desk", id=id, how="drop")
    late = site.client().send_form(
        "", "reply_desk", form=f"reply-{id}", id=id, how="answer", text="The first"
    )
    assert "already closed" in late.text and "The first" in late.text


def test_the_overview_verbs(cloud):
    laptop = cloud.device("laptop", joined=False)
    laptop.clock.advance(-2 * 86400)
    laptop.card(state="done", type="defect", labels=["b", "a"])
    entry = laptop.log("Earlier")
    laptop.clock.advance(2 * 86400)
    for number in range(1, 6):
        laptop.card(blocked_by=[f"WEB-{number}"], labels=["a"])
    laptop.claim_card(key="WEB-2")

    periods = laptop.chart_work(periods=5)["periods"]
    (busy,) = [one for one in periods if one["entries"] or any(one["done"].values())]
    assert busy == {
        "start": entry["at"][:10],
        "done": {"story": 0, "defect": 1, "spike": 0, "chore": 0},
        "entries": 1,
    }
    first, second = (
        date.fromisoformat(one["start"]) for one in laptop.chart_work(per="week", periods=2)["periods"]
    )
    assert (first.weekday(), second - first) == (0, timedelta(7))
    near = laptop.get_dependencies(key="WEB-4")["cards"]
    assert {card["key"]: card["distance"] for card in near} == {f"WEB-{4 + n}": n for n in range(-2, 3)}
    assert laptop.list_labels() == {"labels": ["a", "b"]}
    user, agent = laptop.list_presence()["agents"]
    assert (
        "lastWrote" not in user and agent["lastWrote"] > entry["at"] and agent["claimed"][0]["key"] == "WEB-2"
    )
    handoff = laptop.send_desk(type="handoff", card="WEB-2", tried="a", result="b", next="c")
    answered, open_one = (laptop.send_desk(type="ask", card="WEB-2", text="Which?") for _ in range(2))
    laptop.close_desk(id=answered["id"], how="answer", text="That")
    assert laptop.list_card_desk(key="WEB-2")["items"] == [open_one, handoff]
    assert laptop.read_entry(id=entry["id"]) == entry
    assert RENDERERS["chart_work"]({"periods": [busy]}) == f"{busy['start']}: 1 done, 1 logged"


@pytest.mark.parametrize(
    ("hunk", "rows"),
    [
        ("@@ -1 +1,2 @@\n--- a\n\\ No newline\n+-- b\n+c\n", [((1, "a"), (1, "b")), (None, (2, ""))]),
        ("@@ -7,2 +9 @@\n same\n-gone\n", [(None, None), ((7, ""), (9, "")), ((8, ""), None)]),
    ],
)
def test_a_diff_is_paired_with_its_numbers_and_changed_words(hunk, rows):
    found = side_by_side(f"--- old\n+++ new\n{hunk}")["rows"]
    assert [tuple(line and (line.number, line.parts[1]) for line in row[1:]) for row in found] == rows


def test_the_inbox_and_a_card_say_enough_to_act_on(site):
    laptop = site.device("laptop")
    for title, parent in (("Checkout", {}), ("Pay", {"parent": "WEB-1"}), ("Ship", {"parent": "WEB-1"})):
        laptop.create_card(title=title, story=STORY, accept=["ok"], **parent)
        laptop.sync()
    laptop.move_card(key="WEB-3", state="done")
    laptop.send_desk(type="ask", text="Which provider?", to="user", card="WEB-2")
    laptop.sync()
    client = site.client()
    assert ">Pay</bdi>" in client.page("").html
    assert "1 of 2 closed" in client.page("cards/WEB-1").text
    assert client.send_form("cards/WEB-1", "update_card", key="WEB-1", change="[[1, 2]]").status_code == 400


def test_time_to_come_is_rounded_and_time_past_is_cut():
    now = datetime.fromisoformat("2027-01-04T12:00:05Z")
    assert [ago(f"2027-01-04T{at}Z", now) for at in ("14:00:00", "10:10:00")] == ["in 2h", "1h ago"]
