"""The command line: each module parses one subject's commands and renders their results."""
