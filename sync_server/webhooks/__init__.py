"""Signed deliveries from other services, each of which becomes an `event` on the desk."""
