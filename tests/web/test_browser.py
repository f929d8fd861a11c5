"""The web view in Chromium, as the developer uses it."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.lab import PASSWORD, end, eventually

PLAN = "free--plan.md"


@pytest.fixture
def laptop(site):
    return site.device("laptop")


def test_logging_in_answering_a_question_and_logging_out(site, laptop, page):
    card = laptop.card("Checkout")
    laptop.send_desk(type="ask", to="user", text="Ship on **Friday**?", card=card["key"])
    laptop.sync()
    page.goto(site.url)
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page).to_have_title("(1) Inbox · web · Gears")

    page.get_by_role("button", name="Answer").click()
    expect(page.locator(".field .problem")).to_contain_text("must not be empty")
    page.get_by_label("Answer").fill("No, Monday")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    expect(page.locator(".gone")).to_have_count(0)
    laptop.sync()
    (answer,) = laptop.list_desk()["items"]
    assert (answer["text"], answer["from"], answer["source"]) == ("No, Monday", "user", "user")

    page.locator("#switcher summary").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")
    assert site.server.accounts.devices(site.account) == []


def test_a_refusal_stands_beside_its_field_until_the_card_is_made(site, laptop, page):
    shape = "properties: {cardData: {required: [risk], properties: {risk: {enum: [low, high]}}}}"
    laptop.save_artifact(name="shape--card-defect.yaml", body=shape)
    laptop.sync()
    site.open(page, "new")
    page.get_by_label("Title").fill("Totals are off")
    page.get_by_role("radio", name="Defect").check()
    page.get_by_label("Story").last.fill("Shoppers pay a cent too much")
    page.get_by_label("Actual").fill("10.01")
    page.get_by_role("button", name="Create card").click()
    criteria = page.get_by_label("Acceptance criteria")
    expect(criteria).to_have_accessible_description(re.compile("missing or empty. An acceptance criterion"))
    expect(criteria).to_be_focused()
    expect(page.get_by_label("Risk")).to_have_attribute("aria-invalid", "true")

    laptop.send_desk(type="ask", to="user", text="Meanwhile?")
    laptop.sync()
    expect(page.locator(".badge")).to_have_text("1")
    expect(criteria).to_have_attribute("aria-invalid", "true")
    criteria.fill("- Totals match\n\n- A test covers it")
    page.get_by_label("Risk").select_option("high")
    page.get_by_role("button", name="Create card").click()
    page.wait_for_url("**/cards/WEB-1")
    laptop.sync()
    data = laptop.read_card(key="WEB-1")["cardData"]
    assert [item["text"] for item in data["acceptance"]] == ["Totals match", "A test covers it"]
    assert (data["source"], data["risk"], data["defect"]["actual"]) == ("user", "high", "10.01")


def test_a_card_is_made_and_moved_by_keyboard_alone(site, laptop, page):
    site.open(page)
    page.keyboard.press("c")
    page.wait_for_url("**/new")
    expect(page.get_by_label("Title")).to_be_focused()
    page.keyboard.type("Sign in")
    for words in ("visitor", "to sign in", "my basket is kept", "It works"):
        page.keyboard.press("Tab")
        page.keyboard.type(words)
    page.keyboard.press("Control+Enter")
    page.wait_for_url("**/cards/WEB-1")
    for key in ("s", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#state")).to_have_text(re.compile(r"^\s*Backlog"))
    page.keyboard.type("gb")
    page.wait_for_url("**/board")
    page.keyboard.press("j")
    for state in ("todo", "doing"):
        page.keyboard.press("Shift+ArrowRight")
        expect(page.locator(f"#column-{state} .tile")).to_be_focused()
    laptop.sync()
    assert laptop.read_card(key="WEB-1")["state"] == "doing"


def test_dragging_moves_a_card_unless_its_shape_forbids(site, laptop, page):
    shape = "properties: {state: {enum: [todo, review], description: Only the release job finishes cards.}}"
    laptop.save_artifact(name="shape--card.yaml", body=shape)
    laptop.card()
    laptop.sync()
    site.open(page, "board")
    page.locator(".tile").drag_to(page.locator("#column-review"))
    page.locator("#column-review .tile").drag_to(page.locator("#column-done"))
    expect(page.get_by_role("alert")).to_contain_text("Only the release job finishes cards.")
    page.locator("#column-review .tile").click()
    page.locator("#state").click()
    page.get_by_role("button", name="Dropped").click()
    expect(refusal := page.locator("#about [role=alert]")).to_contain_text("Only the release job")
    laptop.sync()
    laptop.move_card(key="WEB-1", state="todo")
    laptop.sync()
    expect(page.locator("#state")).to_contain_text("Todo")
    expect(refusal).to_be_visible()


def test_a_long_list_of_labels_narrows_as_one_types(site, laptop, page):
    laptop.card("Tagged", labels=[f"area-{number}" for number in range(20)])
    laptop.card("Plain")
    laptop.sync()
    site.open(page, "board")
    page.locator("#pick-label summary").click()
    expect(page.get_by_label("Narrow the list")).to_be_focused()
    page.keyboard.type("-17\n")
    page.wait_for_url("**/board?label=area-17")
    expect(page.locator(".tile .title")).to_have_text(["Tagged"])


def test_a_conflict_is_resolved_on_every_device(site, laptop, page):
    desktop = site.device("desktop")
    site.conflict(laptop, desktop, PLAN, "Ship on Friday\r\n", "Ship on Monday\r\n", "Ship on Sunday\r\n")
    site.open(page)
    page.get_by_role("link", name=PLAN).click()
    expect(page.locator(".diff mark")).to_have_text(["Monday", "Sunday"])
    page.get_by_role("button", name="Merge them").click()
    expect(page.get_by_role("alert")).to_contain_text("Both sides changed the same lines")
    page.get_by_label("What it should say").fill("Ship on Tuesday\n")
    page.get_by_role("button", name="Save, and end").click()
    expect(page.locator("article.prose")).to_have_text("Ship on Tuesday")
    expect(page.locator(".diff")).to_have_count(0)
    site.settle(laptop, desktop)
    assert laptop.files() == desktop.files() == {PLAN: b"Ship on Tuesday\r\n"}


def test_a_write_on_a_device_appears_without_losing_what_is_typed(site, laptop, page):
    first = laptop.send_desk(type="ask", to="user", text="Which database?")
    laptop.sync()
    site.open(page)
    page.evaluate("window.notReloaded = true")
    box = page.locator(f"#item-{first['id']} textarea")
    box.press_sequentially("Postgres, because")
    box.press("Home")

    laptop.send_desk(type="ask", to="user", text="Which queue?")
    laptop.card("Shipped", state="review")
    laptop.sync()
    expect(page.get_by_text("Which queue?")).to_be_visible()
    expect(page.locator("#review")).to_contain_text("Shipped")
    page.keyboard.type("Use ")
    expect(box).to_have_value("Use Postgres, because")

    laptop.close_desk(id=first["id"], how="drop")
    laptop.sync()
    expect(page.locator(".gone textarea")).to_have_value("Use Postgres, because")
    site.stop()
    expect(page.get_by_role("status")).to_contain_text("Not connected")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("What you typed is still here")
    expect(box).to_have_value("Use Postgres, because")
    assert page.evaluate("window.notReloaded")


def test_a_comment_survives_a_change_to_its_card_and_a_new_login(site, laptop, page):
    laptop.card("Checkout", state="review")
    laptop.sync()
    site.open(page, "cards/WEB-1")
    page.get_by_role("checkbox").click()
    expect(page.get_by_role("checkbox")).to_be_checked()
    page.keyboard.press("r")
    page.keyboard.type("Looks")
    laptop.update_card(key="WEB-1", description="Now with a description")
    laptop.card("Receipts", blocked_by=["WEB-1"])
    laptop.sync()
    expect(page.locator(".graph .tile")).to_have_count(2)
    page.keyboard.type(" good")
    page.context.clear_cookies()
    page.get_by_role("button", name="Accept as done").click()
    expect(page.get_by_role("alert")).to_contain_text("You are logged out")
    with page.context.new_page() as other_tab:
        site.open(other_tab)
    laptop.update_card(key="WEB-1", title="Paying")
    laptop.sync()
    expect(page.get_by_role("heading", name="Paying")).to_be_visible()
    page.get_by_role("button", name="Accept as done").click()
    expect(page.locator("#history article")).to_contain_text("Looks good")
    expect(page.get_by_label("Comment")).to_have_value("")
    expect(page.locator("#state")).to_contain_text("Done")


def test_the_demo_serves_every_page_from_the_replica_and_fits_a_phone(lab, page):
    machine = lab.machine("newcomer")
    (scratch := machine.path / "tmp").mkdir()
    demo = machine.start("demo", "--web", "--json", stdout=subprocess.PIPE, env={"TMPDIR": str(scratch)})
    page.goto(json.loads(demo.stdout.readline())["url"])
    assert "token" not in page.url
    home, (laptop,) = page.url, scratch.glob("*/claude-laptop")
    env = {"GEARS_HOME": f"{laptop}-home"}
    machine.run("desk", "send", "ask", "Ship it?", "--to", "user", cwd=laptop, env=env)
    expect(page.get_by_text("Ship it?")).to_be_visible()

    assert page.context.cookies(home)
    assert page.context.cookies([f"http://127.0.0.1:1{path}" for path in ("/", "/w/shop/", "/events")]) == []

    page.set_viewport_size({"width": 360, "height": 740})
    conflict = "artifacts/free--release-plan.md"
    for path in f"board cards cards/SHOP-29 new desk timeline agents chart search?q=pay {conflict}".split():
        assert page.goto(home + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.get_by_role("button", name="Merge them").click()
    merged = laptop.with_name("codex-desktop")

    def has_arrived():
        machine.run("sync", cwd=merged, env={"GEARS_HOME": f"{merged}-home"})
        return re.search("(?s)Monday.*two hours", (merged / ".gears" / conflict).read_text())

    eventually(has_arrived)
    end(demo)
    assert (demo.returncode, list(scratch.iterdir())) == (0, [])
