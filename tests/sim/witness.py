"""What the users of a history wrote, saw and were told. It is kept apart from the record that it judges."""

import re
from dataclasses import dataclass, field

from gears_schemas import ids
from gears_schemas.folds import artifacts
from gears_schemas.op import REDACT

SECRET = r"secret\d{3}x|(?:hidden|veiled)x\d{3}"
_SECRET_OR_ITS_MARK = re.compile(rf"{SECRET}|\[redacted\]|REDACTEDRE")


def plain(text):
    """A text is the same fact before and after a redaction."""
    return _SECRET_OR_ITS_MARK.sub("*", text)


def facts(place, *texts):
    return {(place, plain(text)) for text in texts}


class Broken(AssertionError):
    """A promise does not hold. `check` names which, so that shrinking keeps to one failure."""

    def __init__(self, check, detail):
        super().__init__(f"{check}: {detail}")
        self.check = check


def require(holds, check, detail):
    if not holds:
        raise Broken(check, detail)


@dataclass
class Write:
    """Facts are (place, value) pairs: a card's title and its text, or an artifact's name and its text."""

    gave: set = field(default_factory=set)
    saw: set = field(default_factory=set)  # it may replace these
    replaced: set = field(default_factory=set)  # and must replace these
    ops: list = field(default_factory=list)
    acknowledged: bool = False
    file: str = ""  # of a hand edit


class Witness:
    def __init__(self):
        self.writes = []
        self.made = []  # every op that was made, even in a transaction that failed
        self.authors = {}  # by op id, the line of work whose step made it
        self.acting = None
        self.claims = {}  # the card of each acknowledged claim, by request
        self.first_keys = {}  # by card, the provisional key that its author was given
        self.misfits = set()  # ops that the server must refuse
        self.companions = set()  # ops that follow one of those in its transaction
        self.gone = set()  # ops dropped to a file, or that only a server held when it was restored
        self.redactions = []  # each secret, the write that removed it, and the ops then held there
        self.removals = set()  # ops that a redaction wrote, or that followed from one
        self.chunks = {}
        self.texts = {}  # of every revision, by hash

    def note_op(self, op, is_by_server):
        self.made.append(op)
        is_decision = is_by_server and self.acting and self.acting[0] != "server"
        self.authors[op.id] = ("server", "deciding") if is_decision else self.acting
        data = op.data.get("body", {}) if op.kind == REDACT else op.data
        if op.kind == REDACT or (op.kind == artifacts.CHUNK and "scrubbed" in data):
            self.removals.add(op.id)
        if op.kind == artifacts.CHUNK:
            self.chunks[op.entity] = artifacts.chunk_bytes(data)
        elif "chunks" in data:
            content = b"".join(self.chunks[id] for id in data["chunks"])
            self.texts[ids.content_hash(content)] = content.decode()

    def text_of(self, op):
        """All that an op said when it was made, the content of a revision included."""
        data = op.data.get("body", {}) if op.kind == REDACT else op.data
        return op.body.decode() + self.texts.get(data.get("hash"), "")

    def begin(self, gave=(), saw=(), replaced=()):
        self.writes.append(write := Write(set(gave), set(saw) | set(replaced), set(replaced)))
        return write

    def excused(self):
        """The writes that were given up on purpose, or are beyond what is promised."""
        lost = [plain(self.text_of(op)) for op in self.made if op.id in self.gone]
        return [
            write
            for write in self.writes
            if any(op.id in self.gone for op in write.ops)
            or (write.file and any(text.endswith(value) for _, value in write.gave for text in lost))
        ]
