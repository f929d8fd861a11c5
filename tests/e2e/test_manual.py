"""The README and the manual say what is so."""

import json
import re
import urllib.request

import pytest
import zstandard
from blake3 import blake3

from gears_schemas import folds
from tests.e2e.pages import PAGES, TOP, prose
from tests.support.lab import PASSWORD


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_is_listed_and_its_links_lead_somewhere(page):
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
    for name, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))
    ):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_protocol_names_every_kind_of_op():
    protocol = (TOP / "docs/protocol.md").read_text()
    assert [
        kind for subject in folds.SUBJECTS.values() for kind in subject.steps if f"`{kind}`" not in protocol
    ] == []


def test_a_second_client_can_be_written_from_the_protocol_page(lab):
    """It uses none of Gears' code."""
    url = lab.server().url
    a = lab.device("a", url)

    def post(path, body, **headers):
        with urllib.request.urlopen(urllib.request.Request(url + path, body, headers)) as response:
            return response.read()

    def derived(letter, name):
        return blake3(f"{letter}\0{name}".encode()).hexdigest(10) + letter

    def id_of(header, body):
        return blake3(header + blake3(body).digest()).hexdigest(16)

    def compact(value):
        return json.dumps(value, separators=(",", ":")).encode()

    token = json.loads(
        post("/v1/login", compact({"user": "owner", "password": PASSWORD, "agent": "second"}))
    )["token"]
    where = {
        "workspace": derived("w", "web"),
        "project": derived("p", "web"),
        "agent": derived("a", "second"),
    }
    header = compact(
        {"v": 1, "kind": "entry.create", "entity": "0123456789abcdef0123e", "stamp": 10**15} | where
    )
    body = compact({"kind": "done", "text": "From a second client", "nonce": "00ff00ff00ff00ff"})
    envelope = compact({"v": 1, "cursor": {"log": "", "seq": 0, "digest": ""}})
    page = envelope + b"\n" + b"\t".join((id_of(header, body)[:6].encode(), header, body))
    reply = post("/v1/sync", zstandard.compress(page), Authorization=f"Bearer {token}")

    first, *lines = zstandard.decompress(reply).split(b"\n")
    digest = b""
    for line in lines:
        id = id_of(header, body) if line == b"=0" else id_of(*line.split(b"\t")[1:])
        digest = blake3(digest + id.encode()).digest(16)
    assert (json.loads(first)["cursor"]["digest"], json.loads(first)["head"]) == (digest.hex(), len(lines))
    a.run("sync")
    (entry,) = a.json("session", "list", "--all")["entries"]
    assert (entry["text"], entry["agent"]) == ("From a second client", "second")
