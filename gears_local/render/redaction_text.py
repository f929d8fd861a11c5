"""Where a secret was found."""

from gears_local.render.text import count, one_line
from gears_schemas.errors import Json


def redaction_text(result: Json) -> str:
    lines = [
        f"{p['at'][:16]}Z {p['action']} {one_line(p.get('ref', ''))} by {p.get('agent', '?')}"
        for p in result["places"]
    ]
    lines += [f"... and {result['omitted']:,} more"] * bool(result["omitted"])
    places = count(result["total"], "place")
    if not result["total"]:
        lines.append("That text is nowhere in the record.")
    elif result["redacted"]:
        lines.append(f"Removed from {places}. Each device drops it as it syncs. Change the secret too.")
    else:
        lines.append(f"It is in {places}. Sync first, then add --yes to remove it on every device.")
    if unsearched := result.get("unsearched"):
        lines.append(
            f"{count(unsearched, 'file revision')} could not be searched, as the content has not all arrived. "
            "Sync the device that sends it and then this one, and run this again."
        )
    lines += [
        f"It is still in {one_line(path, 500)}, which is no part of the record. Edit or delete that file."
        for path in result.get("stillIn", ())
    ]
    return "\n".join(lines)
