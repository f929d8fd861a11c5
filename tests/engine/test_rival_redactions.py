"""Devices that are apart redact different secrets in one op, so each stand-in keeps the others' secrets."""

import itertools
import random

import pytest

from gears_local.sync import offers
from gears_schemas import limits, redaction, rivals
from gears_schemas.redaction import MARK
from tests.engine.test_redaction import traces
from tests.support.cloud import STORY

SECRETS = ("tok7zq9xkw41madeup", "pw4hh8madeupjj", "key0made1up2")
ALL = " and ".join(SECRETS)
PADDING = b"\xff" * limits.CHUNK_BYTES


def spill(device):
    device.log(f"used {ALL}.")
    card = device.card(f"Rotate {ALL}", labels=[f"{n}-{secret}" for n, secret in enumerate(SECRETS)])
    device.send_desk(type="ask", text=f"are {ALL} live?")
    device.save_artifact(name="free--env.md", body=f"# {ALL}\nold\n")
    device.save_artifact(name="free--env.md", body=f"# Env\n{ALL}\n")
    device.save_artifact(name="free--dump.bin", body=PADDING[:-30] + ALL.encode() + PADDING)
    device.share_definition(kind="mcp", name="tool", definition={"command": ALL})
    device.search_record(query=SECRETS[0])
    return card["key"]


def assert_gone(cloud, devices, secrets):
    for secret in secrets:
        assert traces(cloud.tenant.replica, cloud.folder, secret=secret) == []
        for device in devices:
            assert traces(device.replica, secret=secret) == []
            assert device.redact_text(text=secret)["total"] == 0
            assert device.replica.log.parked() == []


@pytest.mark.parametrize(("count", "restored"), [(2, False), (3, False), (3, True)])
def test_no_secret_outlives_the_meeting_of_their_stand_ins(cloud, monkeypatch, count, restored):
    devices = [cloud.device(name) for name in "abc"]
    key = spill(devices[0])
    cloud.settle(*devices)
    for device, secret in zip(devices, SECRETS[:count], strict=False):
        device.redact_text(text=secret, confirm=True)
    devices[0].sync()
    backup = cloud.backup() if restored else None
    cloud.settle(*devices)
    if restored:
        monkeypatch.setattr(offers, "_MOST", 2)  # so that no op meets its redaction in one page
        cloud.restore(backup)
    cloud.settle(*reversed(devices), fresh := cloud.device("fresh"))

    assert_gone(cloud, [*devices, fresh], SECRETS[:count])
    text = " and ".join([MARK] * count + [*SECRETS[count:]])
    filled = b" and ".join(
        redaction.filler(len(secret)) if n < count else secret.encode() for n, secret in enumerate(SECRETS)
    )
    for device in (devices[0], fresh):
        assert device.texts() == [f"used {text}."]
        card = device.read_card(key=key)
        assert (card["title"], card["labels"][:2]) == (f"Rotate {text}", [f"0-{MARK}", f"1-{MARK}"])
        assert device.list_shared()["shared"][0]["definition"] == {"command": filled.decode()}
        assert device.files()["free--env.md"] == b"# Env\n" + filled + b"\n"
        dump = device.files()["free--dump.bin"]
        assert dump == PADDING[:-30] + filled + PADDING
        old = device.list_revisions(name="free--env.md")["revisions"][-1]["revision"]
        assert (
            device.fetch_artifact(name="free--env.md", revision=old)["body"] == f"# {filled.decode()}\nold\n"
        )


def test_a_device_that_returns_late_with_the_same_scrubbed_chunk_brings_nothing_back(cloud):
    a, b, late = (cloud.device(name) for name in ("a", "b", "late"))
    a.save_artifact(name="free--env", body=ALL)
    cloud.settle(a, b, late)
    for device, secret in ((a, SECRETS[0]), (b, SECRETS[1]), (late, SECRETS[0])):
        device.redact_text(text=secret, confirm=True)
    cloud.settle(a, b)
    cloud.settle(late, a, b)
    assert_gone(cloud, (a, b, late), SECRETS[:2])


def test_a_redaction_while_a_rival_waits_for_its_file_undoes_neither(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--env.md", body=f"# {ALL}\n")
    cloud.settle(a, b)
    for device, secret in zip((a, b), SECRETS, strict=False):
        device.redact_text(text=secret, confirm=True)
    a.link.exchange(files=False)
    b.sync()
    b.redact_text(text=SECRETS[2], confirm=True)
    cloud.settle(b, a)
    assert_gone(cloud, (a, b), SECRETS)
    assert a.files()["free--env.md"] == b"# REDACTEDREDACTEDRE and REDACTEDREDACT and REDACTEDREDA\n"


def test_a_merge_that_outgrows_an_op_is_cut_to_fit(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    text = "secret hidden " * 14_000
    key = a.create_card(title="Big", story=STORY, description=text, accept=[text])["key"]
    cloud.settle(a, b)
    a.redact_text(text="secret", confirm=True)
    b.redact_text(text="hidden", confirm=True)
    cloud.settle(a, b)
    card = str(b.read_card(key=key))
    assert (card.count(MARK) > 40_000, "secret" in card, "hidden" in card) == (True, False, False)


def texts_with_secrets(separators):
    dice = random.Random(0)
    for _ in range(2000):
        secrets = ["".join(dice.choices("abc: RED", k=dice.randint(6, 12))) for _ in range(3)]
        words = dice.choices([*secrets, "a", "ab c", "RE"], k=dice.randint(1, 9))
        yield "".join(word + dice.choice(separators) for word in words).rstrip("="), secrets


def test_secrets_that_do_not_touch_merge_to_just_what_redacting_each_in_turn_gives():
    for text, secrets in texts_with_secrets(["=", "\n", ", or "]):
        if not any(one in other for one, other in itertools.permutations(secrets, 2)):
            merged = in_turn = text.replace(secrets[0], MARK)
            for secret in secrets[1:]:
                merged = rivals.merged_data(merged, text.replace(secret, MARK))
                in_turn = in_turn.replace(secret, MARK)
                assert merged == in_turn == rivals.merged_data(in_turn, text.replace(secret, MARK))


def test_secrets_that_touch_or_overlap_go_all_the_same():
    dice = random.Random(1)
    for text, (first, *_) in texts_with_secrets(["", "", " "]):
        start = dice.randrange(len(text))
        secrets = first, text[start : start + dice.randint(6, 20)].ljust(6, "?")
        one, other = (text.replace(secret, MARK) for secret in secrets)
        for piece in rivals.merged_data(one, other).split(MARK):
            assert all(any(piece in kept for kept in side.split(MARK)) for side in (one, other))
        needles = [secret.encode() for secret in secrets]
        copies = [text.encode().replace(needle, redaction.filler(len(needle))) for needle in needles]
        merged = rivals.merged_bytes(*copies)
        assert merged == rivals.merged_bytes(*reversed(copies))
        for byte, *sides in zip(merged, text.encode(), *copies, strict=True):
            assert byte == sides[0] if len(set(sides)) == 1 else byte in redaction.FILLER


@pytest.mark.parametrize(
    ("one", "other", "merged"),
    [
        ("use *:pw now", "use * now", "use * now"),
        ("use *:* now", "use * now", "use * now"),
        ("use *hidden now", "use secret* now", "use * now"),
        ("*", "a * b", "*"),
        ("a * b *", "a secret b * c", "a * b *"),
    ],
)
def test_the_text_around_overlapping_secrets_stays(one, other, merged):
    one, other, merged = (text.replace("*", MARK) for text in (one, other, merged))
    assert rivals.merged_data(one, other) == rivals.merged_data(other, one) == merged


def test_a_redaction_says_what_it_could_not_search(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--env", body=ALL)
    cloud.settle(a, b)
    a.redact_text(text=SECRETS[0], confirm=True)
    a.link.exchange(files=False)
    b.sync()
    assert b.redact_text(text=SECRETS[1], confirm=True)["unsearched"] == 1
    cloud.settle(a, b)
    assert "unsearched" not in b.redact_text(text=SECRETS[1], confirm=True)


def test_a_name_that_is_taken_does_not_stop_a_redaction(cloud):
    a = cloud.device("a")
    for number, secret in enumerate(SECRETS):
        a.save_artifact(name=f"free--{secret}.md", body=f"file {number}")
        a.redact_text(text=secret, confirm=True)
    cloud.settle(a)
    assert_gone(cloud, [a], SECRETS)
    names = ("free--redacted.md", "free--redacted-2.md", "free--redacted-3.md")
    assert [a.files()[name] for name in names] == [b"file 0", b"file 1", b"file 2"]


def test_two_secrets_of_one_name_that_were_redacted_apart_go_when_redacted_again(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name=f"free--{SECRETS[0]}-{SECRETS[1]}.md", body="kept")
    cloud.settle(a, b)
    for devices in ((a, b), (a, a)):
        for device, secret in zip(devices, SECRETS, strict=False):
            device.redact_text(text=secret, confirm=True)
        cloud.settle(a, b)
    assert_gone(cloud, [a, b], SECRETS[:2])
    assert b.files()["free--redacted-redacted.md"] == b"kept"


def test_a_file_of_another_workspace_loses_the_secret_in_its_name(cloud):
    a, b = cloud.device("a"), cloud.device("b", project="api", prefix="API")
    b.save_artifact(name=(name := f"free--{SECRETS[0]}.md"), body="kept")
    key = b.card(artifacts=[name])["key"]
    cloud.settle(a, b)
    a.redact_text(text=SECRETS[0], confirm=True)
    cloud.settle(a, b)
    assert_gone(cloud, [a, b], SECRETS[:1])
    assert (a.files(), b.files()) == ({}, {"free--redacted.md": b"kept"})
    assert "free--redacted.md" in str(b.read_card(key=key))
