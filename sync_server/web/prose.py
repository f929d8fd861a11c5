"""Markdown as HTML that can do nothing: no raw HTML, no images, and links only to the web or into the record."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from gears_schemas import limits, names
from sync_server.web.visit import Visit

RENDERED_CHARS = 64 * limits.KB  # a longer text takes too long to parse, and is shown as it was typed

_MENTION = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:!?')\]]|\b([A-Z][A-Z0-9]{0,11})-[0-9]{1,9}\b")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_OUTWARD = {"rel": "noreferrer", "target": "_blank"}


def is_web_address(url: object) -> bool:
    return isinstance(url, str) and url.lower().startswith(("http://", "https://"))


def _artifact_at(url: str) -> str | None:
    name = unquote(url.partition("#")[0]).removeprefix("./")
    return None if names.artifact_name_fault(name) else name


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_address(url) or url.startswith("mailto:") or bool(_artifact_at(url))


def _text(_renderer: Any, tokens: Sequence[Token], index: int, _options: Any, env: Any) -> str:
    text = tokens[index].content
    if index == 0 and text[:4] in _BOXES:
        text = _BOXES[text[:4]] + text[4:]
    return str(escape(text)) if env.get("in_link") else with_mentions(text, env["visit"])


def _link(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    token = tokens[index]
    env["in_link"] = token.nesting == 1
    if env["in_link"]:
        name = _artifact_at(str(token.attrs["href"]))
        token.attrs |= {"href": env["visit"].url("artifacts", name)} if name else _OUTWARD
    return str(renderer.renderToken(tokens, index, options, env))


def _cell(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """The content security policy allows no `style`."""
    if style := tokens[index].attrs.pop("style", None):
        tokens[index].attrs["align"] = str(style).removeprefix("text-align:")
    return str(renderer.renderToken(tokens, index, options, env))


def _parser(breaks: bool) -> MarkdownIt:
    parser = _Parser("js-default", {"breaks": breaks, "maxNesting": 20}).disable("image")
    rules = {"text": _text, "link_open": _link, "link_close": _link, "th_open": _cell, "td_open": _cell}
    for name, rule in rules.items():
        parser.add_render_rule(name, rule)
    return parser


_MESSAGE, _DOCUMENT = _parser(breaks=True), _parser(breaks=False)


def with_mentions(text: str, visit: Visit) -> str:
    """Escaped text in which addresses and card keys are links."""
    parts, end = [], 0
    for found in _MENTION.finditer(text):
        if not found[1]:
            link = Markup('<a href="{0}" rel="noreferrer" target="_blank">{0}</a>').format(found[0])
        elif home := visit.prefix_homes.get(found[1]):
            link = Markup('<a href="{}">{}</a>').format(
                visit.url("cards", found[0], workspace=home), found[0]
            )
        else:
            continue
        parts += [escape(text[end : found.start()]), link]
        end = found.end()
    return "".join([*parts, escape(text[end:])])


def rendered(text: str, visit: Visit, is_document: bool = False) -> Markup:
    """In a message each line end counts. A document is wrapped anew."""
    if len(text) > RENDERED_CHARS:
        return Markup("<pre>{}</pre>").format(text)
    return Markup((_DOCUMENT if is_document else _MESSAGE).render(text, {"visit": visit}))
