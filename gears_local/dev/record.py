"""What the workflows put in the Gears record. Outside a Gears project they put nothing."""

from pathlib import Path

from gears_schemas.errors import Json


def file_defect(folder: Path, digest: str, card: Json, problem: str) -> str | None:
    return None


def log_done(folder: Path, text: str) -> list[str]:
    return []
