"""What 100,000 developers would need, worked out from the server's figures on PostgreSQL."""

from math import ceil

from bench.common import Figures
from bench.tables import table
from gears_local.daemon.loop import POLL_SECONDS
from gears_schemas.wire import HEARTBEAT_SECONDS

DEVELOPERS = 100_000
STREAMS = 2 * DEVELOPERS
WRITES = DEVELOPERS / 30  # a second
CONNECTIONS = 14  # of one node


def sizing(requests: Figures, upkeep: Figures) -> str:
    """`requests` are the costs where each one has to open its tenant."""
    loads = {
        "writes": (WRITES, requests["write"]),
        "handing each to two streams, with a poll's database time": (
            2 * WRITES,
            requests["poll"] | {"node": upkeep["delivery"]},
        ),
        f"polls, each {POLL_SECONDS} s": (STREAMS / POLL_SECONDS, requests["poll"]),
        f"heartbeats, each {HEARTBEAT_SECONDS} s": (STREAMS / HEARTBEAT_SECONDS, upkeep["heartbeat"]),
    }
    cores = {
        name: [rate * cost[where] / 1000 for where in ("node", "database")]
        for name, (rate, cost) in loads.items()
    }
    on_nodes, on_database = map(sum, zip(*cores.values(), strict=True))
    rows = [[name, f"{loads[name][0]:,.0f}", *(f"{n:.1f}" for n in some)] for name, some in cores.items()]
    rows.append(["all", "", f"{on_nodes:.1f}", f"{on_database:.1f}"])
    nodes, daily_ops = 10 * ceil(2 * on_nodes / 10), WRITES * 8 * 3600
    return f"""### Sizing for {DEVELOPERS:,} developers

This is arithmetic on the figures above, and was not run at that size. It takes all of them as working at once,
each with two devices under `gears run` and a write every 30 seconds, and every request as opening its tenant.

{table(["load", "a second", "cores on nodes", "cores on the database"], rows)}

A node is one process and uses about one core, so at half load that is {nodes} nodes. The {STREAMS:,} streams take
{STREAMS * upkeep["stream_kb"] / 1e6:.0f} GB among them. An eight-hour day adds {daily_ops / 1e6:.0f} million ops, or
{daily_ops * upkeep["stored_bytes"] / 1e9:.0f} GB in PostgreSQL, and no log is ever compacted. What gives way, in order:

1. **Replicas, under round robin.** Every node ends up copying and folding every tenant:
   {daily_ops * upkeep["copied_bytes"] / 1e9:.0f} GB a day on each.
   The table assumes [routing by token](postgresql.md#many-nodes).
2. **One database's connections and notifications.**
   {nodes} nodes need up to {nodes * CONNECTIONS:,} connections, and each
   node hears of every write: {round(nodes * WRITES, -4):,.0f} messages a second, whose cost is not in the table.
3. **The database's disk.**

Tenants share nothing, so the way past the last two is several servers. Ten of {DEVELOPERS // 10:,} developers each need
{nodes // 10} nodes, {nodes * CONNECTIONS // 10} connections and {ceil(2 * on_database / 10)} database cores apiece."""
