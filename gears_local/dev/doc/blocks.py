"""Reading and replacing a file's own doc, leaving every other byte as it is."""

import codecs
import re

from gears_local.dev import comments
from gears_local.dev.languages.base import Documented
from gears_local.system.files import decode

LICENCE = re.compile(r"SPDX-License-Identifier:|Copyright\s+(?:\(c\)|©|\d{4})", re.IGNORECASE)
_PREAMBLE = re.compile(r"\A#!|coding[:=]|copyright|licen[cs]e", re.IGNORECASE)
_SHEBANG = re.compile(r"#!/.*\n?")


def read(language: Documented, data: bytes, path: str) -> str:
    source = decode(data, path).replace("\r\n", "\n")
    return "\n\n".join(language.doc_text(source[a:b]).strip() for a, b in language.doc_spans(source))


def write(language: Documented, data: bytes, path: str, prose: str) -> bytes:
    source = decode(data, path)
    newline = "\r\n" if source.partition("\n")[0].endswith("\r") else "\n"
    block = language.doc_block(prose).replace("\n", newline)
    if spans := language.doc_spans(source):
        for start, end in reversed(spans[1:]):  # a Rust doc may be in pieces, with attributes between them
            source = source[:start] + source[end:].removeprefix(newline)
        source = source[: spans[0][0]] + block + source[spans[0][1] :]
    else:
        cut = _end_of_header(source, language.suffix)
        header, rest = source[:cut], source[cut:]
        header += (newline if header.endswith("\n") else newline * 2) if header else ""
        source = header + block + newline + (newline if rest.partition("\n")[0].strip() else "") + rest
    return (codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b"") + source.encode()


def _end_of_header(source: str, suffix: str) -> int:
    """Where the opening comments end, short of one that belongs to the first item."""
    cut = position = shebang.end() if (shebang := _SHEBANG.match(source)) else 0
    paragraph = ""
    for start, end in comments.spans(source, suffix):
        if start < position:
            continue
        line_end = source.find("\n", end) + 1 or len(source)
        is_item_doc = re.match(r"///(?!/)|/\*\*(?!\*)", source[start:end]) and not LICENCE.search(
            source[start:end]
        )
        if source[position:start].strip() or source[end:line_end].strip() or is_item_doc:
            break
        paragraph, position = paragraph + source[start:end], line_end
        if not source[position : source.find("\n", position) + 1 or None].strip():
            cut, paragraph = position, ""
    return position if _PREAMBLE.search(paragraph) else cut
