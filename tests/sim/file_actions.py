"""What agents and editors do to artifacts."""

import os
import re

from gears_schemas import ids
from gears_schemas.folds import artifacts
from tests.sim.record_actions import write
from tests.sim.witness import plain, require

NAMES = ("free--plan.md", "free--plan.md", "free--plan.md", "idea--next.md")
SHAPE = "shape--card.yaml"
SHAPES = (b"required: [description]\n", b"required: [labels]\n", b"properties: {title: {maxLength: 2000}}\n")


def own_name(file):
    return re.sub(r"(\.\d+)?\.conflict$", "", file)


def fact(file, content):
    return own_name(file), plain(content.decode())


def revision_fact(node, revision):
    return revision["name"], plain(node.cluster.witness.texts[revision["hash"]])


def live_versions(node, name):
    with node.replica.read():
        heads = artifacts.heads(node.replica.entity(ids.artifact_id(ids.named(ids.WORKSPACE, "web"), name)))
    return artifacts.versions(heads)


def live_facts(node, name):
    return {revision_fact(node, version) for version in live_versions(node, name)}


def _content(turn):
    """Now and then, bytes that another device may well write too."""
    return (
        b"the same words\n" if turn.dice.random() < 0.15 else f"{turn.text()} and a line of text\n".encode()
    )


def _shown(node, name, conflicts):
    """What the caller has before it. With no folder, or no file yet, that is the record's versions."""
    if node.name == "server":
        return live_facts(node, name), set()

    def counts(file):
        return file == name or (conflicts and own_name(file) == name)

    files = {file: content for file, content in node.files().items() if counts(file)}
    now = {fact(*file) for file in files.items()}
    earlier = {old for file, olds in node.covered.items() if counts(file) for old in olds}
    unwritten = live_facts(node, name) if name not in files or files[name] in node.unrecorded else set()
    is_sound = name in files and all(content.strip() for content in files.values())  # a blank one is refused
    return now | earlier | unwritten | _own(node), now if is_sound else set()


def _own(node):
    """A caller has seen what it saved or fetched itself, even if that never reached the file."""
    witness = node.cluster.witness
    saved = (
        op.data
        for op in witness.made
        if op.kind == artifacts.REVISION and witness.authors[op.id] == node.holder
    )
    return node.read[node.session] | {revision_fact(node, data) for data in saved if "hash" in data}


def _is_between(node):
    """Whether a pass broke off between announcing a file and noting it as written."""
    return node.db.value("SELECT 1 FROM files WHERE next_revision IS NOT NULL")


def _unread(node):
    return set() if node.name == "server" else {one for edit in node.unrecorded.values() for one in edit.gave}


def _write_artifact(turn, verb, name, content=None, conflicts=False, read=(), strict=True, **given):
    saw, replaced = _shown(turn.node, name, conflicts)
    gave = {fact(name, content)} if content is not None else set()
    body = {"body": content} if content is not None else {}
    replaced = replaced - gave if strict else set()
    turn.in_sight = saw = saw | set(read)
    turn.node.read[turn.node.session] |= gave
    was_between, made = _is_between(turn.node), turn.cluster.witness.made
    start, unread = len(made), _unread(turn.node)
    try:
        result = write(turn, verb, gave, saw, replaced, name=name, **body, **given)
    finally:
        turn.write.saw |= turn.in_sight  # an editor's save that came before the scan was in the folder too
        if turn.raced and was_between:  # Gears cannot tell what that save was based on
            turn.write.replaced = set()
        elif turn.raced:  # what the editor overwrote before the scan read it was never there to replace
            revisions = (op.data for op in made[start:] if op.kind == artifacts.REVISION)
            turn.write.replaced -= unread - {
                revision_fact(turn.node, one) for one in revisions if "hash" in one
            }
    if not turn.raced:
        left = replaced & live_facts(turn.node, name) - gave
        require(not left, "a save replaces what it saw", left)
    return result


def save(turn):
    _write_artifact(turn, "save_artifact", turn.dice.choice(NAMES), _content(turn), force=True)


def fetch_and_save(turn):
    """The save is refused if the artifact changes in between."""
    name = turn.dice.choice(NAMES)
    if not live_facts(turn.node, name):
        return save(turn)
    fetched = turn.node.call("fetch_artifact", name=name)
    turn.node.read[turn.node.session].add(revision_fact(turn.node, fetched))
    if turn.dice.random() < 0.3 and turn.node.name != "server":
        turn.node.sync()
    read = {revision_fact(turn.node, fetched)}
    return _write_artifact(turn, "save_artifact", name, _content(turn), read=read, strict=False)


def append(turn):
    name = turn.dice.choice(NAMES)
    read = live_facts(turn.node, name)
    _give_again(turn, "save_artifact", name, read=read, body=f"{turn.word}\n", append=True)


def delete(turn):
    _write_artifact(turn, "delete_artifact", turn.dice.choice(NAMES), conflicts=True)


def resolve(turn):
    name = next(iter(turn.node.column("SELECT name FROM artifacts WHERE versions > 1 ORDER BY 1")), None)
    if name is None:
        save(turn)
    elif turn.dice.random() < 0.5 and name != SHAPE:
        _write_artifact(turn, "resolve_artifact", name, _content(turn), conflicts=True)
    else:
        _give_again(turn, "resolve_artifact", name, keep=turn.dice.choice(("mine", "theirs")))


def restore(turn):
    name = turn.dice.choice(NAMES)
    revisions = turn.node.call("list_revisions", name=name)["revisions"]
    _give_again(turn, "restore_artifact", name, revision=turn.dice.choice(revisions)["revision"])


def rename(turn):
    name, to = turn.dice.sample(NAMES[-2:], 2)
    _give_again(turn, "rename_artifact", name, to=to, read=live_facts(turn.node, name))


def _give_again(turn, verb, name, **given):
    result = _write_artifact(turn, verb, name, conflicts=True, strict=False, **given)
    turn.write.gave.add(revision_fact(turn.node, result))
    turn.node.read[turn.node.session] |= turn.write.gave


def change_shape(turn):
    _write_artifact(turn, "save_artifact", SHAPE, turn.dice.choice(SHAPES), force=True)


def edit_by_hand(turn, is_race=False):
    """An editor reads a file and saves it, in place or by a rename. A blank idea is an edit that is refused."""
    device, dice = turn.node, turn.dice
    files = device.files()
    file = dice.choice([*(file for file in files if own_name(file) in NAMES), *NAMES[-2 + bool(files) :]])
    is_refused = file.startswith("idea") and dice.random() < 0.25
    content = b" " * (1 + turn.word_number) if is_refused else _content(turn)
    if content in files.values():
        return
    turn.say("types", {"file": file, "bytes": content})
    is_between = is_race or _is_between(device)
    replaced = _cover(turn, file, files.get(file))
    begun = turn.cluster.witness.begin(
        {fact(file, content)}, device.covered[file], () if is_between else replaced
    )
    begun.acknowledged, begun.file = not is_refused, file
    begun.replaced -= begun.gave
    device.unrecorded[content] = begun
    device.typed.add(ids.content_hash(content))
    turn.in_sight |= begun.gave
    path = device.disk.folder / file
    target = dice.choice([path, device.place.gears / "editor.tmp"])
    target.write_bytes(content)
    device.disk.date(target)
    os.replace(target, path)
    turn.cluster.counts["hand edits"] += 1


def edit_twice(turn):
    """With a pass in between, and all within one tick of the clock that dates files."""
    edit_by_hand(turn)
    turn.node.workspace.folder.run()
    turn.next_word()
    edit_by_hand(turn)


def _cover(turn, file, content):
    """The user does away with these bytes. Gives what an edit in their place must replace."""
    device = turn.node
    covered = device.covered.setdefault(file, set())
    if content is None:
        return set()
    covered.add(fact(file, content))
    if earlier := device.unrecorded.pop(content, None):
        earlier.acknowledged = False  # its own author did away with it before any pass met it
        return earlier.replaced
    return {fact(file, content)}


def remove_by_hand(turn):
    if files := turn.node.files():
        file = turn.dice.choice(list(files))
        turn.say("removes", {"file": file})
        _cover(turn, file, files[file])
        (turn.node.disk.folder / file).unlink()


def scan(turn):
    turn.node.workspace.folder.run(patient=turn.dice.random() < 0.5, restore=turn.dice.random() < 0.7)
