"""The artifact folder: taking in hand edits, and writing out what the record holds."""
