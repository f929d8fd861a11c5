"""A move from SQLite to PostgreSQL that dies halfway."""

import shutil
from contextlib import closing

import pytest

from gears_schemas.errors import GearsError
from sync_server.postgres import moving
from sync_server.server import Server
from tests.server.farm import CHAT
from tests.server.nodes import Node


@pytest.mark.parametrize(
    ("module", "step", "after"),
    [
        (moving, "_move_log", True),
        (moving, "_move_accounts", False),
        (moving, "_move_accounts", True),
        (shutil, "move", True),
    ],
)
def test_a_rerun_carries_on(lab, postgres, monkeypatch, module, step, after):
    node, url, real = Node(lab, "server", None), postgres.new_database(), getattr(module, step)
    with closing(Server(node.data)) as server:
        account = server.accounts.add("owner", "a made-up password")
        with server.tenants.use(account) as tenant:
            tenant.call(CHAT, "add_agent", {"label": "kept"})
            cursor = tenant.cursor()

    def dying(*arguments):
        if after:
            real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, dying)
        moving.move_to_postgres(node.data, url)
    if step != "_move_log":  # from then on, a write to either side could be left behind
        for database in (None, url):
            with pytest.raises(GearsError):
                Server(node.data, database=database)

    assert node.admin("migrate", "--database", url)["ops"] == cursor.seq
    with closing(Server(node.data, database=url)) as server, server.tenants.use(account) as tenant:
        assert (server.accounts.names(), tenant.cursor()) == ({"owner": account}, cursor)
