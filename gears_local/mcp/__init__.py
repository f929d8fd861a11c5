"""The record as MCP tools. `server` and `local` load the SDK, which takes a second, so import them late."""
