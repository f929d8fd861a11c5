"""Talking to MCP servers. Only `link` is quick to import; the others load asyncio and the MCP SDK."""
