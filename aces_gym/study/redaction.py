"""Keeps secrets and machine details out of result files, which people publish."""

import os
import re

MAX_REASON = 500
_SECRET_NAME = re.compile(
    r"(api|access|secret|private).?key$|(^|api|access|auth|hf).?token$|secret$|passw|authorization", re.I
)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|CREDENTIALS?|AUTH)(_|[0-9]*$)|PASSW", re.I)
_SHORTEST_SECRET = 8
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def without_secrets(text: str) -> str:
    """Without a URL's login, or the value of an environment variable whose name says that it is secret."""
    # A repr shows a key's stray line end as an escape, so look for each word of a value.
    words = {
        word: name for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) for word in value.split()
    }
    for word in sorted(words, key=len, reverse=True):
        if len(word) >= _SHORTEST_SECRET:
            text = text.replace(word, f"<{words[word]}>")
    return re.sub(r"(?<=://)[^/\s@]{1,200}@", "<login>@", text)


def public_reason(text: str) -> str:
    """An error's text as one short line, without secrets or memory addresses."""
    text = re.sub(r" at 0x[0-9a-f]+", "", without_secrets(text))
    text = printable(" ".join(text[: 10 * MAX_REASON].split()))
    return text if len(text) <= MAX_REASON else f"{text[: MAX_REASON - 105]} ... {text[-100:]}"


def printable(text: str) -> str:
    """Text that can't move a terminal's cursor or reverse what follows it. Line ends stay."""
    return _CONTROLS.sub("?", text)
