"""Plain text for results, shared by the CLI and MCP."""
