"""The replica: one SQLite file with the op log, the views folded from it, and the search index."""
