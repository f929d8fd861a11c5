"""Errors, named by what the caller can do about them."""

from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]


class GearsError(Exception):
    """A refusal or failure. The message names the cause and the next step.

    `problems` are (path, message) pairs, so that a caller can fix them all at once.
    """

    exit_code = 1

    def __init__(self, code: str, message: str, problems: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.problems = list(problems)

    def to_json(self) -> Json:
        problems = [{"path": path, "message": message} for path, message in self.problems]
        return {"error": {"code": self.code, "message": self.message, "problems": problems}}

    def __str__(self) -> str:
        unsaid = [] if len(self.problems) == 1 and self.problems[0][1] in self.message else self.problems
        lines = (f"  {path}: {message}" if path else f"  {message}" for path, message in unsaid)
        return "\n".join([self.message, *lines])


class UsageError(GearsError):
    """The call itself is malformed: change its arguments."""

    exit_code = 2

    def __init__(self, message: str, problems: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__("usage", message, problems)


class Unreachable(GearsError):
    """The other side did not answer: the work is safe here, so try again later."""

    exit_code = 3

    def __init__(self, message: str, code: str = "unreachable") -> None:
        super().__init__(code, message)


def explained(cause: Exception) -> GearsError:
    """Any failure, as every door reports it."""
    if isinstance(cause, GearsError):
        return cause
    if isinstance(cause, OSError):
        where = f": {cause.filename}" if cause.filename else ""
        return GearsError("io", f"{cause.strerror or cause}{where}. Put that right, then try again.")
    return GearsError(
        "internal",
        f"Gears failed unexpectedly ({type(cause).__name__}: {cause}). "
        "Run the command again with GEARS_DEBUG=1, and report what it prints.",
    )


def near(word: str, known: Iterable[str], likeness: float = 0.5) -> str:
    """A sentence naming the known words closest to a mistyped one, or nothing."""
    import difflib

    by_fold = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_fold, n=3, cutoff=likeness)
    return f" Did you mean {' or '.join(by_fold[name] for name in close)}?" if close else ""
