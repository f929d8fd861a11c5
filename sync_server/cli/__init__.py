"""The commands that run on a server, or serve from a device."""
