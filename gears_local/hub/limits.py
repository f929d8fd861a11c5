"""The hub's stated limits. `docs/hub.md` lists the same numbers."""

from gears_schemas.limits import MB

START_SECONDS = 15
LIST_SECONDS = 10
CALL_SECONDS = 60
IDLE_SECONDS = 600
HELP_SECONDS = 5  # for `PROGRAM --help`
CHECK_CACHE_SECONDS = 600

FILE_BYTES = 1 * MB  # a config file, SKILL.md or manifest
SHARED_BYTES = 1 * MB  # all files of a shared bundle
ARGUMENT_BYTES = 16 * MB
EVENT_BYTES = 64 * MB  # one message on a remote server's event stream
