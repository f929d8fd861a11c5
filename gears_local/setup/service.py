"""A user unit that keeps one workspace in sync with no client open: for systemd, or on macOS for launchd."""

import os
import plistlib
import re
import shlex
import sys
from pathlib import Path

from gears_local.setup.changes import Changes, folder_id
from gears_local.setup.clients import AUTO_LOG
from gears_local.system.home import user_folder

_RESTART_SECONDS = 30


def unit_path(folder: Path) -> Path:
    name = f"gears-{re.sub(r'[^A-Za-z0-9]+', '-', folder.name)[:40]}-{folder_id(folder)}"
    if sys.platform == "darwin":
        return Path.home() / "Library/LaunchAgents" / f"{name}.plist"
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config / "systemd/user" / f"{name}.service"


def add_service(changes: Changes, auto_log: bool | None) -> str:
    """Gives the command that starts it."""
    path = unit_path(changes.folder)
    if auto_log is None:
        auto_log = AUTO_LOG.encode() in (changes.read(path) or b"")
    # No agent works in a service, so there is none to remind.
    line = [sys.executable, "-P", "-m", "gears_local", "-C", str(changes.folder), "run", "--no-mcp"]
    line += ["--remind", "0", *[AUTO_LOG] * auto_log]
    variables = {"GEARS_HOME": str(user_folder())}
    variables |= {name: os.environ[name] for name in ("SSL_CERT_FILE",) if name in os.environ}
    if path.suffix == ".plist":
        changes.write(path, _launchd_unit(path.stem, line, variables))
        return f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(path))}"
    changes.write(path, os.fsencode(_systemd_unit(line, variables)))
    return f"systemctl --user daemon-reload && systemctl --user enable --now {path.name}"


def remove_service(changes: Changes) -> str | None:
    """Gives the command that stops it, if there was one."""
    path = unit_path(changes.folder)
    if changes.read(path) is None:
        return None
    if os.path.exists(enabled := path.parent / "default.target.wants" / path.name):
        changes.write(enabled, None)
    changes.write(path, None)
    if path.suffix == ".plist":
        return f"launchctl bootout gui/{os.getuid()}/{path.stem}"
    return f"systemctl --user stop {path.name}"


def _launchd_unit(label: str, line: list[str], variables: dict[str, str]) -> bytes:
    return plistlib.dumps(
        {
            "Label": label,
            "ProgramArguments": line,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": _RESTART_SECONDS,
        }
    )


def _systemd_unit(line: list[str], variables: dict[str, str]) -> str:
    arguments = (_quoted(word).replace("$", "$$") for word in line[1:])
    return f"""\
[Unit]
Description=Keeps a Gears workspace in sync

[Service]
ExecStart={_quoted(line[0])} {" ".join(arguments)}
Environment={" ".join(_quoted(f"{name}={value}") for name, value in variables.items())}
Restart=on-failure
RestartSec={_RESTART_SECONDS}

[Install]
WantedBy=default.target
"""


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.=-]+", word):
        return word
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'
