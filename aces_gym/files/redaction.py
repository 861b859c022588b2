"""Keeps secrets and machine details out of result files, which people publish."""

import base64
import os
import re
from pathlib import Path
from urllib.parse import quote

MAX_REASON = 500
MAX_NOTE = 20_000
_SECRET_NAME = re.compile(
    r"(api|access|secret|private).?key$|(^|api|access|auth|hf).?token$|secret$|passw|authorization", re.I
)
_PERHAPS_SECRET_NAME = re.compile(r"(key|token|auth|credential)s?$", re.I)  # also sort_key and eos_token
_RANDOM_WORD = re.compile(r"(?=.*[0-9])(?=.*[a-z])[\w.+/=:-]{12,}", re.I)
_KEY_BY_ITS_FORM = re.compile(r"\b((sk-|AIza)[\w-]{16,}|(hf|gh[pos])_[A-Za-z0-9]{30,})")
_KEY_IN_A_URL = re.compile(r"([?&][\w-]{0,40}(?:key|token|secret|password|sig|signature)=)[^&\s'\"]+", re.I)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|CREDENTIALS?|AUTH)(_|[0-9]*$)|PASSW", re.I)
_SHORTEST_SECRET = 8
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def is_secret(name: str, value: object) -> bool:
    """Whether an argument's name, or its name and its value together, say that it is a secret."""
    looks_random = isinstance(value, str) and _RANDOM_WORD.fullmatch(value)
    return bool(_SECRET_NAME.search(name) or (looks_random and _PERHAPS_SECRET_NAME.search(name)))


def without_secrets(text: str) -> str:
    """Hide a URL's login or key, any well-known form of key, and the value of any variable with a secret's name."""
    return _without(_secret_words(), text)


def _secret_words() -> list[tuple[str, str]]:
    """Each with its variable, the longest first. A repr shows a key's stray line end as an escape, hence words."""
    words = {
        word: name for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) for word in value.split()
    }
    forms = {form: name for word, name in words.items() if len(word) >= _SHORTEST_SECRET for form in _spellings(word)}
    return sorted(forms.items(), key=lambda pair: -len(pair[0]))


def _spellings(word: str) -> list[str]:
    """It as it is, in a URL, and in base 64 after any number of bytes, less the letters that its neighbours share."""
    raw = os.fsencode(word)
    shifted = [raw[skipped:] for skipped in range(3)]
    return [word, quote(raw, safe=""), *(base64.b64encode(one[: len(one) // 3 * 3]).decode() for one in shifted)]


def _without(secrets: list[tuple[str, str]], text: str) -> str:
    for word, name in secrets:
        text = text.replace(word, f"<{name}>")
    return _without_secret_forms(text)


def has_secret_form(text: str) -> bool:
    return _without_secret_forms(text) != text


def _without_secret_forms(text: str) -> str:
    text = _KEY_IN_A_URL.sub(r"\1<key>", _KEY_BY_ITS_FORM.sub("<key>", text))
    return re.sub(r"(?<=://)[^/\s@]{1,200}@", "<login>@", text)


def public_reason(text: str) -> str:
    """An error's text as one short line, without secrets, memory addresses or the home folder's path."""
    text = without_home(re.sub(r" at 0x[0-9a-f]+", "", without_secrets(text)))
    text = printable(" ".join(text[: 10 * MAX_REASON].split()))
    return text if len(text) <= MAX_REASON else f"{text[: MAX_REASON - 105]} ... {text[-100:]}"


def public_notes(texts: list[str | None]) -> list[str | None]:
    """An agent's texts, without secrets, the home folder's path or control characters. A long one keeps its ends."""
    secrets = _secret_words()

    def public(text: str) -> str:
        text = printable("\n".join(without_home(_without(secrets, text)).expandtabs(4).splitlines()))
        return text if len(text) <= MAX_NOTE else f"{text[: MAX_NOTE // 2 - 5]} ... {text[-MAX_NOTE // 2 :]}"

    return [text and public(text) for text in texts]


def without_home(text: str) -> str:
    """Replace the home folder's path by "~"."""
    home = _home()
    return re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w-])", "~", text) if home else text


def public_path(path: Path, base: Path) -> str:
    """A path relative to ``base`` or, if that would spell out the home folder, to "~"."""
    path, base = (Path(os.path.normpath(one.absolute())) for one in (path, base))
    for home in {Path(_home()), Path(_home()).resolve()} if _home() else ():
        if path.is_relative_to(home) and not base.resolve().is_relative_to(home.resolve()):
            return Path("~", path.relative_to(home)).as_posix()
    return Path(os.path.relpath(path, base)).as_posix()


def _home() -> str:
    return os.path.expanduser("~").rstrip("/")  # noqa: PTH111 (it does not raise for a user without a home)


def printable(text: str) -> str:
    """Replace the characters that could move a terminal's cursor or reverse what follows. Line ends stay."""
    return _CONTROLS.sub("?", text)
