"""A form that a verb refused: what was typed, and each problem for the field that it is about."""

from collections.abc import Mapping

from gears_schemas.errors import GearsError


class Refusal:
    """A page takes the problems as it draws its fields. What no field takes is shown with the form."""

    def __init__(self, form: Mapping[str, str], error: GearsError) -> None:
        self.form = form.get("form", "")
        self.typed = form
        self.is_shown = False
        self._error = error
        self._problems = list(error.problems)

    def take(self, field: str) -> list[str]:
        taken = [(path, message) for path, message in self._problems if f"{path}.".startswith(f"{field}.")]
        self._problems = [problem for problem in self._problems if problem not in taken]
        return [message for _, message in taken]

    def take_rest(self) -> list[str]:
        self.is_shown = True
        # A shape's own message is a command to complete, which is of no use in a form.
        is_shape = self._error.code == "shape" and self._error.problems
        opening = "Not saved: this does not meet its shape." if is_shape else self._error.message
        return [opening, *(f"{path} {message}".strip() for path, message in self._problems)]
