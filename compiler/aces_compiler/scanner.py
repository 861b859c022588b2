"""Reads a canonical JSON object member by member, holding one member in memory at a time."""

import codecs
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from aces_compiler.canonical import LARGEST_EXACT_INTEGER, canonical, canonical_of_plain

_READ_BYTES = 1 << 20
MAX_MEMBER_CHARACTERS = 1 << 25


class PlanError(ValueError):
    """A file is not a trial plan, is damaged, or is not the plan of the given inputs."""


class Scanner:
    """Raises PlanError where the bytes are not RFC 8785 JSON."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._decode = codecs.getincrementaldecoder("utf-8")().decode
        self._text = ""
        self._at = 0
        self._dropped = 0
        self._met_float = False
        self._parse = json.JSONDecoder(
            parse_int=self._parse_integer, parse_float=self._parse_float, parse_constant=self._parse_float
        ).raw_decode

    def object_keys(self) -> Iterator[str]:
        """Yield each key of the object that comes next. The caller reads its value, in either way."""
        self._expect("{")
        previous = None
        while not self._take("}"):
            if previous is not None:
                self._expect(",")
            key, _ = self.value()
            if not isinstance(key, str) or (previous is not None and key <= previous):
                raise self._error("keys are repeated or out of order")
            self._expect(":")
            yield key
            previous = key

    def value(self) -> tuple[Any, bytes]:
        """Return the value that comes next, and its bytes."""
        self._met_float = False
        while True:
            try:
                value, end = self._parse(self._text, self._at)
                break
            except (ValueError, RecursionError):
                # The value may only be cut off by the end of the buffer.
                if len(self._text) - self._at > MAX_MEMBER_CHARACTERS or not self._read_more():
                    raise self._error("a value is malformed or cut short") from None
        data = self._text[self._at : end].encode()
        encode = canonical_of_plain if data.isascii() and not self._met_float else canonical
        try:
            is_canonical = encode(value) == data
        except (ValueError, RecursionError):
            is_canonical = False
        if not is_canonical:
            raise self._error("a value is not in canonical form")
        self._at = end
        return value, data

    def end(self) -> None:
        if self._at < len(self._text) or self._read_more():
            raise self._error("something follows the plan, such as a newline")

    def _parse_integer(self, text: str) -> int | float:
        # RFC 8785 writes the float 1e20 with all its digits, and no integer that large.
        value = int(text)
        return value if abs(value) <= LARGEST_EXACT_INTEGER else self._parse_float(text)

    def _parse_float(self, text: str) -> float:
        self._met_float = True
        return float(text)

    def _take(self, character: str) -> bool:
        while self._at == len(self._text):
            if not self._read_more():
                raise self._error("the file ends too soon")
        found = self._text[self._at] == character
        self._at += found
        return found

    def _expect(self, character: str) -> None:
        if not self._take(character):
            raise self._error(f"expected {character!r}")

    def _read_more(self) -> bool:
        data = self._file.read(max(_READ_BYTES, len(self._text) - self._at))
        try:
            more = self._decode(data, not data)
        except UnicodeDecodeError:
            raise self._error("what follows is not all UTF-8") from None
        self._dropped += self._at
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(data)

    def _error(self, problem: str) -> PlanError:
        position = self._dropped + self._at
        return PlanError(
            f"not a canonical trial plan (was it edited or reformatted?): at character {position:,}, {problem}"
        )
