"""The web view: pages that show the record, and forms that call its verbs."""
