"""Moving what a folder holds: to another project name before it ever pushed, or into another workspace."""

from typing import TYPE_CHECKING

from gears_local.store.replica import Replica
from gears_local.verbs.context import Context
from gears_local.verbs.revisions import all_revisions, content_of, live_versions, write_revision
from gears_schemas import ids
from gears_schemas.errors import GearsError
from gears_schemas.op import REDACT, stored
from gears_schemas.rebinding import Rebinding

if TYPE_CHECKING:
    from gears_local.workspace.workspace import Workspace


def may_have_pushed(replica: Replica) -> bool:
    """Also after a first push whose reply was lost, and on the way from one server to another."""
    return bool(replica.setting("log") or replica.setting("offered"))


def _set_home(replica: Replica, home: str) -> None:
    replica.set("workspace", home)
    replica.set("rebound", (replica.setting("rebound") or 0) + 1)  # for workspaces that are open


def bind_anew(workspace: "Workspace", old: str, new: str, home: str) -> None:
    """Write every op again under the new names. No other replica has them, so none can tell."""
    replica, folder = workspace.replica, workspace.folder
    with folder.lock:
        folder.run(write=False)
        with replica.write():
            if may_have_pushed(replica):
                raise GearsError(
                    "bound",
                    f"This folder has synced as the project {old}, and stays that. For {new}, use a fresh clone.",
                )
            rebinding = Rebinding(old, new, workspace.caller.workspace, home)
            for row in replica.db.rows("SELECT id, header, body FROM ops WHERE kind = ?", REDACT):
                rebinding.learn(stored(*row))
            for page in replica.log.pages():
                for n, id, header, body in page:
                    op = rebinding.rewrite(stored(id, header, body))
                    sql = "UPDATE ops SET id = ?, entity = ?, header = ?, body = ? WHERE n = ?"
                    replica.db.run(sql, op.id, op.entity, op.header, op.body, n)
            replica.db.connection.create_function("rebound", 1, rebinding.id)
            both = "artifact = rebound(artifact), revision = rebound(revision)"
            replica.db.run(f"UPDATE files SET {both}, next_revision = rebound(next_revision)")
            replica.db.run(f"UPDATE seen SET {both}")
            replica.db.run("UPDATE meta SET value = ? WHERE key LIKE 'project %' AND value = ?", new, old)
            replica.rebuild()
            _set_home(replica, home)
    workspace.refresh()


def copy_artifacts(ctx: Context, source: str) -> None:
    """Bring another workspace's files into this one. Differing files of one name become conflicts."""
    for id, name in ctx.replica.rows("SELECT id, name FROM artifacts WHERE workspace = ?", source):
        target = ids.artifact_id(ctx.workspace, name)
        held = {revision["hash"] for revision in all_revisions(ctx, target).values()}
        for version in live_versions(ctx, id):
            if version["hash"] not in held:
                # What grew from a version that was brought along earlier replaces it.
                lineage = {revision["hash"] for revision in all_revisions(ctx, id).values()}
                lineage -= {other["hash"] for other in live_versions(ctx, id)}
                older = {v["revision"]: v["hash"] for v in live_versions(ctx, target) if v["hash"] in lineage}
                ctx.part_ways()
                write_revision(ctx, name, content_of(ctx, version), older, version["supersedes"])


def move_folder(workspace: "Workspace", home: str) -> None:
    """Make this lone repository's folder show another workspace, with its own files brought along."""
    source, folder = ids.named(ids.WORKSPACE, workspace.caller.workspace), workspace.folder
    with folder.lock:
        if ids.folded(workspace.replica.setting("workspace")) != ids.folded(home):  # a daemon may come first
            folder.run()
            with workspace.record.context(workspace.caller._replace(workspace=home)) as ctx:
                copy_artifacts(ctx, source)
                _set_home(ctx.replica, home)
                folder.ledger.clear()
    workspace.refresh()
    workspace.folder.run()
