"""RFC 8785 bytes, the digests and ids made from them, and templates for writing many similar documents."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import rfc8785

LARGEST_EXACT_INTEGER = 2**53 - 1

_compact_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


def canonical(document: Any) -> bytes:
    """Return the RFC 8785 bytes of a JSON document. Raises ValueError if it has none."""
    # The standard encoder is several times faster, and differs only in some numbers and in the order of some keys.
    return canonical_of_plain(document) if _encoders_agree(document) else rfc8785.dumps(document)


def canonical_of_plain(document: Any) -> bytes:
    """As `canonical`, for a document known to hold only ASCII keys, no floats and no very large integers."""
    return _compact_json(document).encode()


def _encoders_agree(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        for key, item in value.items():
            if not (type(key) is str and key.isascii() and (type(item) is str or _encoders_agree(item))):
                return False
        return True
    if kind is list:
        return all(map(_encoders_agree, value))
    if kind is int:
        return abs(value) <= LARGEST_EXACT_INTEGER
    if kind is float:
        return 1e-4 <= abs(value) < 1e16 and not value.is_integer()
    return kind is str or kind is bool or value is None


def dump(model: Any) -> Any:
    """Return a contract model as the JSON document that plans hold and digests cover."""
    return model.model_dump(mode="json")


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def model_digest(model: Any) -> str:
    return digest_of(canonical(dump(model)))


@dataclass(frozen=True)
class Slot:
    """A place in a template for JSON that is already canonical."""

    name: str


@dataclass(frozen=True)
class TextSlot:
    """A place in a template for a string that needs no escaping, such as an id."""

    name: str


def template(document: Any) -> bytes:
    """Return the canonical bytes of a document with slots, to be filled by `template % {b"name": b"..."}`.

    Slots are objects, not marker text, so no string in the document can be mistaken for one.
    """
    if isinstance(document, Slot):
        return b"%%(%b)b" % document.name.encode()
    if isinstance(document, TextSlot):
        return b'"%%(%b)b"' % document.name.encode()
    if isinstance(document, dict):
        keys = sorted(document, key=lambda key: key.encode("utf-16be"))
        return b"{%b}" % b",".join(template(key) + b":" + template(document[key]) for key in keys)
    if isinstance(document, list):
        return b"[%b]" % b",".join(map(template, document))
    return canonical(document).replace(b"%", b"%%")


def members(document: dict[str, Any]) -> bytes:
    """Return the canonical bytes of an object without its braces, for joining to other members."""
    return canonical(document)[1:-1]
