"""One adapter for each language that the tester and the doc writer know."""

from gears_local.dev.languages.base import Documented, Language
from gears_local.dev.languages.python import Python
from gears_local.dev.languages.rust import Rust
from gears_local.dev.languages.solidity import Solidity

DOCUMENTED: dict[str, Documented] = {"crate": Rust(), "package": Python()}
LANGUAGES: dict[str, Language] = {**DOCUMENTED, "contract": Solidity()}
