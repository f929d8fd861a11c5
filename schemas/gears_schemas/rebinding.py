"""Ops that were never pushed, written again for another project or workspace name."""

from typing import Any

from gears_schemas import ids
from gears_schemas.op import DROPPED, REDACT, Op, op_id, seal


class Rebinding:
    """Takes ops in the order in which they were written, since later ones name the ids of earlier ones."""

    def __init__(self, old_project: str, new_project: str, old_workspace: str, new_workspace: str) -> None:
        self._project = ids.named(ids.PROJECT, old_project)
        self._names = {"name": new_project, "workspace": new_workspace}
        self._new_ids = {
            self._project: ids.named(ids.PROJECT, new_project),
            ids.named(ids.WORKSPACE, old_workspace): ids.named(ids.WORKSPACE, new_workspace),
        }

    def id(self, old: Any) -> Any:
        return self._new_ids.get(old, old)

    def learn(self, op: Op) -> None:
        """Give this every redact op first: only its stand-in tells which artifact a redacted revision is of."""
        revision = op.data.get("body") if op.data and op.kind == REDACT else op.data
        if op.entity[-1] == ids.ARTIFACT and revision and "revision" in revision:
            artifact = ids.artifact_id(self.id(op.head["workspace"]), revision["name"])
            parents = sorted(map(self.id, revision["parents"]))
            self._new_ids.setdefault(op.entity, artifact)
            self._new_ids.setdefault(
                revision["revision"], ids.revision_id(artifact, parents, revision.get("hash"))
            )

    def rewrite(self, op: Op) -> Op:
        data = op.data
        if data is not None and op.entity == self._project:
            data = data | {field: name for field, name in self._names.items() if field in data}
        self.learn(op)
        head = self._mapped(op.head)
        if "shape" in head:
            head["shape"] = [":".join(map(self.id, part.split(":"))) for part in head["shape"]]
        new = seal(head, self._mapped(data or {}))
        if op.body[:1] == DROPPED:
            new = new._replace(id=op_id(new.header, op.body), body=op.body, data=None)
        self._new_ids[op.id] = new.id
        return new

    def _mapped(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._mapped(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._mapped(item, key) for item in value]
        return self.id(value) if key in _HOLD_IDS else value


_HOLD_IDS = frozenset(
    (
        *("entity", "workspace", "project", "replaces", "txn", "target"),
        *("revision", "parents", "request", "answers", "ends"),
    )
)
