"""Entity ids: twenty hex digits, then one letter that says what the entity is.

Ids that two offline devices must agree on are derived from a name. All others are random.
"""

import unicodedata

from blake3 import blake3

AGENT = "a"
CARD = "c"
DESK = "d"
ENTRY = "e"
ARTIFACT = "f"
CHUNK = "k"
PROJECT = "p"
SHARE = "s"
WORKSPACE = "w"

RANDOM_BYTES = 10

_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_SYMBOLS = _LETTERS + "23456789"


def folded(name: str) -> str:
    """The form in which names are compared: one letter case and one Unicode form."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def derived(subject: str, *parts: str) -> str:
    return blake3("\0".join((subject, *parts)).encode()).hexdigest(RANDOM_BYTES) + subject


def named(subject: str, name: str) -> str:
    return derived(subject, folded(name))


def artifact_id(workspace: str, name: str) -> str:
    return derived(ARTIFACT, workspace, folded(name))


def chunk_id(content: bytes) -> str:
    return blake3(content).hexdigest(16) + CHUNK


def entry_id(now: int, randomness: bytes) -> str:
    """Entries are the bulk of a log. Their ids begin with the second, which keeps index writes together."""
    return f"{now // 1_000_000 & 0xFFFFFFFF:08x}{randomness[:6].hex()}{ENTRY}"


def content_hash(content: bytes) -> str:
    return blake3(content).hexdigest()


def revision_id(artifact: str, parents: list[str], content: str | None) -> str:
    """† Equal edits are one revision. A delete has no content hash."""
    return blake3("\0".join((artifact, *sorted(parents), content or "")).encode()).hexdigest(RANDOM_BYTES)


def provisional_key(prefix: str, card: str, length: int = 5) -> str:
    """A key for a card that has no number yet. It begins with a letter, so it is never taken for one."""
    rest, first = divmod(int(card[:-1], 16), len(_LETTERS))
    symbols = [_LETTERS[first]]
    for _ in range(length - 1):
        rest, index = divmod(rest, len(_SYMBOLS))
        symbols.append(_SYMBOLS[index])
    return f"{prefix}-{''.join(symbols)}"


USER = named(AGENT, "user")
GEARS = named(AGENT, "gears")  # the sender of what Gears itself has to say
