"""One reader for each source format. A reader changes nothing, and knows nothing of the replica."""
