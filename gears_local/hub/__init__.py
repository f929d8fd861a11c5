"""The hub: skills and MCP servers, registered once and offered to every coding client.

The modules at this level read the registry and are quick to import. `manage` changes it, and `backends`
talks to the servers.
"""
