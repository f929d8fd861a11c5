"""What each form does: one verb, with the form's fields as its input. It may give a page to go to."""

from collections.abc import Callable

import orjson

from gears_schemas.errors import GearsError
from sync_server.web import card_form
from sync_server.web.visit import Visit

Form = dict[str, str]


def _given(form: Form, *names: str) -> dict[str, str]:
    return {name: form[name] for name in names if form.get(name, "").strip()}


def create_card(visit: Visit, form: Form) -> str:
    card = visit.call("create_card", **card_form.inputs(visit, form))
    return visit.link("cards", card["key"], card["project"])


def move_card(visit: Visit, form: Form) -> None:
    visit.call("move_card", **_given(form, "key", "state"))


def update_card(visit: Visit, form: Form) -> None:
    """The button that was pressed carries the change, as JSON."""
    try:
        change = orjson.loads(form.get("change", "")) | _given(form, "key", "version")
    except (ValueError, TypeError):
        raise GearsError("invalid_input", "The form did not say what to change. Reload the page.") from None
    visit.call("update_card", **change)


def comment_card(visit: Visit, form: Form) -> None:
    key, text = form.get("key"), form.get("text", "")
    if state := form.get("state"):
        visit.call("move_card", key=key, state=state, note=text if text.strip() else None)
    else:
        visit.call("comment_card", key=key, text=text)


def send_desk(visit: Visit, form: Form) -> str:
    texts = ("tried", "result", "next") if form.get("type") == "handoff" else ("text",)
    item = visit.scoped("send_desk", **_given(form, "type", "to", "card", *texts))
    return visit.link("desk", item["id"], item.get("project"))


def reply_desk(visit: Visit, form: Form) -> None:
    """Text that was typed is kept, whichever button is pressed."""
    id, how, text = form.get("id"), form.get("how", "append"), _given(form, "text").get("text")
    if how == "append" or (how == "read" and text):
        visit.call("append_desk", id=id, text=text or "")
    if how == "read":
        visit.call("read_desk", id=id)
    elif how != "append":
        visit.call("close_desk", id=id, how=how, text=text)


def resolve_artifact(visit: Visit, form: Form) -> str:
    """Only the versions that the page showed are replaced."""
    body = form.get("body")
    resolved = visit.call(
        "resolve_artifact",
        **_given(form, "name", "keep"),
        versions=form.get("versions", "").split(),
        merge="merge" in form,
        body=body.replace("\n", "\r\n") if body and form.get("crlf") else body,
    )
    return visit.url("artifacts", resolved["name"])


def restore_artifact(visit: Visit, form: Form) -> str:
    restored = visit.call("restore_artifact", **_given(form, "name", "revision"))
    return visit.url("artifacts", restored["name"])


def revoke_device(visit: Visit, form: Form) -> None:
    visit.visitor.revoke(form.get("id", ""))


_ACTIONS: tuple[Callable[[Visit, Form], str | None], ...] = (
    create_card,
    move_card,
    update_card,
    comment_card,
    send_desk,
    reply_desk,
    resolve_artifact,
    restore_artifact,
    revoke_device,
)


def perform(visit: Visit, form: Form) -> str:
    """Gives the page to show next."""
    for action in _ACTIONS:
        if action.__name__ == form.get("do"):
            return action(visit, form) or visit.here()
    raise GearsError("invalid_input", "The form did not say what to do. Reload the page.")
