"""Bugs to plant, to show that the simulation sees what it is meant to. † marks the removal of a † rule.

Each is one replacement in a module's source, made in memory as the module is imported.
"""

import sys
from importlib.machinery import PathFinder, SourceFileLoader
from typing import NamedTuple


class Bug(NamedTuple):
    module: str
    right: str
    wrong: str
    needs: tuple = ()  # to save time, only histories with these features are played


_LOG, _EXCHANGE = "gears_local.store.log", "gears_local.sync.exchange"
_AUTHORITY, _RECONCILE = "gears_schemas.authority", "gears_schemas.reconcile"

BUGS = {
    # † Decisions are offered before all other ops.
    "decisions-in-turn": Bug(
        _LOG,
        "(*DECISIONS, REDACT), DECISION_TIER",
        "(REDACT,), DECISION_TIER",
        ("cards", "small pages", "standalone joins"),
    ),
    # † A key op reserves its number even before its card arrives.
    "key-reserves-nothing": Bug(
        "gears_schemas.folds.cards",
        'if "keys" in card.extra:',
        'if "keys" in card.extra and card.created:',
        ("cards", "small pages", "standalone joins"),
    ),
    # † The card that held a key on the server keeps it.
    "key-goes-to-the-newcomer": Bug(_AUTHORITY, "all(holder in in_page for holder in holders(key))", "True"),
    "key-is-not-kept": Bug(
        _AUTHORITY,
        "if held.key and held.key in cards.keys(card)}",
        "if False}",
        ("cards", "standalone joins"),
    ),
    # † A claim writes no state.
    "claim-writes-state": Bug(
        "gears_local.verbs.claims",
        'if state != "todo":\n        ctx.edit("card.edit", card, {"state": "todo"})',
        'ctx.edit("card.edit", card, {"state": "doing"})',
    ),
    # † A release names the requests that it ends.
    "release-ends-every-claim": Bug(
        "gears_schemas.folds.claims",
        'texts(data.get("ends"))',
        '[claim["request"] for claim in (*granted(card), *unanswered(card))]',
        ("claims",),
    ),
    # † A grant runs by the authority's clock.
    "until-from-the-stamp": Bug(
        _AUTHORITY, 'asked[0] | {"until": now + asked[0]["seconds"] * SECOND}', "asked[0]"
    ),
    "inherited-until-is-not-cut": Bug(
        _AUTHORITY,
        "return min(until, now + length)",
        "return until",
        ("claims", "wrong clocks", "standalone joins"),
    ),
    # † Of two grants, the live claim that the server had stands.
    "later-grant-wins": Bug(
        _AUTHORITY,
        '(claim["request"] == held.request, claim["until"])',
        'claim["until"]',
        ("claims", "restores"),
    ),
    # † A holder includes something of the machine.
    "holder-without-machine": Bug(
        "gears_local.workspace.identity", "{_machine()} {line_of_work}", "{line_of_work}", ("claims",)
    ),
    # † An op stays pending until the cursor has passed it.
    "acknowledgement-is-enough": Bug(
        _EXCHANGE,
        "self._offers.sent(reply.offered)\n        if refusals:\n            self._offers.park(refusals)",
        "self._offers.sent(reply.offered)\n        if refusals:\n            self._offers.park(refusals)\n"
        "        self._replica.db.run_many('DELETE FROM pending WHERE n = ?', [r[:1] for r in reply.offered])",
    ),
    # † Every request's digest is checked.
    "digest-is-not-checked": Bug(
        "sync_server.admit",
        "log.digest_at(cursor.seq) != cursor.digest:",
        "cursor.seq > log.end()[0]:",
    ),
    # † A rewind marks every later op pending.
    "rewind-offers-nothing": Bug(
        _LOG, 'USING (n) WHERE seq > ?", seq))', 'USING (n) WHERE seq > ? AND 0", seq))'
    ),
    # † A new revision names each head whose bytes equal a parent's.
    "equal-head-is-not-replaced": Bug(
        "gears_schemas.folds.artifacts", ' or head["hash"] in replaced.values()', "", ("saves",)
    ),
    # † An edited `.conflict` file is saved.
    "conflict-file-is-not-read": Bug(
        "gears_local.folder.survey", "if info and known", 'if info and "conflict" not in name and known'
    ),
    # † A save replaces only what the folder showed.
    "save-replaces-the-unseen": Bug(
        "gears_local.verbs.artifacts", 'if shown and id not in ctx.memo.get("revised", ()):', "if False:"
    ),
    # † `save`, `resolve` and `delete` scan first.
    "save-does-not-scan": Bug(
        "gears_local.workspace.workspace",
        "self.folder.run(only, write=False)",
        "pass",
        ("hand edits",),
    ),
    # † A scan adopts the bytes that were announced.
    "announcement-is-ignored": Bug(
        _RECONCILE, "if file.announced and file.hash == file.announced.hash:", "if False:", ("saves", "crash")
    ),
    # † The displaced file is checked afterwards.
    "displaced-is-not-checked": Bug(
        "gears_local.folder.output",
        "if ids.content_hash(content) not in (old_hash, new_hash):",
        "if False:",
        ("hand edits", "editor's save meanwhile"),
    ),
    "fresh-file-is-trusted": Bug(
        "gears_local.folder.intake",
        "None if entry.name in self.too_fresh else signature(info)",
        "signature(info)",
        ("hand edits",),
    ),
    "last-writer-wins": Bug("gears_schemas.merge", "if write[0] not in replaced)", "if False)"),
    "stamp-ignores-the-entity": Bug(
        "gears_schemas.stamp", ", entity_newest + 1)", ")", ("cards", "wrong clocks")
    ),
    "late-op-is-not-refolded": Bug("gears_schemas.folds", "return in_order and ", "return "),
    "retry-doubles": Bug("sync_server.admit", "if op.id not in held}", "}"),
    "refusal-takes-nothing-along": Bug("gears_schemas.parking", "needs = (op.transaction, ", "needs = ("),
    "drop-leaves-dependants": Bug(
        "gears_local.sync.parking",
        "chosen |= _unsent_dependants(ctx, list(chosen.values()))",
        "pass",
        ("refusals",),
    ),
    "reused-chunk-is-lost": Bug(
        "sync_server.admit",
        "follow_redactions(ctx, admitted)",
        "pass",
        ("saves", "redactions", "small chunks"),
    ),
    "latest-stand-in-wins": Bug(
        "gears_local.verbs.stand_ins",
        "reduce(rivals.merged_data, (version.data for version in versions))",
        "versions[-1].data",
        ("redactions",),
    ),
    "rival-chunk-is-kept": Bug(
        "gears_local.verbs.stand_ins", "if chunk != successor:", "if False:", ("saves", "redactions")
    ),
    "in-sync-while-behind": Bug(
        _EXCHANGE, 'int(end.seq < reply.envelope["head"])', "0", ("light pages", "crash")
    ),
    "redacted-body-is-kept": Bug("gears_local.store.views", "self._log.drop_redacted_bodies(ops)", "False"),
}


def with_bug(source, bug):
    assert source.count(bug.right) == 1, f"{bug.module} has changed: bring this bug up to date.\n{bug.right}"
    return source.replace(bug.right, bug.wrong)


def plant(bug):
    assert bug.module not in sys.modules, "too late: the module is imported"

    class Loader(SourceFileLoader):
        def get_code(self, name):
            return compile(with_bug(self.get_source(name), bug), self.path, "exec")

    class Finder:
        @staticmethod
        def find_spec(name, path, _target=None):
            if name != bug.module:
                return None
            spec = PathFinder.find_spec(name, path)
            spec.loader = Loader(name, spec.origin)
            return spec

    sys.meta_path.insert(0, Finder)
