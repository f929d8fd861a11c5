"""The commands that change the registry. Each checks everything before it writes anything."""
