"""Where a secret was found."""

from gears_local.render.text import count, one_line
from gears_schemas.errors import Json


def redaction_text(result: Json) -> str:
    if not result["total"]:
        return "That text is nowhere in the record."
    lines = [
        f"{p['at'][:16]} {p['action']} {one_line(p.get('ref', ''))} by {p.get('agent', '?')}"
        for p in result["places"]
    ]
    lines += [f"... and {result['omitted']:,} more"] * bool(result["omitted"])
    places = count(result["total"], "place")
    if result["redacted"]:
        return "\n".join(
            [*lines, f"Removed from {places}. Each device drops it as it syncs. Change the secret too."]
        )
    return "\n".join([*lines, f"It is in {places}. Sync first, then add --yes to remove it on every device."])
