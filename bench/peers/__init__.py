"""One driver for each peer, with its best fair settings. `bench/peers/install` fetches the programs."""

from bench.common import TOOLS

PEERS = TOOLS / "peers"
