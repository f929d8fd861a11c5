"""The accounts and the logs in PostgreSQL, for any number of nodes. Only `--database` imports this."""

from gears_schemas.errors import GearsError

try:
    import psycopg  # noqa: F401
except ImportError as error:
    raise GearsError(
        "missing_extra",
        "--database needs psycopg, which is not installed. Install Gears with its extra: 'gears-local[postgres]'.",
    ) from error
