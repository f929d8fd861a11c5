"""`gears webhook`."""

import click

from gears_local.cli.base import emit, group
from gears_local.cli.calling import workspace
from gears_local.cli.login import ask_server
from gears_local.render.results import left_out
from gears_local.render.text import one_line
from gears_local.verbs.context import listing, present
from gears_schemas.errors import GearsError, Json

_HOW = {
    "github": "In the repository's Settings > Webhooks, enter them as the payload URL and the secret.",
    "generic": "POST to the URL, with the header X-Hub-Signature-256: sha256=HEX, the body's HMAC-SHA256.",
}


@group(example="gears webhook add github")
def webhook() -> None:
    """Let GitHub and other services put events on the desk."""


@webhook.command(example="gears webhook add github\ngears webhook add generic --to user")
@click.argument("kind", type=click.Choice(tuple(_HOW), case_sensitive=False))
@click.option("--to", metavar="LABEL", help="Address its events to this agent; by default, to anyone.")
def add(kind: str, to: str | None) -> None:
    """Print the URL and the secret of a new webhook for this workspace."""
    with workspace() as opened:
        # The exchange also tells the server of a new project or agent.
        if not (opened.link.exchange(files=False) and (server := opened.link.server())):
            raise GearsError("not_logged_in", "A webhook needs a server. Run `gears login URL` first.")
        with opened.reading() as ctx:
            place = present(workspace=ctx.caller.workspace, project=ctx.project and ctx.project.name)
        result = server.json("POST", "/v1/webhooks", present(kind=kind, to=to) | place)
    emit(
        result, f"URL:    {result['url']}\nSecret: {result['secret']}\n{_HOW[kind]} The secret is shown once."
    )


@webhook.command("list", example="gears webhook list")
@click.option("--limit", type=click.IntRange(0), default=200, help="At most this many; 0 for all.")
def list_(limit: int) -> None:
    """List this account's webhooks, without their secrets."""
    hooks = ask_server("GET", "/v1/webhooks")["webhooks"]
    result = listing("webhooks", hooks[: limit or None], len(hooks))
    lines = [*map(_line, result["webhooks"]), left_out(result)]
    emit(result, "\n".join(filter(None, lines)) or "No webhooks. `gears webhook add github` makes one.")


def _line(hook: Json) -> str:
    place, to = one_line(hook.get("project") or hook["workspace"]), one_line(hook.get("to", "anyone"))
    return f"{hook['id'][:8]}  {hook['kind']:7}  {place}  to {to}  {hook['url']}"


@webhook.command(example="gears webhook remove 3fa85f64")
@click.argument("id")
def remove(id: str) -> None:
    """Remove a webhook, by its id or URL. Its items stay on the desk."""
    result = ask_server("POST", "/v1/webhooks/remove", {"id": id})
    emit(result, f"Removed {result['removed']}.")
