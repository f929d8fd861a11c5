"""A history: drawn from one seed, played, checked, and shrunk if it fails."""

import errno
import random
import sqlite3
import traceback
from typing import NamedTuple

from gears_schemas.errors import GearsError, Unreachable
from tests.sim import checks
from tests.sim import file_actions as files
from tests.sim import record_actions as record
from tests.sim import world_actions as world
from tests.sim.cluster import DEVICES, Cluster
from tests.sim.seams import SIZES, Crash, lowered_limits
from tests.sim.witness import Broken

# Each history uses a few of these, so that what it does use happens often. An action's number is its weight.
WORK = {
    "cards": {
        record.create_card: 3,
        record.edit_card: 5,
        record.label_card: 2,
        record.comment_card: 1,
        record.link_cards: 1,
        record.move_card: 1,
    },
    "claims": {
        record.create_card: 1,
        record.claim_card: 7,
        record.release_card: 2,
        record.move_card: 1,
        world.wait: 1,
        world.change_session: 1,
    },
    "messages": {
        record.add_entry: 2,
        record.send_desk: 2,
        record.handle_desk: 4,
        record.batch: 1,
        record.change_agents: 1,
        record.share: 1,
    },
    "saves": {
        files.save: 5,
        files.fetch_and_save: 1,
        files.append: 1,
        files.delete: 1,
        files.resolve: 2,
        files.restore: 1,
        files.rename: 1,
    },
    "hand edits": {
        files.edit_by_hand: 7,
        files.edit_twice: 1,
        files.save: 2,
        files.remove_by_hand: 1,
        files.scan: 1,
        files.resolve: 1,
    },
}
EVENTS = {
    "partitions": {world.partition: 2},
    "wrong clocks": {world.set_clock: 3},
    "copies": {world.copy_replica: 2},
    "standalone joins": {world.join: 1},
    "restores": {world.back_up: 2, world.restore_server: 2},
    "shape changes": {files.change_shape: 1, record.create_card: 1},
    "refusals": {record.write_misfit: 2, world.set_proxy: 3, world.retry_parked: 1, world.drop_parked: 2},
    "redactions": {record.redact: 3, record.redact_apart: 1},
    "late requests": {world.deliver_late: 2},
    "upgrades": {record.write_unknown: 1, world.rebuild_views: 0.3},
}
# For each kind of trouble, the points of a step at which it can strike.
TROUBLES = {
    "crash": ("commit", "committed", "disk", "disk done", "reply"),
    "full disk": ("commit", "disk"),
    "server crash": ("commit", "committed"),
    "lost request": ("request",),
    "lost reply": ("reply",),
    "repeated request": ("request",),
    "repeated reply": ("reply",),
    "garbled reply": ("reply",),
    "another step meanwhile": ("request", "reply"),
    "editor's save meanwhile": ("disk", "disk done", "commit"),
}
REMOTE, STREAMS = "writes on the server", "streams"
_ON_THE_SERVER = {
    *WORK["cards"],
    *WORK["claims"],
    *WORK["saves"],
    record.add_entry,
    record.send_desk,
    record.handle_desk,
    record.redact,
}
_NO_VERB = {
    *(action for action in vars(world).values() if callable(action)),
    files.scan,
    files.edit_by_hand,
    files.edit_twice,
}
_NEVER_EXPECTED = (
    "damaged",
    "version",
    "other_log",
    "malformed_page",
    "malformed_op",
    "usage",
    "unknown_verb",
)


class Step(NamedTuple):
    """Its own seed decides all else, so that it does much the same when other steps are taken out."""

    number: int
    action: object
    node: int  # an index among the devices that there are by then; -1 for the server
    seed: int
    trouble: str | None = None
    meanwhile: "Step | None" = None


class History(NamedTuple):
    seed: int
    features: tuple
    joined: str
    standalone: str
    steps: list

    @property
    def secrets(self):
        """How many a text has, if it has any. With small chunks, the second straddles two."""
        return 1 + self.seed % 3


def draw(seed):
    dice = random.Random(seed)
    work = dice.sample(list(WORK), dice.choice((1, 1, 2, 2, 3, 5)))
    events = [name for name in EVENTS if dice.random() < 0.3]
    troubles = dice.sample(list(TROUBLES), dice.choice((0, 1, 1, 2, 3, 10)))
    others = [name for name in (*SIZES, REMOTE) if dice.random() < 0.2]
    menu = [(action, weight / len(work)) for name in work for action, weight in WORK[name].items()]
    pace = dice.choice((0.5, 1, 2.5)) / max(1, len(events) - 1)
    menu += [(action, weight * pace) for name in events for action, weight in EVENTS[name].items()]
    menu.append((world.sync, dice.choice((6, 10, 16))))
    actions, weights = zip(*menu, strict=True)

    def step(number, may_be_troubled=True):
        [action] = dice.choices(actions, weights)
        is_remote = REMOTE in others and action in _ON_THE_SERVER and dice.random() < 0.3
        node = -1 if is_remote else dice.choice((0, 1, dice.randrange(60)))
        trouble = dice.choice(troubles) if troubles and may_be_troubled and dice.random() < 0.45 else None
        meanwhile = step(number + 3, False) if trouble == "another step meanwhile" else None
        return Step(number, action, node, dice.getrandbits(48), trouble, meanwhile)

    count, alone = dice.choice((3, 3, 3, 3, 4, 5)), dice.choice((1, 2)) * ("standalone joins" in events)
    steps = [step(10 * index) for index in range(dice.choice((8, 12, 16, 20, 28, 48)))]
    steps = [part for one in steps for part in _with_rivals(one)]
    if seed % 5 == 4:
        others.append(STREAMS)
        steps = [part for one in steps for part in _with_news(one, dice)]
    joined, standalone = DEVICES[1 : count - alone + 1], DEVICES[0] + DEVICES[count - 1] * (alone - 1)
    features = (*work, *events, *troubles, *others)
    return History(seed, features, *((joined, standalone) if alone else (DEVICES[:count], "")), steps)


def _with_rivals(step):
    """Two or three devices sync, and then each redacts before it hears of the others."""
    if step.action is not record.redact_apart:
        return [step]
    rivals = [
        Step(step.number, step.action, step.node + n, step.seed + n) for n in range(1, 2 + step.seed % 2)
    ]
    return [*(Step(one.number, world.sync, one.node, one.seed) for one in (step, *rivals)), *rivals, step]


def _with_news(step, dice):
    trouble = dice.choice((None, None, None, "crash"))
    news = Step(step.number, world.hear_stream, dice.randrange(60), dice.getrandbits(48), trouble)
    return [step, news] if dice.random() < 0.5 else [step]


class Turn:
    """One step being played."""

    def __init__(self, cluster, step, history, story):
        self.cluster, self.step, self.history, self.story = cluster, step, history, story
        self.word_number, self.dice = step.number, random.Random(step.seed)
        self.node = cluster.server if step.node < 0 else cluster.devices[step.node % len(cluster.devices)]
        self.write = None  # that this step began
        self.made_meanwhile = set()  # by another step, whose own write answers for them
        self.in_sight, self.raced = set(), False
        points_before = random.Random(-step.seed - 2).expovariate(1)
        self._points_left = int(points_before * (5 if "disk" in TROUBLES.get(step.trouble, ()) else 0.8))

    @property
    def word(self):
        return f"w{self.word_number:03}w"

    def next_word(self):
        """A step has three to itself."""
        self.word_number += 1

    def text(self, mark=""):
        """Like no other. Where a proxy may cap requests, now and then too long for one."""
        is_long = "refusals" in self.history.features and self.dice.random() < 0.2
        is_secret = "redactions" in self.history.features and self.dice.random() < 0.6
        secrets = (" secret{:03}x", " hiddenx{:03}", " veiledx{:03}")[: is_secret * self.history.secrets]
        return (
            self.word
            + mark
            + "".join(secret.format(self.word_number) for secret in secrets)
            + (" " + self.dice.randbytes(500).hex() if is_long else "")
        )

    def say(self, what, about=None):
        if self.story is not None:
            details = ", ".join(f"{name}={value!r:.60}" for name, value in (about or {}).items())
            self.story.append(f"      {what} {details}")

    def play(self):
        cluster, node, step = self.cluster, self.node, self.step
        if self.story is not None:
            self.story.append(f"{step.number:4}  {node.name}: {step.action.__name__}")
        cluster.counts["steps"] += 1
        cluster.counts[f"step: {step.action.__name__}"] += 1
        cluster.now += self.dice.choice((0, 1000, 1000, 3_000_000))
        cluster.dice.seed(step.seed + 1)
        node.act()
        made = len(cluster.witness.made)
        cluster.trouble = self._reach if step.trouble else None
        try:
            step.action(self)
        except Crash:
            cluster.trouble = None
            node.start()
        except (GearsError, OSError) as error:
            self.say(f"-> {error!s:.100}")
            is_fault = getattr(error, "code", None) in _NEVER_EXPECTED or getattr(
                error, "errno", None
            ) not in (None, errno.ENOSPC)
            if is_fault:
                raise
        finally:
            cluster.trouble = None
        if node is not cluster.server:
            ops = [op for op in cluster.witness.made[made:] if cluster.witness.authors[op.id] == node.holder]
            checks.after_a_step(node, ops, step.action not in _NO_VERB or self.step.meanwhile)

    def _reach(self, node, point):
        kind = self.step.trouble
        if point not in TROUBLES[kind] or node is not (
            self.cluster.server if kind == "server crash" else self.node
        ):
            return
        if kind == "editor's save meanwhile" and (
            node is self.cluster.server or "hand edits" not in self.history.features
        ):
            return
        self._points_left -= 1
        if self._points_left < 0:
            self.cluster.trouble = None
            self.cluster.counts[f"fault: {kind}"] += 1
            self.say(f"! {kind}, at: {point}")
            self._strike(kind, point)

    def _strike(self, kind, point):
        cluster, node = self.cluster, self.node
        if kind in ("crash", "server crash"):
            raise Crash
        if kind == "full disk":
            if point == "disk":
                raise OSError(errno.ENOSPC, "No space left on device")
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorname = "SQLITE_FULL"
            raise error
        if kind in ("lost request", "lost reply"):
            raise Unreachable("The connection broke.")
        if kind == "repeated request":
            cluster.server.exchange(node.wire.requests[-1])
        elif kind == "repeated reply":
            node.wire.substitute = node.wire.replies and self.dice.choice(node.wire.replies[-3:])
        elif kind == "garbled reply":
            node.wire.substitute = b"<html>Log in to use this network</html>"
        elif kind == "editor's save meanwhile":
            self.raced = True
            self.next_word()
            files.edit_by_hand(self, is_race=True)
        else:
            acting, made = cluster.witness.acting, len(cluster.witness.made)
            Turn(cluster, self.step.meanwhile, self.history, self.story).play()
            node.act()
            cluster.witness.acting = acting
            self.made_meanwhile = {op.id for op in cluster.witness.made[made:]}
            self.say(f"{node.name} goes on")


def play(stage, history, story=None):
    """Gives the cluster as it ends, or raises `Broken`."""
    cluster = Cluster(stage, history.joined, history.standalone)
    with lowered_limits(history.features):
        try:
            for step in history.steps:
                Turn(cluster, step, history, story).play()
            checks.at_the_end(cluster)
        except Broken:
            raise
        except Exception as error:
            raise Broken(f"no {type(error).__name__} escapes", traceback.format_exc(-5)) from error
    return cluster


def shrink(stage, history, check):
    """Take out steps, faults and lowered limits for as long as the same check fails."""

    def fails(candidate):
        try:
            play(stage, candidate)
        except Broken as broken:
            return broken.check == check
        return False

    def simpler(history):
        steps = history.steps
        for size in (8, 3, 1):
            for start in reversed(range(0, len(steps), size)):
                yield history._replace(steps=steps[:start] + steps[start + size :])
        for index, step in enumerate(steps):
            if step.trouble:
                calm = step._replace(trouble=None, meanwhile=None)
                yield history._replace(steps=[*steps[:index], calm, *steps[index + 1 :]])
        for name in (name for name in SIZES if name in history.features):
            yield history._replace(features=tuple(other for other in history.features if other != name))

    while smaller := next(filter(fails, simpler(history)), None):
        history = smaller
    return history


def report(stage, seed, broken):
    history, story = shrink(stage, draw(seed), broken.check), []
    try:
        play(stage, history, story)
    except Broken as shrunk:
        broken = shrunk
    sizes = [name for name in SIZES if name in history.features]
    return "\n".join(
        [
            f"Seed {seed} fails. Run it again with: scripts/simulate --seed {seed}",
            f"Joined: {history.joined}. Standalone: {history.standalone or 'none'}.",
            f"Limits: {', '.join(sizes) or 'usual'}.",
            *story,
            f"Broken: {broken}",
        ]
    )
