"""The per-user folder, which holds what must never travel with a workspace."""

import os
from pathlib import Path


def user_folder() -> Path:
    if chosen := os.environ.get("GEARS_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gears"


def make_user_folder() -> Path:
    folder = user_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def host_name() -> str:
    return os.uname().nodename.partition(".")[0].lower() or "localhost"
