"""The doc writer: a draft of a unit's top-level doc, a panel that verifies it, and a check of its names."""
