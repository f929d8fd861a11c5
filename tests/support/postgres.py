"""A PostgreSQL cluster of the test's own, on loopback."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.lab import eventually

DATABASE_PASSWORD = "open-sesame-4711"


def programs():
    """The folder that holds `initdb`, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


class Postgres:
    """Servers log in as `gears`, which is no superuser. With `durable` off it never waits for the disk."""

    def __init__(self, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="gears-postgres-"))
        self.data, self.process, self._names = self.folder / "data", None, itertools.count()
        self._options = {"cwd": self.folder, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._settings |= {} if durable else {"fsync": "off"}
        (secret := self.folder / "password").write_text(DATABASE_PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = pwd.getpwnam("nobody")
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self.folder, secret):
                os.chown(path, user.pw_uid, user.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        try:
            making = ("-U", "admin", "-A", "scram-sha-256", "--pwfile", secret, "-E", "UTF8", "--no-sync")
            subprocess.run(
                [programs() / "initdb", *making, self.data],
                check=True,
                stdout=subprocess.DEVNULL,
                **self._options,
            )
            self.start()
            self.query(f"CREATE ROLE gears LOGIN PASSWORD '{DATABASE_PASSWORD}'")
        except BaseException:
            self.close()
            raise

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [programs() / "postgres", "-D", self.data, "-p", str(self.port), *settings]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        eventually(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return False

    def stop(self):
        """As a crash would: with no checkpoint."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, user="admin"):
        return f"postgresql://{user}:{DATABASE_PASSWORD}@127.0.0.1:{self.port}/postgres"

    def query(self, sql, *values, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        """The address of an empty schema, which is far quicker to make than a database."""
        name = f"gears_{next(self._names)}"
        self.query(f"CREATE SCHEMA {name} AUTHORIZATION gears")
        return f"{self.url('gears')}?options=-csearch_path%3D{name}"
