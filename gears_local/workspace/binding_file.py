"""`.gears.yaml`: the small committed file that makes a bare `gears init` enough in a fresh clone."""

from pathlib import Path

from gears_local.system.files import read_text, write_atomically
from gears_local.workspace.place import BINDING_FILE, leads_away
from gears_schemas import limits, names
from gears_schemas.errors import GearsError, Json, near
from gears_schemas.yaml_text import dump_yaml, parse_yaml

_KEYS = ("project", "workspace", "prefix", "timezone", "server")
_TRUE, _FALSE = ("true", "yes", "on"), ("false", "no", "off", "")


def read_binding(folder: Path) -> Json:
    """What the file says, checked; nothing if there is none."""
    path = folder / BINDING_FILE
    if leads_away(path):
        raise GearsError("bad_binding", f"{path} is a link that leads out of the project. Make it a file.")
    if not path.is_file():
        return {}
    if path.stat().st_size > limits.YAML_BYTES:
        raise GearsError(
            "too_large", f"{path} is over {limits.YAML_BYTES:,} bytes. It needs only a few lines."
        )
    given = parse_yaml(read_text(path), str(path), strings=True) or {}
    if not isinstance(given, dict):
        raise GearsError(
            "bad_binding", f"{path} must be `key: value` lines, with the keys {', '.join(_KEYS)}."
        )
    binding: Json = {}
    for key, value in given.items():
        if key.lower() not in _KEYS:
            raise GearsError("bad_binding", f"{path} has the unknown key {key!r}.{near(key, _KEYS)}")
        if isinstance(value, dict | list):
            raise GearsError("bad_binding", f"In {path}, `{key}` must be a single value.")
        if value:
            binding[key.lower()] = value.strip()
    for key in ("project", "workspace"):
        if key in binding:
            binding[key] = names.checked_label(binding[key], f"a {key}")
    if "prefix" in binding:
        binding["prefix"] = names.checked_prefix(binding["prefix"])
    if "timezone" in binding:
        binding["timezone"] = checked_zone(binding["timezone"], path)
    if binding.get("server", "").lower() not in (*_TRUE, *_FALSE):
        raise GearsError(
            "bad_binding", f"In {path}, `server` is true or false. `gears login` gives its address."
        )
    return binding | {"server": binding.get("server", "").lower() in _TRUE}


def checked_zone(name: str, source: object) -> str:
    import zoneinfo

    if name.upper() == "UTC":
        return "UTC"
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if name.lower() not in known:
        advice = near(name, known.values()) or " Write one such as Europe/Oslo."
        raise GearsError("bad_binding", f"{source} names the unknown time zone {name!r}.{advice}")
    return known[name.lower()]


def write_binding(folder: Path, binding: Json) -> None:
    """A file that already says this is left as it is, with its comments."""
    if read_binding(folder) != binding:
        shown = {key: binding[key] for key in _KEYS if binding[key]}
        heading = "# Binds this repository to its Gears project. Commit it.\n"
        write_atomically(folder / BINDING_FILE, (heading + dump_yaml(shown)).encode())
