"""The command line run in this process, and small checks that the record's tests share."""

import io
import json
import sys
from contextlib import chdir, contextmanager
from typing import NamedTuple
from unittest import mock

import pytest

from gears_local.cli.main import COMMANDS
from gears_local.cli.root import run_command
from gears_schemas.errors import GearsError
from tests.support.cloud import STORY

SHAPED = ("--story", STORY, "--accept", "It works")
DECISION = "# Use SQLite\n## Context\nc\n## Decision\nd\n## Options Considered\no\n## Consequences\nq\n"


class Finished(NamedTuple):
    out: bytes
    err: str


class Stream(io.TextIOWrapper):
    def __init__(self, data=b"", terminal=False):
        super().__init__(io.BytesIO(data), "utf-8", write_through=True)
        self.terminal = terminal

    def isatty(self):
        return self.terminal


class Cli:
    def __init__(self, path):
        self.path = path

    def run(self, *args, input=b"", code=0, terminal=False):
        stdin = Stream(input.encode() if isinstance(input, str) else input, terminal)
        stdout, stderr = Stream(terminal=terminal), Stream()
        with chdir(self.path), mock.patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr):
            exit_code = run_command(COMMANDS, [str(arg) for arg in args])
        finished = Finished(stdout.buffer.getvalue(), stderr.buffer.getvalue().decode())
        assert exit_code == code, finished
        assert "failed unexpectedly" not in f"{finished}"
        return finished

    def __call__(self, *args, **options):
        return self.run(*args, **options).out.decode()

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options))

    def error(self, *args, code=1, **options):
        return self.json(*args, code=code, **options)["error"]

    def card(self, title="A card", *flags):
        return self.json("card", "create", title, *SHAPED, *flags)


@contextmanager
def refused(code, saying=""):
    with pytest.raises(GearsError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert saying in str(caught.value)


def paths(caught):
    return sorted(path for path, _ in caught.value.problems)


def keys(listing):
    return [card["key"] for card in listing["cards"]]


def ready(device):
    return keys(device.list_cards(ready=True, limit=0))


def desk(device, **filters):
    return [item.get("text") for item in device.list_desk(**filters)["items"]]


def card_line(title, **more):
    return {"verb": "create_card", "input": {"title": title, "story": STORY, "accept": ["It works"], **more}}


def batch(device, lines):
    return device.batch(enumerate(lines, 1))["results"]
