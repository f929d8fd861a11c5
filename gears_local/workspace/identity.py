"""Who is acting: the agent, and which of its lines of work."""

import os

from gears_local.system.home import host_name, make_user_folder, user_folder
from gears_local.workspace import credentials
from gears_local.workspace.place import Place


def acting_agent(named: str | None, device_default: str | None) -> tuple[str, str]:
    """A label, and the platform to note if the agent is new."""
    label = named or os.environ.get("GEARS_AGENT") or device_default or credentials.default_agent()
    return label or f"cli-{host_name()}", "cli"


def session(place: Place) -> str:
    """† It includes something of this machine that a copy of the workspace does not carry."""
    line_of_work = os.environ.get("GEARS_SESSION") or (place.checkout.top if place.checkout else place.root)
    return f"{_machine()} {line_of_work}".encode(errors="replace").decode()


def _machine() -> str:
    path = user_folder() / "machine"
    try:
        if not os.path.islink(path):
            make_user_folder()
            os.symlink(os.urandom(12).hex(), path)  # made whole in one step, even if processes race
    except FileExistsError:
        pass
    except OSError:  # a sandbox that keeps the home folder read-only
        return host_name()
    return os.readlink(path) if os.path.islink(path) else host_name()
