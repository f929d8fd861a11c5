"""A client is one agent, whether it comes through MCP or through its shell."""

import pytest

from gears_local.system.home import host_name
from gears_local.workspace.identity import acting_agent, client_agent


@pytest.mark.parametrize(
    ("client", "mcp_name", "marker"),
    [
        ("claude", "claude-code", "CLAUDECODE"),
        ("codex", "codex-mcp-client", "CODEX_THREAD_ID"),
        ("gemini", "gemini-cli-mcp-client", "GEMINI_CLI"),
        ("kimi", "kimi-code", "KIMI_CODE_SESSION_ID"),
        ("opencode", "opencode", "OPENCODE"),
    ],
)
def test_a_clients_shell_and_its_mcp_are_one_agent(monkeypatch, client, mcp_name, marker):
    monkeypatch.setenv(marker, "1")
    agent = (f"{client}-{host_name()}", client)
    assert acting_agent(None, None) == agent
    assert acting_agent(None, "laptop") == ("laptop", "cli")
    assert client_agent(mcp_name) == agent == acting_agent(None, "laptop")
    assert acting_agent("named", None)[0] == "named"
    monkeypatch.setenv("GEARS_AGENT", "chosen")
    assert acting_agent(None, None)[0] == "chosen"


def test_other_clients_and_the_users_own_shell_keep_the_default():
    client_agent("claude-code")
    assert client_agent("some-editor") is None
    assert acting_agent(None, "laptop") == ("laptop", "cli")
