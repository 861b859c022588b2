"""The values of a finite variation point, in canonical order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from raes_contracts.contracts import (
    ExperimentSelectionMemberOutcomeModel,
    ExperimentSelectionReferenceOutcomeModel,
    LiteralBindingValueModel,
)

from aces_compiler.canonical import canonical

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


@dataclass(frozen=True)
class Domain:
    """A point's outcomes by index. An interval stays a range, so its size costs nothing."""

    point_kind: str
    values: Sequence[Any]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Any:
        value = self.values[index]
        if self.point_kind == "alternative":
            return ExperimentSelectionMemberOutcomeModel(kind="member", member_id=value)
        if self.point_kind == "governed-reference":
            return ExperimentSelectionReferenceOutcomeModel(kind="reference", reference_id=value)
        return LiteralBindingValueModel(kind="literal", value=value)


def domain_of(point: Any) -> Domain:
    """Return the domain of a point that raes has admitted for enumeration or sampling, and so is finite."""
    if point.kind == "alternative":
        return Domain(point.kind, sorted(point.alternatives))
    if point.kind == "governed-reference":
        return Domain(point.kind, sorted(point.domain.allowed_refs))
    return Domain(point.kind, _scalars(point.domain))


def _scalars(domain: Any) -> Sequence[Any]:
    if domain.kind == "exact":
        return [domain.value]
    if domain.kind == "boolean":
        return [False, True] if domain.value is None else [domain.value]
    if domain.kind == "enum":
        return sorted(domain.values, key=lambda value: canonical({"type": _JSON_TYPES[type(value)], "value": value}))
    first = math.ceil(domain.lower) if domain.lower_closed else math.floor(domain.lower) + 1
    last = math.floor(domain.upper) if domain.upper_closed else math.ceil(domain.upper) - 1
    return range(first, last + 1)
