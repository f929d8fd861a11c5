"""Verbs: everything that can be done to the record, each written once, for every door.

A verb is a plain typed function of a `Context`. It knows nothing of folders, terminals or HTTP.
"""
