"""Gears on a device: the replica, its verbs and the doors to them."""

__version__ = "0.1.0"
