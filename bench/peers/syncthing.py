"""Syncthing at its lowest delays: two devices joined directly, which talk to nothing else."""

import re
from collections.abc import Callable
from pathlib import Path

from bench.common import Scratch, free_port, live_delays
from bench.peers import PEERS
from bench.workload import records

SYNCTHING = PEERS / "forge" / "bin" / "syncthing"

CONFIG = """\
<configuration version="51">
  <folder id="bench" path="{folder}" type="sendreceive" rescanIntervalS="3600"
          fsWatcherEnabled="true" fsWatcherDelayS="0.01">
    {members}
    <pullerDelayS>0</pullerDelayS>
  </folder>
  {devices}
  <gui enabled="false"></gui>
  <options>
    <listenAddress>tcp://127.0.0.1:{port}</listenAddress>
    <globalAnnounceEnabled>false</globalAnnounceEnabled>
    <localAnnounceEnabled>false</localAnnounceEnabled>
    <announceLANAddresses>false</announceLANAddresses>
    <relaysEnabled>false</relaysEnabled>
    <natEnabled>false</natEnabled>
    <stunKeepaliveStartS>0</stunKeepaliveStartS>
    <urAccepted>-1</urAccepted>
    <crashReportingEnabled>false</crashReportingEnabled>
    <autoUpgradeIntervalH>0</autoUpgradeIntervalH>
    <startBrowser>false</startBrowser>
    <setLowPriority>false</setLowPriority>
  </options>
</configuration>
"""


def latency(writes: int, pause: float) -> list[float]:
    """Milliseconds from writing a file of 300 bytes on one device until the other has it."""
    with Scratch() as scratch:
        ports, ids = {name: free_port() for name in "ab"}, {}
        for name in ports:
            home = scratch.folder(f"home-{name}")
            scratch.run(
                [SYNCTHING, "generate", "--home", home, "--no-port-probing"]
            )  # makes keys, and starts nothing
            ids[name] = re.findall(r'<device id="([^"]+)"', (home / "config.xml").read_text())[0]
        members = "".join(f'<device id="{id}"></device>' for id in ids.values())
        devices = "".join(
            f'<device id="{ids[name]}"><address>tcp://127.0.0.1:{port}</address></device>'
            for name, port in ports.items()
        )
        for name, port in ports.items():
            home = scratch.folder(f"home-{name}")
            config = CONFIG.format(folder=scratch.folder(name), members=members, devices=devices, port=port)
            (home / "config.xml").write_text(config)
            command = [SYNCTHING, "serve", "--home", home, "--no-browser", "--no-restart", "--no-upgrade"]
            scratch.start(command, port, env={"STMONITORED": "yes"})  # one process, with no monitor
        texts = [record.title + record.body for record in records(writes + 1)]

        def write(number: int) -> Callable[[], bool]:
            Path(scratch.path, "a", f"{number}.txt").write_text(texts[number])
            return Path(scratch.path, "b", f"{number}.txt").exists

        return live_delays(write, writes, pause)
