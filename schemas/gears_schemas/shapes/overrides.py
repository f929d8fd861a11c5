"""Reads a `shape--NAME.yaml` file."""

import re

from gears_schemas.errors import GearsError, Json
from gears_schemas.shapes.built_in import layers

_LISTED = 25  # problems; each one costs a search for its line


def parse_shape(file_name: str, data: bytes) -> tuple[str, Json]:
    """The shape that a file overrides, and the override. It stands alone: every `$ref` is written out."""
    from gears_schemas.shapes.vetting import vet
    from gears_schemas.yaml_text import line_of, parse_yaml

    named = re.fullmatch(r"shape--(.+)\.ya?ml", file_name.casefold())
    if not named:
        raise GearsError("shape", f"{file_name} is not a shape's name. Write one such as shape--card.yaml.")
    name = named[1]
    layers(name)  # refuses a misspelt target
    refusal = f"{file_name} is not a valid shape. Fix it and save it again."
    try:
        text = data.decode("utf-8-sig")
        written = parse_yaml(text, file_name)
    except UnicodeDecodeError:
        raise GearsError("shape", refusal, [("", "The file is not UTF-8 text. Save it as UTF-8.")]) from None
    except GearsError as error:
        raise GearsError("shape", refusal, [("", error.message)]) from None

    override, faults = vet(name, {} if written is None else written)
    if faults:
        located = [(path, message, line_of(text, path)) for path, message in faults[:_LISTED]]
        raise GearsError(
            "shape", refusal, [(path, f"{said} (line {at})" if at else said) for path, said, at in located]
        )
    return name, override
