"""The Gears server: accounts, tenants, sync, remote MCP and the web view."""
