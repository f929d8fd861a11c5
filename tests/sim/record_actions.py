"""What agents do to cards, the desk and the session log, on a device or through the server's own door."""

import re

from gears_schemas.errors import GearsError
from tests.sim.witness import SECRET, facts, require

STORY = "As a developer, I want one record, so that no work is lost"
FIELDS = ("title", "description")


def perform(turn, write, call):
    """Make a call, and note the write as acknowledged if it returns."""
    witness = turn.cluster.witness
    made = len(witness.made)
    result = call()
    own = (op for op in witness.made[made:] if op.id not in turn.made_meanwhile)
    write.ops = [op for op in own if witness.authors[op.id] == turn.node.holder]
    write.acknowledged = True
    turn.cluster.counts["acknowledged writes"] += 1
    return result


def write(turn, verb, /, gave=(), saw=(), replaced=(), **given):
    turn.say(verb, given)
    turn.write = turn.cluster.witness.begin(gave, saw, replaced)
    return perform(turn, turn.write, lambda: turn.node.call(verb, **given))


def _one_of(turn, sql):
    """Mostly the oldest, so that devices meet on it."""
    found = turn.node.column(sql)
    return found and turn.dice.choice([found[0], turn.dice.choice(found)])


def _card_fields(turn):
    return {"title": turn.text(), "story": STORY, "accept": ["It works"], "description": turn.text("d")}


def _note_card(turn, card):
    turn.write.gave |= {one for field in FIELDS for one in field_facts(card, field)}
    if card.get("provisional"):
        turn.cluster.witness.first_keys[card["id"]] = card["key"]


def create_card(turn):
    _note_card(turn, write(turn, "create_card", **_card_fields(turn)))


def on_a_card(action):
    def act(turn):
        card = _one_of(turn, "SELECT id FROM cards ORDER BY id")
        return action(turn, card) if card else create_card(turn)

    act.__name__ = action.__name__
    return act


def field_facts(card, field):
    clashing = [value for clash in card["clashes"] if clash["field"] == field for value in clash["values"]]
    return facts((card["id"], field), *filter(None, (card.get(field), *clashing)))


@on_a_card
def edit_card(turn, card):
    field, text = turn.dice.choice(FIELDS), turn.text()
    shown = field_facts(turn.node.call("read_card", key=card), field)
    result = write(turn, "update_card", facts((card, field), text), replaced=shown, key=card, **{field: text})
    require(field_facts(result, field) == facts((card, field), text), "an edit beats what it saw", result)


@on_a_card
def label_card(turn, card):
    labels, place = turn.node.call("read_card", key=card)["labels"], (card, "labels")
    if labels and turn.dice.random() < 0.5:
        label = turn.dice.choice(labels)
        write(turn, "update_card", replaced={(place, label)}, key=card, remove_labels=[label])
    else:
        write(turn, "update_card", {(place, turn.word)}, key=card, labels=[turn.word])


@on_a_card
def comment_card(turn, card):
    write(turn, "comment_card", facts((card, "comments"), text := turn.text()), key=card, text=text)


@on_a_card
def link_cards(turn, card):
    other = turn.dice.choice(turn.node.column("SELECT id FROM cards ORDER BY id"))
    link = turn.dice.choice([{"blocked_by": [other]}, {"unblock": [other]}, {"parent": other}, {"tick": [1]}])
    write(turn, "update_card", key=card, **link)


@on_a_card
def move_card(turn, card):
    write(turn, "move_card", key=card, state=turn.dice.choice(("todo", "todo", "review", "done", "backlog")))


@on_a_card
def claim_card(turn, card):
    which = turn.dice.choice([{"key": card}, {"key": card}, {"key": card, "steal": True}, {}])
    result = write(turn, "claim_card", for_=turn.dice.choice(("2h", "5m")), **which)
    if "claim" in result:
        turn.cluster.witness.claims[result["claim"]["id"]] = result["id"]
        turn.cluster.counts["confirmed claims" if result["claim"]["confirmed"] else "provisional claims"] += 1


@on_a_card
def release_card(turn, card):
    held = _one_of(turn, "SELECT id FROM cards WHERE claim_agent IS NOT NULL ORDER BY id")
    write(turn, "release_card", key=held or card)


def add_entry(turn):
    write(turn, "add_session_entry", facts("session", text := turn.text()), kind="done", text=text)


def send_desk(turn):
    kind, text = turn.dice.choice(("info", "ask", "work", "event")), turn.text()
    about = turn.dice.choice(
        [{}, {"to": "user"}, {"card": _one_of(turn, "SELECT id FROM cards ORDER BY id")}]
    )
    item = write(turn, "send_desk", type=kind, text=text, **{k: v for k, v in about.items() if v})
    turn.write.gave |= facts((item["id"], "desk"), text)


def handle_desk(turn):
    item = _one_of(turn, "SELECT id FROM desk WHERE open ORDER BY id")
    if not item:
        return send_desk(turn)
    kind, text = turn.node.db.value("SELECT type FROM desk WHERE id = ?", item), turn.text()
    gave = facts((item, "desk"), text)
    if turn.dice.random() < 0.4:
        return write(turn, "append_desk", gave, id=item, text=text)
    if kind == "info":
        return write(turn, "read_desk", id=item)
    if kind == "ask":
        return write(turn, "close_desk", gave, id=item, how="answer", text=text)
    return _note_card(turn, write(turn, "create_card", from_desk=item, **_card_fields(turn)))


def change_agents(turn):
    verb, given = turn.dice.choice(
        [
            ("add_agent", {"label": "dee", "platform": turn.word}),
            ("rename_agent", {"label": "cy", "to": turn.word}),
            ("archive_agent", {"label": "bob"}),
        ]
    )
    write(turn, verb, **given)


def share(turn):
    definition = turn.dice.choice([{"definition": {"command": turn.word}}] * 2 + [{}])
    write(turn, "share_definition", kind="mcp", name="tool", **definition)


def batch(turn):
    """Several ops in one transaction. One with a bad last line must leave none."""
    texts, is_bad = [turn.text(letter) for letter in "xyz"], turn.dice.random() < 0.2
    lines = [{"verb": "add_session_entry", "input": {"kind": "next", "text": text}} for text in texts]
    lines += [{"verb": "read_card", "input": {"key": "none"}}] * is_bad
    begun, newest = turn.cluster.witness.begin(facts("session", *texts)), turn.node.replica.log.newest()
    try:
        perform(turn, begun, lambda: turn.node.workspace.batch(enumerate(lines, 1)))
    except GearsError:
        require(turn.node.replica.log.newest() == newest or not is_bad, "all or nothing", texts)
        raise


def _raw(turn, gave, writing):
    def call():
        with turn.node.workspace.transaction() as ctx:
            return writing(ctx)

    return perform(turn, turn.cluster.witness.begin(gave), call)


def write_misfit(turn):
    """A faulty client skips the shape check. The server must refuse the card, and what follows it."""
    witness, text = turn.cluster.witness, turn.text()

    def writing(ctx):
        fields, project = {"type": "story", "title": turn.word}, ctx.one_project().id
        witness.misfits.add(
            ctx.write("card.create", ctx.writer.new_id("c"), fields, project, shape=["built-in-1"]).id
        )
        entry = ctx.write("entry.create", ctx.writer.new_id("e"), {"kind": "done", "text": text}, project)
        witness.companions.add(entry.id)

    _raw(turn, facts("session", text), writing)


@on_a_card
def write_unknown(turn, card):
    """A newer client writes a kind of op that this version has never met."""
    _raw(turn, (), lambda ctx: ctx.write("card.vote", card, {"for": turn.word}))


def redact(turn):
    if secrets := _secrets_held(turn):
        _redact(turn, turn.dice.choice(secrets))


def redact_apart(turn):
    """Another secret of the text that was redacted last, if it has one."""
    removed = [secret for secret, *_ in turn.cluster.witness.redactions]
    if others := [secret for secret in _secrets_held(turn) if secret not in removed]:
        number = re.sub(r"\D", "", "".join(removed[-1:]))
        _redact(turn, turn.dice.choice([secret for secret in others if number in secret] or others))


def _secrets_held(turn):
    witness, held = turn.cluster.witness, turn.node.op_ids()
    return re.findall(SECRET, " ".join(witness.text_of(op) for op in witness.made if op.id in held))


def _redact(turn, secret):
    held = turn.node.op_ids()
    if "unsearched" not in write(
        turn, "redact_text", text=secret, confirm=True
    ):  # or it says to run it again
        turn.cluster.witness.redactions.append((secret, turn.write, held))
    turn.cluster.counts["redactions"] += 1
