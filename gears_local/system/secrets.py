"""Telling a secret by its name or its form, and keeping one out of a text."""

import re
from collections.abc import Mapping

MASK = "***"
SECRET_NAME = re.compile(r"key|token|secret|passw|passphrase|auth|cookie|(?<![a-z])(pass|pat)\W*$|_pwd", re.I)
# The prefixes of GitHub, GitLab, Slack, npm, Stripe and the model vendors. A placeholder lacks the mixed body.
ISSUED_TOKEN = re.compile(
    r"(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|npm_|sk_live_|sk-)"
    r"(?=[\w-]*[A-Z])(?=[\w-]*[a-z])(?=[\w-]*\d)[\w-]{20,}",
    re.A,
)


def scrub(text: str, hidden: Mapping[str, str]) -> str:
    """The text without the hidden values, in the spellings that URLs, JSON and logs give them."""
    import json
    from urllib.parse import quote

    spellings = {
        spelling.lower(): stand_in
        for value, stand_in in hidden.items()
        for spelling in (
            value,
            quote(value),
            quote(value, safe=""),
            json.dumps(value)[1:-1],
            *(line for line in value.splitlines() if len(line.strip()) >= 8),  # not a lone brace
        )
        if spelling.strip()
    }
    if not spellings:
        return text
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(pattern, lambda found: spellings.get(found[0].lower(), MASK), text, flags=re.I)
