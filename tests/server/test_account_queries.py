"""What one account's request costs does not grow with the other accounts."""

from contextlib import closing

from sync_server.server import Server


def test_issuing_and_listing_read_no_whole_table(tmp_path):
    with closing(Server(tmp_path)) as server:
        connection, statements = server.sql.db.connection, []
        connection.set_trace_callback(statements.append)
        server.accounts.issue("one", "web", "web", 60)
        server.records.put("oauth-access", "k", {}, "one", 60)
        server.records.of_account("webhook", "one")
        connection.set_trace_callback(None)
        asked = [sql for sql in statements if " FROM devices " in sql or " FROM records " in sql]
        plans = [connection.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()[0][3] for sql in asked]
    for plan, column in zip(plans, ("expires<", "expires<", "account="), strict=True):
        assert plan.startswith("SEARCH") and column in plan, plan
