"""Keeps secrets and machine details out of result files, which people publish."""

import os
import re

MAX_REASON = 500
_SECRET_NAME = re.compile(
    r"(api|access|secret|private).?key|(secret|password|passwd|credentials?|authorization)$|token$", re.I
)
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH", re.I)
_SHORTEST_SECRET = 8


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def public_reason(text: str) -> str:
    """An error's text as one short line, without memory addresses or the values of secret environment variables."""
    secrets = [
        name for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET
    ]
    for name in sorted(secrets, key=lambda name: -len(os.environ[name])):
        # A repr shows a key's stray line end as an escape, so look for each word of the value.
        for word in os.environ[name].split():
            if len(word) >= _SHORTEST_SECRET:
                text = text.replace(word, f"<{name}>")
    text = re.sub(r"(?<=://)[^/\s@]{1,200}@", "<login>@", re.sub(r" at 0x[0-9a-f]+", "", text))
    text = printable(" ".join(text[: 10 * MAX_REASON].split()))
    return text if len(text) <= MAX_REASON else f"{text[: MAX_REASON - 105]} ... {text[-100:]}"


def printable(text: str) -> str:
    """Text that can't move a terminal's cursor."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)
