"""What only PostgreSQL has: replicas that follow it, connections that break, and bytes left in its files."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import psycopg
import pytest

from gears_schemas import wire
from gears_schemas.errors import GearsError
from sync_server.backup import back_up, restore
from sync_server.postgres import connections, erasing
from sync_server.postgres.log import SharedLog
from sync_server.server import Server
from tests.server.farm import CHAT, files_holding, refusal
from tests.support.lab import eventually
from tests.support.postgres import DATABASE_PASSWORD

ENTRY = {"kind": "done", "text": "maybe"}


@pytest.fixture
def farm(postgres_farm):
    postgres_farm.laptop = postgres_farm.device("laptop")
    return postgres_farm


def test_a_write_that_postgresql_does_not_commit_is_neither_kept_nor_announced(farm, postgres):
    tenant, heard = farm.tenant, []
    before, tenant._announce = tenant.cursor(), lambda *news: heard.append(news)
    with pytest.raises(GearsError, match="did not answer"), tenant.writing():
        tenant.call(CHAT, "add_session_entry", ENTRY)
        sql = (
            "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE state = 'idle in transaction'"
        )
        assert postgres.query(sql) == [(True,)]

    assert tenant.replica.log.newest() == before.seq
    assert (heard, farm.texts(), farm.texts()) == ([], [], [])


def test_a_commit_whose_answer_is_lost_is_not_acknowledged_and_not_doubled(farm, monkeypatch):
    commit = SharedLog.commit

    def unanswered(log):
        commit(log)
        log.is_committed = False
        raise psycopg.OperationalError("the connection is lost")

    farm.laptop.log("once")
    with monkeypatch.context() as patch:
        patch.setattr(SharedLog, "commit", unanswered)
        assert refusal(farm.laptop.sync).code == "unreachable"
    assert farm.laptop.sync()["pending"] == 0
    assert farm.texts() == farm.texts() == ["once"]


def test_a_write_that_only_the_replica_fails_to_keep_has_succeeded(farm, monkeypatch):
    commit = SharedLog.commit

    def then_the_disk_fills(log):
        commit(log)
        raise GearsError("io", "The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(SharedLog, "commit", then_the_disk_fills)
        assert farm.call("add_session_entry", **ENTRY)["text"] == "maybe"
    assert farm.texts() == farm.texts() == ["maybe"]


def test_a_stream_hears_another_node_with_no_heartbeat_even_of_what_was_said_while_it_was_deaf(
    farm, postgres, monkeypatch
):
    monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 3600)
    writer, reader = farm.at(farm.nodes[0]), farm.nodes[1]
    listeners = "FROM pg_stat_activity WHERE application_name = 'gears listening'"
    eventually(lambda: len(postgres.query(f"SELECT pid {listeners}")) == 2)

    async def listen():
        lengths = reader.events.lengths(
            farm.account, lambda: asyncio.to_thread(reader.tenants.length, farm.account)
        )

        async def hears_of_all():
            async with asyncio.timeout(60):
                while await anext(lengths) != writer.cursor().seq:
                    pass

        async with aclosing(lengths):
            await hears_of_all()
            writer.call(CHAT, "add_session_entry", ENTRY)
            await hears_of_all()
            postgres.query("ALTER ROLE gears NOLOGIN")
            try:
                postgres.query(f"SELECT pg_terminate_backend(pid, 9000) {listeners}")
                writer.call(CHAT, "add_session_entry", ENTRY)
            finally:
                postgres.query("ALTER ROLE gears LOGIN")
            await hears_of_all()

    with ThreadPoolExecutor(1) as thread:  # the test's own thread may have a loop already
        thread.submit(asyncio.run, listen()).result()


def test_a_restore_between_the_cursors_check_and_the_write_admits_nothing(farm, monkeypatch):
    back_up(admin := farm.node(), farm.folder / "backup")
    restored, locked, lengths = farm.tenant.cursor(), SharedLog.locked, []
    farm.laptop.log("first")
    farm.laptop.sync()

    def overtaken(log):
        monkeypatch.undo()
        restore(admin, farm.folder / "backup")
        return locked(log)

    def watching(page, send):
        answer = send(page)
        lengths.append(farm.tenant.cursor().seq)
        return answer

    monkeypatch.setattr(SharedLog, "locked", overtaken)
    farm.laptop.wire.tamper = watching
    farm.laptop.log("second")
    farm.laptop.sync()
    assert lengths[0] == restored.seq
    assert farm.texts() == ["first", "second"]


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "overwritten while closed"])
def test_a_replica_is_disposable(farm, harm):
    farm.call("add_session_entry", **ENTRY)
    farm.nodes = [node := farm.node(most_open=1)]
    assert farm.texts() == ["maybe"]
    if harm == "overwritten while closed":
        with node.tenants.use("b" * 20):
            pass
    if harm == "overwritten":
        farm.tenant.replica.db.scrub()
        farm.tenant.replica.db.run("PRAGMA shrink_memory")
    if harm == "deleted":
        shutil.rmtree(node.data)
    else:
        (path := node.tenants.path_of(farm.account)).write_bytes(b"x" * path.stat().st_size)

    farm.laptop.log("after")
    farm.laptop.sync()
    assert farm.texts() == ["maybe", "after"]


def test_nodes_may_start_together_and_share_a_folder(farm, postgres):
    url = postgres.new_database()
    with ThreadPoolExecutor(3) as threads:
        farm.nodes = list(threads.map(lambda _: farm.node(farm.folder / "shared", database=url), range(3)))
        farm.device("desktop")
        list(threads.map(lambda n: farm.call("add_session_entry", kind="done", text=f"{n}"), range(30)))
    assert len(farm.texts()) == 30


def test_a_redacted_body_leaves_the_table_and_its_file_and_a_node_that_was_down(farm, postgres):
    secret = "sk-live-9876543210"
    farm.laptop.log(f"the key is {secret}")
    farm.laptop.sync()
    farm.at(down := farm.node()).cursor()
    down.close()

    def traces():
        postgres.query("CHECKPOINT")
        return files_holding(secret, postgres.data / "base")

    assert traces()
    farm.laptop.redact_text(text=secret, confirm=True)
    farm.laptop.sync()
    holding = "SELECT seq FROM ops WHERE position(%s IN body) > 0"
    assert postgres.query(holding, secret.encode(), url=farm.database) == []
    eventually(lambda: not traces())

    assert files_holding(secret, down.data)
    farm.node(down.data)
    eventually(lambda: not files_holding(secret, down.data))


def test_a_large_table_is_erased_too_while_tenants_write_and_redact(farm, postgres, monkeypatch):
    secrets, swap, catch_up = ["sk-live-large", "sk-live-later"], erasing._swap, erasing._catch_up
    swapped, meanwhile = [], [("add_session_entry", ENTRY)] * 2
    meanwhile[0] = "redact_text", {"text": secrets[1], "confirm": True}

    def disturbed(connection, copied):
        copied = catch_up(connection, copied)
        if meanwhile:
            farm.tenant.call(CHAT, *meanwhile.pop(0))
        return copied

    monkeypatch.setattr(erasing, "_IN_PLACE_UP_TO", 0)
    monkeypatch.setattr(erasing, "_catch_up", disturbed)
    monkeypatch.setattr(erasing, "_swap", lambda connection: swapped.append(swap(connection)))
    postgres.query("GRANT SELECT ON ops TO PUBLIC", url=farm.database)
    farm.laptop.log(" and ".join(secrets))
    farm.laptop.sync()
    farm.laptop.redact_text(text=secrets[0], confirm=True)
    farm.laptop.sync()
    eventually(lambda: postgres.query("SELECT vacuumed FROM tenants", url=farm.database) == [(2,)])

    postgres.query("CHECKPOINT")
    assert not any(files_holding(secret, postgres.data / "base") for secret in secrets)
    assert len(swapped) >= 2
    assert postgres.query("SELECT has_table_privilege('public', 'ops', 'SELECT')", url=farm.database)[0][0]
    farm.laptop.log("afterwards")
    farm.laptop.sync()
    entries = farm.at(farm.node()).call(CHAT, "read_session", {"all": True})["entries"]
    assert sorted(entry["text"] for entry in entries) == ["[redacted] and [redacted]", "afterwards", "maybe"]


def test_a_node_that_freezes_in_a_write_loses_the_lock_and_the_write(farm, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(connections, "_SESSION", connections._SESSION.replace("'30s'", "'1s'"))
        frozen = farm.at(farm.node())
        frozen.cursor()
    with pytest.raises(GearsError, match="did not answer"), frozen.writing():
        frozen.call(CHAT, "add_session_entry", ENTRY)
        farm.call("add_session_entry", kind="done", text="overtaking")
    assert [entry["text"] for entry in frozen.call(CHAT, "read_session", {})["entries"]] == ["overtaking"]


def test_a_database_that_would_not_wait_for_the_disk_is_made_to(farm):
    assert farm.node(database=f"{farm.database}%20-csynchronous_commit%3Doff").sql.rows(
        "SHOW synchronous_commit"
    ) == [("on",)]


def test_a_database_of_a_newer_gears_is_refused(farm, postgres):
    postgres.query("UPDATE formats SET version = 99", url=farm.database)
    assert refusal(farm.node).code == "version"


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("postgresql:", "mysql:", "bad_url"),
        ("postgresql://", "", "bad_url"),
        ("open-", "open@", "bad_url"),
        ("open-", "open/", "bad_url"),
        ("open-", "open%", "bad_url"),
        ("/postgres", "/postgres?bogus=1", "bad_url"),
        ("open-", "shut-", "unreachable"),
        ("/postgres", "/absent", "unreachable"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(tmp_path, postgres, old, new, code):
    error = refusal(Server, tmp_path, database=postgres.url("gears").replace(old, new))
    assert error.code == code
    assert DATABASE_PASSWORD.removeprefix("open-") not in str(error)


def test_an_open_transaction_does_not_keep_a_redacted_body_in_the_tables_file(farm, postgres):
    secret = "sk-live-outlasting"
    farm.laptop.log(f"the key is {secret}")
    farm.laptop.sync()
    with psycopg.connect(farm.database) as other:
        other.execute("SELECT pg_current_xact_id()")  # as any tenant's write has, from its first lock
        farm.laptop.redact_text(text=secret, confirm=True)
        farm.laptop.sync()
        eventually(lambda: postgres.query("SELECT vacuumed FROM tenants", url=farm.database) == [(1,)])
    postgres.query("CHECKPOINT")
    assert not files_holding(secret, postgres.data / "base")


def test_a_swapped_table_gets_no_grant_that_the_old_one_lacked(farm, postgres, monkeypatch):
    monkeypatch.setattr(erasing, "_IN_PLACE_UP_TO", 0)
    acl = (
        "SELECT oid, ARRAY(SELECT unnest(relacl)::text ORDER BY 1) FROM pg_class WHERE oid = 'ops'::regclass"
    )
    with connections.Address(farm.database).connect() as connection:
        [(schema,)] = connection.execute("SELECT current_schema()").fetchall()
        connection.execute("GRANT SELECT ON ops TO admin WITH GRANT OPTION")
        connection.execute(f"ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO PUBLIC")
        [(old, granted)] = connection.execute(acl).fetchall()
        erasing.erase(connection)
        [(new, kept)] = connection.execute(acl).fetchall()
    assert (new != old, kept) == (True, granted)


def test_a_table_with_a_view_on_it_is_erased_in_place_once_older_transactions_end(farm, monkeypatch):
    monkeypatch.setattr(erasing, "_IN_PLACE_UP_TO", 0)
    file = "SELECT pg_relation_filenode('ops')"
    with connections.Address(farm.database).connect() as connection:
        connection.execute("CREATE VIEW sizes AS SELECT account, length(body) FROM ops")
        before = connection.execute(file).fetchall()
        with psycopg.connect(farm.database) as reader, monkeypatch.context() as patch:
            patch.setattr(erasing, "_PATIENCE_SECONDS", 0)
            reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            farm.call("add_session_entry", **ENTRY)
            with pytest.raises(GearsError, match="open transaction"):
                erasing.erase(connection)
        erasing.erase(connection)
        assert connection.execute(file).fetchall() != before
