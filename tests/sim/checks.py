"""The promises, as checks: some after every step, and the rest once all faults are lifted."""

from collections import Counter

from gears_local.store.schema import VIEWS
from gears_local.store.verify import verify
from gears_schemas import authority, ids
from gears_schemas.errors import GearsError
from gears_schemas.folds import artifacts, cards, claims
from gears_schemas.op import REDACT, stored
from tests.sim import world_actions
from tests.sim.file_actions import fact, live_versions, revision_fact
from tests.sim.record_actions import FIELDS, field_facts
from tests.sim.witness import Broken, plain, require

ROUNDS = 6  # of every device syncing, within which sync must go quiet


def after_a_step(device, made, by_a_verb):
    _no_bytes_are_lost(device)
    for op in made:
        if op.kind == artifacts.REVISION and op.data.get("hash"):
            if by_a_verb:
                device.typed.add(op.data["hash"])
            require(op.data["hash"] in device.typed, "no edit is invented", f"{device.name} saved {op.data}")
    if device.workspace.device.sync_status()["inSync"]:
        length = device.replica.log.end()[0]
        is_true = length == device.db.value("SELECT count(*) FROM ops") and length in device.wire.heads
        unscanned = set(device.unrecorded).intersection(device.files().values()) if device.unrecorded else ()
        require(is_true and not unscanned, "in sync is true", f"{device.name} at {length}, {unscanned}")


def _no_bytes_are_lost(device):
    if not device.unrecorded:
        return
    on_disk = {*device.files().values(), *device.files(device.disk.staging).values()}
    for content, write in list(device.unrecorded.items()):
        if _is_recorded(device, content, write):
            del device.unrecorded[content]
        else:
            require(content in on_disk, "no unrecorded bytes are lost", f"{content} on {device.name}")


def _is_recorded(device, content, write):
    """Bytes that an earlier revision had too are taken in only once a pass has met the file."""
    witness, content_hash = device.cluster.witness, ids.content_hash(content)
    noted = device.db.value("SELECT hash FROM files WHERE name = ?", write.file)
    if noted != content_hash and device.files().get(write.file) == content:
        return False
    saved = (
        op for op in witness.made if op.kind == artifacts.REVISION and op.data.get("hash") == content_hash
    )
    return not device.op_ids().isdisjoint(op.id for op in saved)


def at_the_end(cluster):
    for device in cluster.devices:
        device.wire.online, device.wire.cap = True, None
        if not device.is_joined:
            device.join()
    _settle(cluster)
    if sum(map(_clear_refusals, cluster.devices)):
        _settle(cluster)
    _replicas_agree(cluster)
    reader = cluster.dice.choice(cluster.devices)
    require(not (problems := verify(reader.replica)[2]), "verify passes", f"{reader.name}: {problems}")
    sql = "SELECT id, header, body FROM ops ORDER BY n"
    log = {row[0]: stored(*row) for row in cluster.server.db.rows(sql)}
    cluster.counts["ops"] += len(log)
    _ops_are_accounted_for(cluster.witness, log)
    _claims_are_accounted_for(cluster.witness, reader, log)
    _secrets_are_gone(cluster, log)
    shown = _shown_files(cluster)
    _writes_are_accounted_for(cluster, shown + _shown_record(reader), log)


def _settle(cluster):
    """Quiet is when every device has synced, one after another, and none of them moved an op."""
    devices, quiet = cluster.devices, 0
    for turn in range(ROUNDS * len(devices)):
        device, made = devices[turn % len(devices)], len(cluster.witness.made)
        cluster.now += 1000
        length = cluster.server.referee.length
        try:
            result = device.sync()
        except GearsError as error:
            raise Broken("sync succeeds without faults", f"{device.name}: {error}") from error
        if device.unrecorded or len(cluster.witness.made) > made:
            after_a_step(device, cluster.witness.made[made:], False)
        is_level = not result["pending"] and length == cluster.server.referee.length
        quiet = quiet + 1 if is_level else 0
        if quiet == len(devices):
            return
    raise Broken("sync goes quiet", f"not within {ROUNDS} rounds")


def _clear_refusals(device):
    """Each refusal must be one that the history asked for, and must be reported. Then the user gives it up."""
    witness, parked = device.cluster.witness, device.replica.log.parked()
    for _, op, code, reason in parked:
        require(code != "shape" or op.id in witness.misfits, "no sound op is refused", f"{op}: {reason}")
    if parked:
        world_actions.drop(device)
        world_actions.retry(device)  # a redaction cannot be dropped
    refused = device.column("SELECT name FROM refused_files") if device.unrecorded else []
    for file in refused:
        content = device.files()[file]
        require(not content.strip(), "no sound file is refused", f"{file} on {device.name}")
        device.unrecorded.pop(content, None)
        (device.disk.folder / file).unlink()
    require(
        not device.unrecorded, "every edit is taken in or reported", f"{device.name}: {device.unrecorded}"
    )
    return len(parked) + len(refused)


def _replicas_agree(cluster):
    def state(node):
        views = {name: set(node.db.rows(f"SELECT * FROM {name}")) for name in VIEWS}
        return views | {
            "ops": sorted(node.db.rows("SELECT id, body FROM ops")),
            "end": node.replica.log.end(),
        }

    expected = state(cluster.server)
    for device in cluster.devices:
        differing = [name for name, rows in state(device).items() if rows != expected[name]]
        require(not differing, "replicas agree", f"{device.name} and the server differ in {differing}")
    keys = cluster.server.column("SELECT key FROM cards")
    require(len(set(keys)) == len(keys) and all(key[4:].isdigit() for key in keys), "one key a card", keys)


def _ops_are_accounted_for(witness, log):
    for write in witness.writes:
        for op in write.ops:
            require(op.id in log or op.id in witness.gone, "no acknowledged op is lost", op)
    admitted = (witness.misfits | witness.companions) & log.keys()
    require(not admitted, "a refused transaction stays out", admitted)
    for op in log.values():
        require(log.keys() >= set(op.replaces), "no op outlives one that it needs", op)


def _claims_are_accounted_for(witness, reader, log):
    enders = {}
    for op in log.values():
        if op.kind == "card.release" and op.data:
            for request in op.data["ends"]:
                enders.setdefault(request, []).append(witness.authors[op.id])
    with reader.replica.read():
        for request, id in witness.claims.items():
            card = reader.replica.entity(id)
            if request in log and card.created:
                stands = (claims.standing(card) or {}).get("request") == request
                require(not (stands and request in enders), "a release ends its claim", request)
                is_told = reader.replica.entity(authority.lost_claim_id(request)).created
                is_own = witness.authors[request] in enders.get(request, ())
                require(stands or is_own or is_told, "a holder that loses a claim is told", request)
        for id in reader.column("SELECT id FROM cards"):
            card = reader.replica.entity(id)
            require(cards.state_of(card) != "doing", "a claim writes no state", id)
            if len(cards.every_key(card)) > 1:
                is_told = reader.db.value("SELECT 1 FROM desk WHERE card = ? AND sender = ?", id, ids.GEARS)
                require(is_told, "a change of key is told", id)


def _secrets_are_gone(cluster, log):
    """Unless a copy was made where the redacting device could not see it. Another's stand-in is no excuse."""
    witness = cluster.witness
    if not witness.redactions:
        return
    nodes = (cluster.server, *cluster.devices)
    places = {(node.name, table): repr(rows) for node in nodes for table, rows in node.db.dump().items()}
    places |= {(device.name, "its folder"): repr(device.files()) for device in cluster.devices}
    places["server", "an old revision"] = repr(list(_revisions(cluster, log)))
    for secret, write, held in witness.redactions:
        carriers = {op.id for op in witness.made if secret in witness.text_of(op)} - held
        copies = (carriers - witness.removals) & (log.keys() | witness.gone)
        if not (copies and carriers & log.keys()) and witness.gone.isdisjoint(op.id for op in write.ops):
            found = [place for place, content in places.items() if secret in content]
            require(not found, "a redacted secret is gone", f"{secret} is in {found}")
    merges = (op for op in log.values() if op.kind == REDACT and witness.authors[op.id][1] == "deciding")
    cluster.counts["rival stand-ins merged"] += sum(
        log.get(op.head["target"], op).kind == REDACT for op in merges
    )


def _revisions(cluster, log):
    """The content of every revision, as it now reads."""
    server = cluster.server.replica.log
    for artifact in {op.entity for op in log.values() if op.kind == artifacts.REVISION}:
        for op in server.history(artifact, artifacts.REVISION):
            if op.data and "hash" in op.data:
                content = server.content(op.data["chunks"])
                is_whole = content is not None and ids.content_hash(content) == op.data["hash"]
                require(is_whole, "every revision can be read", op)
                yield content


def _shown_files(cluster):
    """Every folder shows each version once, and nothing else."""
    server = cluster.server
    names = server.column("SELECT name FROM artifacts")
    live = sorted(revision_fact(server, one) for name in names for one in live_versions(server, name))
    cluster.counts["conflicts"] += len(live) - len(names)
    for device in cluster.devices:
        files = device.files()
        shown = sorted(fact(*file) for file in files.items())
        is_right = shown == live and files.keys() >= set(names)
        require(is_right, "the folder shows the record", f"{device.name} has {files}, for {live}")
    return Counter(live)


def _shown_record(reader):
    """Every fact that the verbs show, and how often."""
    witness = reader.cluster.witness
    shown = Counter(
        ("session", plain(e["text"])) for e in reader.call("read_session", all=True, limit=0)["entries"]
    )
    for id in reader.column("SELECT id FROM cards"):
        card = reader.call("read_card", key=witness.first_keys.get(id, id))
        require(card["id"] == id, "a provisional key works for ever", id)
        reader.cluster.counts["clashes"] += len(card["clashes"])
        shown.update(one for field in FIELDS for one in field_facts(card, field))
        shown.update(((id, "labels"), label) for label in card["labels"])
        shown.update(((id, "comments"), plain(comment["text"])) for comment in card["comments"])
    for id in sorted({place[0] for write in witness.writes for place, _ in write.gave if place[1] == "desk"}):
        if reader.db.value("SELECT 1 FROM desk WHERE id = ?", id):
            item = reader.call("read_desk", id=id)
            shown.update(((id, "desk"), plain(note["text"])) for note in (item, *item["thread"]))
    return shown


def _writes_are_accounted_for(cluster, shown, log):
    """Each is shown once, or was replaced by someone who saw it. What was replaced does not come back."""
    witness = cluster.witness
    seen = {one for write in witness.writes for one in write.saw}
    revisions = (op for op in witness.made if op.id in log and op.kind == artifacts.REVISION)
    revised = Counter(revision_fact(cluster.server, op.data) for op in revisions if "hash" in op.data)
    # A text that one device wrote, replaced and dropped may have been written by another as well.
    dropped = (op for op in witness.made if op.id in witness.gone and op.id not in log)
    typed = revised + Counter(
        revision_fact(cluster.server, op.data)
        for op in dropped
        if op.kind == artifacts.REVISION and "hash" in op.data
    )
    excused = set(map(id, witness.excused()))
    for write in witness.writes:
        if not write.acknowledged or id(write) in excused:
            continue
        for one in write.gave:
            require(shown[one] or one in seen, "no acknowledged write is lost", one)
            require(shown[one] <= max(1, revised[one]), "no write is doubled", one)
        for one in write.replaced:
            require(not shown[one] or typed[one] > 1, "no false clash or conflict", one)
