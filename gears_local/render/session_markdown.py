"""A day of the session log as a Markdown page."""

from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

from gears_local.render.record_text import inline
from gears_local.render.text import printable
from gears_schemas.errors import Json


def day_markdown(log: Json) -> str:
    """Each entry is one list item, however many lines it has."""
    zone = ZoneInfo(log["timezone"])
    page = [f"# Session log, {log['day']}", "", f"Times are in {log['timezone']}."]

    def project_of(entry: Json) -> str:
        return inline(entry.get("project", "?"))

    for project, entries in groupby(sorted(log["entries"], key=project_of), project_of):
        page += ["", f"## {project}", ""]
        for entry in entries:
            clock = datetime.fromisoformat(entry["at"]).astimezone(zone).strftime("%H:%M")
            about = f", {inline(entry['card'])}" if "card" in entry else ""
            words = "\n  ".join(printable(entry["text"].strip()).splitlines())
            page.append(
                f"- {clock} **{inline(entry['kind'])}** ({inline(entry.get('agent', '?'))}{about}): {words}"
            )
    return "\n".join(page if log["entries"] else [*page[:2], "No entries."]) + "\n"
