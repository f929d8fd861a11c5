"""Who is acting: the agent, and which of its lines of work."""

import contextlib
import os

from gears_local.system.home import host_name, make_user_folder, user_folder
from gears_local.workspace import credentials
from gears_local.workspace.place import Place
from gears_schemas import limits

# Each coding client: how its MCP name begins, and a variable that it sets for its shell commands.
# One client that runs another passes its own variable on, so those that are most often run come first.
CLIENTS = {
    "codex": ("codex", "CODEX_THREAD_ID"),
    "gemini": ("gemini-cli", "GEMINI_CLI"),
    "kimi": ("kimi", "KIMI_CODE_SESSION_ID"),
    "opencode": ("opencode", "OPENCODE"),
    "claude": ("claude-code", "CLAUDECODE"),
}


def acting_agent(named: str | None, device_default: str | None) -> tuple[str, str]:
    """A label, and the platform to note if the agent is new."""
    label = device_agent(named, device_default)
    client = next((client for client, (_, marker) in CLIENTS.items() if os.environ.get(marker)), None)
    if client and not (named or os.environ.get("GEARS_AGENT")):
        # A default that the user named stands until the client has an agent of its own.
        unnamed = label == f"cli-{host_name()}"
        if unnamed or os.path.exists(user_folder() / "clients" / client):
            label = client_label(client)
    return label, next((client for client in CLIENTS if label == client_label(client)), "cli")


def device_agent(named: str | None, device_default: str | None) -> str:
    """The acting agent's label, whichever client runs the command."""
    label = named or os.environ.get("GEARS_AGENT") or device_default or credentials.default_agent()
    return label or f"cli-{host_name()}"


def client_agent(mcp_client_name: str) -> tuple[str, str] | None:
    """The label and platform of a known client that connects. `--agent` and `GEARS_AGENT` come before it."""
    for client, (name, _) in CLIENTS.items():
        if mcp_client_name.lower().startswith(name):
            return adopt_client(client), client
    return None


def adopt_client(client: str) -> str:
    """The client's label. From now on, its shell commands on this machine act as that agent too."""
    with contextlib.suppress(OSError):  # a sandbox that keeps the home folder read-only
        (make_user_folder() / "clients" / client).mkdir(parents=True, exist_ok=True)
    return client_label(client)


def client_label(client: str) -> str:
    return f"{client}-{host_name()}"[: limits.LABEL_CHARS]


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
