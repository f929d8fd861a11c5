"""Exchanging ops with a server: push, pull, heal, park and listen."""
