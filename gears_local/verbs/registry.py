"""The table of verbs, and the one check of their inputs."""

import importlib
import types
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, get_args, get_origin

from gears_schemas import limits
from gears_schemas.errors import GearsError, Json, near
from gears_schemas.op import too_deep

READS = "reads"
MARKS = "marks"  # reads, and notes what was read
WRITES = "writes"
FILES = "files"  # writes an artifact, so a device scans its folder before and writes to it after

VERBS = {
    "get_status": ("status", READS),
    "get_inbox": ("inbox", READS),
    "get_brief": ("brief", MARKS),
    "search_record": ("search", READS),
    "read_history": ("history", READS),
    "query_record": ("query", READS),
    "list_agents": ("agents", READS),
    "add_agent": ("agents", WRITES),
    "rename_agent": ("agents", WRITES),
    "archive_agent": ("agents", WRITES),
    "list_projects": ("projects", READS),
    "list_desk": ("desk", READS),
    "read_desk": ("desk", MARKS),
    "wait_desk": ("desk", MARKS),
    "send_desk": ("desk", WRITES),
    "append_desk": ("desk", WRITES),
    "close_desk": ("desk", WRITES),
    "read_card": ("card_detail", READS),
    "list_cards": ("card_lists", READS),
    "get_board": ("card_lists", READS),
    "create_card": ("cards", WRITES),
    "update_card": ("cards", WRITES),
    "comment_card": ("cards", WRITES),
    "move_card": ("cards", WRITES),
    "claim_card": ("claims", WRITES),
    "release_card": ("claims", WRITES),
    "list_artifacts": ("artifact_reading", READS),
    "list_revisions": ("artifact_reading", READS),
    "diff_artifact": ("artifact_reading", READS),
    "fetch_artifact": ("artifact_reading", MARKS),
    "save_artifact": ("artifacts", FILES),
    "restore_artifact": ("artifacts", FILES),
    "rename_artifact": ("artifacts", FILES),
    "delete_artifact": ("artifacts", FILES),
    "resolve_artifact": ("artifacts", FILES),
    "redact_text": ("redaction", FILES),
    "list_shapes": ("shapes", READS),
    "show_shape": ("shapes", READS),
    "check_shapes": ("shape_audit", READS),
    "read_session": ("session", READS),
    "add_session_entry": ("session", WRITES),
    "chart_work": ("overview", READS),
    "get_dependencies": ("overview", READS),
    "list_labels": ("overview", READS),
    "list_conflicts": ("overview", READS),
    "list_presence": ("overview", READS),
    "list_card_desk": ("overview", READS),
    "peek_desk": ("overview", READS),
    "read_entry": ("overview", READS),
    "list_shared": ("shares", READS),
    "share_definition": ("shares", WRITES),
}

_JSON_NAMES = {
    str: "string",
    bytes: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
}
_SPOKEN = {str: "text", bool: "true or false", int: "a whole number", float: "a number", dict: "an object"}


class Verb:
    """A verb's inputs are its function's keyword arguments, in camelCase. Every verb also takes `project`."""

    def __init__(self, name: str, function: Callable[..., Json], effect: str) -> None:
        self.name = name
        self.function = function
        self.effect = effect
        hints = {
            name: hint for name, hint in function.__annotations__.items() if name not in ("ctx", "return")
        }
        self.inputs = {camel(name): (name, _alternatives(hint)) for name, hint in hints.items()}
        self.inputs["project"] = ("project", (str,))
        self.required = [camel(name) for name in hints if name not in (function.__kwdefaults__ or {})]

    def arguments(self, given: Mapping[str, Any]) -> Json:
        """The input as keyword arguments, or a refusal that lists every fault in it."""
        arguments = {}
        problems = [(name, "is required") for name in self.required if name not in given]
        for name, value in given.items():
            if name not in self.inputs:
                problems.append((name, f"is not an input of {self.name}.{near(name, self.inputs)}"))
            elif fault := _fault(value, self.inputs[name][1], name == "body"):
                problems.append((name, fault))
            else:
                arguments[self.inputs[name][0]] = value
        if problems:
            raise GearsError("invalid_input", f"The input of {self.name} is not right.", problems)
        return arguments

    def schema(self) -> Json:
        """The same inputs as JSON Schema."""
        properties = {name: _schema(accepted[0]) for name, (_, accepted) in self.inputs.items()}
        return {"type": "object", "properties": properties, "required": self.required}


@cache
def verb(name: str) -> Verb:
    if name not in VERBS:
        raise GearsError("unknown_verb", f"There is no verb {name[:80]!r}.{near(name, VERBS)}")
    module, effect = VERBS[name]
    return Verb(name, getattr(importlib.import_module(f"gears_local.verbs.{module}"), name), effect)


def camel(name: str) -> str:
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(map(str.capitalize, rest))


def _alternatives(hint: Any) -> tuple[Any, ...]:
    options = get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
    return tuple(
        dict if get_origin(option) is dict else option for option in options if option is not type(None)
    )


def _schema(accepted: Any) -> Json:
    if get_origin(accepted) is list:
        return {"type": "array", "items": _schema(get_args(accepted)[0])}
    return {"type": _JSON_NAMES[accepted]}


def _fault(value: Any, accepted: tuple[Any, ...], unbounded: bool = False) -> str | None:
    if value is None:
        return "is null. Leave out a field that has no value"
    kind = type(value)
    if kind is str and str in accepted:
        return _text_fault(value, unbounded)
    if kind is dict and dict in accepted:
        return f"nests more than {limits.NESTING} levels deep" if too_deep(value) else None
    if kind in (int, float) and (kind in accepted or float in accepted):
        return None if 0 <= value < 2**53 else "must be from 0 to 2^53"
    if kind in accepted:
        return None
    if get_origin(accepted[0]) is not list:
        return f"must be {_SPOKEN[accepted[0]]}"
    if kind not in (list, tuple):
        return "must be a list"
    fault = next(filter(None, (_fault(item, get_args(accepted[0])) for item in value)), None)
    return fault and f"has an item that {fault}"


def _text_fault(text: str, unbounded: bool) -> str | None:
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        return "is not valid Unicode text"
    if size > limits.TEXT_BYTES and not unbounded:
        return f"is {size:,} bytes, over the limit of {limits.TEXT_BYTES:,}. Save long text as an artifact"
    return None
