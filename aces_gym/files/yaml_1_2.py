"""YAML 1.2's meaning of unquoted values, for PyYAML, which follows 1.1."""

import re
from typing import Any, ClassVar

import yaml

_TAG = "tag:yaml.org,2002:"
# Unlike the standard, these also take `1_000` and `0b1` as numbers.
_PATTERNS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"(?!_)[-+]?([0-9_]+|0b[01_]+|0o[0-7_]+|0x[0-9a-fA-F_]+)",
    "float": r"""[-+]?[0-9][0-9_]*(\.[0-9_]*)?([eE][-+]?[0-9]+)?
        |[-+]?\.[0-9_]+([eE][-+][0-9]+)? | [-+]?\.[0-9]+[eE][0-9]+
        |[-+]?\.(inf|Inf|INF) | \.(nan|NaN|NAN)""",
}


class _Loader(yaml.CSafeLoader):
    """Keeps PyYAML's rules for null, dates and merges."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.removeprefix(_TAG) not in _PATTERNS]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


def _construct_int(loader: _Loader, node: yaml.ScalarNode) -> int:
    """Read `010` as ten: in 1.2 only `0o` starts an octal number."""
    digits = loader.construct_scalar(node).replace("_", "")
    has_prefix = digits.lstrip("+-").startswith(("0b", "0o", "0x"))
    return int(digits, 0 if has_prefix else 10)


_Loader.add_constructor(_TAG + "int", _construct_int)
for _kind, _pattern in _PATTERNS.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"({_pattern})$", re.VERBOSE), None)


def load_1_2(content: bytes) -> Any:
    """Parse one document. Raises ValueError if it declares itself as 1.1, since its values could mean two things."""
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.DocumentStartEvent) and event.version == (1, 1):
            raise ValueError("remove the line '%YAML 1.1', and write true and false for yes and no")
    return yaml.load(content, _Loader)
