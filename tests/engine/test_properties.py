"""Any order, repetition and batching of ops gives the same views; no parser fails but by a GearsError."""

import contextlib
import tempfile
from itertools import pairwise
from pathlib import Path

import orjson
import pytest
import zstandard
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from gears_local.store import search
from gears_local.store.replica import Replica
from gears_local.store.schema import VIEWS
from gears_local.store.verify import verify
from gears_schemas import card_input, folds, names, reconcile, wire
from gears_schemas.errors import GearsError
from gears_schemas.op import seal, unseal
from gears_schemas.reconcile import File, Version

CARDS = ["1c", "2c", "3c"]
ENTITIES = [*CARDS, "1d", "1f", "1e", "1a", "1p", "1s", "1k", "1x"]
KINDS = {letter: [*subject.steps, "redact", "newer.kind"] for letter, subject in folds.SUBJECTS.items()}

few = st.sampled_from
junk = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2**64 - 1) | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
FIELDS = {
    "title": few(["x", "y"]),
    "state": few(["todo", "done", "backlog"]),
    "parent": few([*CARDS, None]),
    **{f"blockedBy/{card}": few([True, None]) for card in CARDS},
    "labels/a": few([True, None]),
    "data/story/asA": few(["x", None]),
    "data/story": few([{}, []]),
    "items/acceptance/1": few(["x", None]),
    "type": few(["ask", "info", "story"]),
    "card": few(CARDS),
    "to": few(["1a"]),
    "closed": few(["done"]),
    "text": few(["x", "y"]),
    "version": st.integers(0, 2),
    "prefix": few(["WEB"]),
    "number": st.integers(1, 2),
    "revision": few(["r1", "r2", "r3"]),
    "parents": st.lists(few(["r1", "r2", "r3"]), max_size=2),
    "hash": few(["h1", "h2"]),
    "name": few(["free--x"]),
    "claim": st.fixed_dictionaries({"request": few(["r"]), "until": st.integers(0, 9)}),
    "at": st.integers(0, 9),
}
bodies = st.fixed_dictionaries({}, optional=FIELDS) | st.dictionaries(few(list(FIELDS)), junk, max_size=4)


@st.composite
def logs(draw):
    """Ops of every kind on a few entities, some well formed and some not, with stamps that tie and run back."""
    ops, entities = (
        [],
        draw(st.lists(few(ENTITIES), min_size=1, max_size=3)) + CARDS[: draw(st.integers(0, 3))],
    )
    for n in range(draw(st.integers(1, 24))):
        entity = draw(few(entities))
        earlier = [op.id for op in ops if op.entity == entity]
        some = draw(st.lists(few(earlier), max_size=2)) if earlier else []
        kind = draw(few(KINDS.get(entity[-1], ["newer.kind"])))
        head = {"v": 1, "kind": kind, "entity": entity, "stamp": draw(st.integers(0, 9)), "replaces": some}
        data = draw(bodies) | {"nonce": str(n), "ends": some, "answers": some}
        if kind == "redact" and some:
            head, data = head | {"target": some[0]}, {"body": data, "nonce": str(n)}
        ops.append(seal(head | {"project": "1p", "agent": draw(few(["1a", "2a"]))}, data))
    return ops


def outcome(batches, rebuild=False):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Replica(Path(folder, "r.db"))) as replica,
    ):
        replica.db.run("PRAGMA synchronous=OFF")
        for batch in batches:
            with replica.write():
                replica.receive([unseal(op.header, op.body) for op in batch])
        if rebuild:
            replica.rebuild()
        with replica.read():
            views = {name: sorted(map(repr, replica.rows(f"SELECT * FROM {name}"))) for name in VIEWS}
            return views, verify(replica)


@settings(max_examples=120, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
@given(logs(), st.randoms(use_true_random=False), few([2, 16]))
def test_any_order_repetition_and_batching_gives_the_same_views(ops, chance, snapshot_from):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gears_local.store.views.SNAPSHOT_FROM", snapshot_from)
        expected = outcome([sorted(ops)], rebuild=True)
        assert [
            fault for fault in expected[1][2] if "The content of" not in fault
        ] == []  # its hashes are made up
        shuffled = ops + chance.sample(ops, len(ops) // 3)
        chance.shuffle(shuffled)
        cuts = sorted({0, len(shuffled), *(chance.randrange(len(shuffled)) for _ in shuffled)})
        assert outcome([shuffled[start:end] for start, end in pairwise(cuts)]) == expected


hashes = few(["h1", "h2", "h3", "h4"])
versions = st.builds(lambda name, n: Version(f"{name}-{n}", name), hashes, st.integers(0, 1))
folders = st.dictionaries(
    st.integers(0, 3),
    st.builds(
        File, st.none() | hashes | few(["edit"]), st.none() | versions, st.none() | versions, st.booleans()
    ),
)
heads = st.lists(versions | st.just(Version("deleted", None)), unique=True, max_size=4)


@settings(max_examples=600)
@given(heads, folders, st.booleans())
def test_the_folder_function_never_discards_bytes_that_the_record_lacks(heads, files, descends):
    heads = [version._asdict() for version in heads]
    live = {head["hash"] for head in heads} - {None}
    taken_in = {step.slot: step for step in reconcile.take_in(heads, files)}
    for slot, file in files.items():
        held = live | {version.hash for version in (file.written, file.announced) if version}
        if file.hash and file.hash not in held and not file.frozen:
            assert taken_in[slot] == reconcile.Save(slot, file.written or (file.announced if slot else None))

    shown = {slot: file.hash for slot, file in files.items()}
    for step in reconcile.lay_out(heads, files, lambda *_: descends):
        file = files.get(step.slot, File())
        assert not file.frozen
        assert file.hash is None or file.hash == file.written.hash
        shown[step.slot] = None if isinstance(step, reconcile.Remove) else step.version.hash
    if not taken_in and not any(file.frozen for file in files.values()):
        assert sorted(filter(None, shown.values())) == sorted(live)
        assert bool(shown.get(0)) == bool(live)


def tolerated(parse, *args):
    with contextlib.suppress(GearsError):
        return parse(*args)


@settings(max_examples=300)
@given(
    st.dictionaries(few(["v", "kind", "entity", "stamp", "replaces", "agent", "shape", "target"]), junk),
    junk,
    st.binary(max_size=8),
)
def test_a_malformed_op_is_refused_or_folds(changes, body, noise):
    header = orjson.dumps({"v": 1, "kind": "card.create", "entity": "1c", "stamp": 1} | changes)
    for parts in (
        (header, orjson.dumps(body)),
        (header, b"#" + noise),
        (orjson.dumps(body), b"{}"),
        (noise, noise),
    ):
        if op := tolerated(unseal, *parts):
            assert wire.parse_line(wire.line(op.id, *parts)) == op
            assert folds.fold(op.entity, [op]).count == 1


@settings(max_examples=300)
@given(st.binary(max_size=40), junk, st.dictionaries(few(["log", "seq", "digest"]), junk))
def test_a_malformed_page_or_cursor_is_refused(noise, envelope, changes):
    for page in (
        noise,
        zstandard.compress(noise),
        zstandard.compress(orjson.dumps(envelope) + b"\n" + noise),
    ):
        if unpacked := tolerated(wire.unpack, page):
            assert unpacked[0]["v"] == wire.VERSION
    for value in (envelope, wire.Cursor().to_json() | changes):
        if cursor := tolerated(wire.Cursor.from_json, value):
            assert wire.Cursor.from_json(cursor.to_json()) == cursor


@settings(max_examples=300)
@given(st.text(st.characters() | few("/\\.\0 :")))
def test_an_accepted_name_is_one_plain_file_name(text):
    if name := tolerated(names.checked_artifact_name, f"free--{text}"):
        assert Path(name).name == name and "\0" not in name and len(f"{name}.9999.conflict".encode()) < 255


@settings(max_examples=300)
@given(
    st.lists(few(["As a ", "as an ", ", I want ", " so that ", " so ", ",", "\n"]) | st.text(max_size=4)).map(
        "".join
    )
)
def test_a_story_sentence_gives_three_parts_or_keeps_its_text(sentence):
    story = card_input.parse_story(sentence)
    assert story == {"text": sentence.strip()} or (
        set(story) == set(card_input.STORY_PARTS) and all(story.values())
    )


def test_any_search_words_are_safe(cloud):
    device = cloud.device("a")
    device.log("foo-bar isn't NEAR 東京都")
    device.search_record(query="foo")

    @settings(max_examples=300)
    @given(
        st.lists(few([*"\"*()^:-+{}' \0", "AND", "NEAR", "title:", "foo"]) | st.text(max_size=3)).map("".join)
    )
    def check(query):
        if words := search.words_of(query):
            assert sum(map(len, search.matches(device.replica.db, words))) <= 1

    check()
    assert all(
        device.search_record(query=query)["total"] == 1
        for query in ("foo-bar", "isn't", "NEAR", "fo*", "京都")
    )


def test_a_redacted_stand_in_counts_for_nothing_before_its_body_is_dropped():
    head = {"v": 1, "kind": "redact", "entity": "1c"}
    card = seal(head | {"kind": "card.create", "stamp": 1}, {"title": "both secrets"})
    first = seal(head | {"stamp": 2, "target": card.id}, {"body": {"title": "one secret"}})
    second = seal(head | {"stamp": 3, "target": first.id}, {})
    assert folds.fold("1c", [card, first, second]).get("title") is None
