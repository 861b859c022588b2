"""Whether an episode met an SDL objective."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from aces_gym.backend.base.declarations import check_fields
from aces_gym.backend.base.resources import NODE_ADDRESS, Payload, Resources, short_name
from aces_gym.backend.base.shared import Moment, Trace
from aces_gym.backend.base.simulator import NODE_SECTIONS, Terms
from aces_gym.errors import InputError, suggestion

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": operator.eq,
    "not_equals": operator.ne,
    "less_than": operator.lt,
    "less_than_or_equal": operator.le,
    "greater_than": operator.gt,
    "greater_than_or_equal": operator.ge,
    "in": lambda value, listed: value in listed,
    "not_in": lambda value, listed: value not in listed,
}
_PREDICATES = {bool: "boolean", str: "string", int: "number", float: "number"}
_MOMENTS = {"precondition": slice(1), "invariant": slice(None), "postcondition": slice(-1, None)}


def check_decidable(resources: Resources, terms: Terms) -> None:
    for address, (kind, payload) in resources.items():
        if kind == "proposition":
            _check_proposition(address, payload["spec"], terms)
        elif kind == "objective":
            check_fields(address, payload["spec"], {"name", "owner", "assigned_participant", "success"})
        elif kind != "assertion":
            raise InputError(f"{address}: a {kind} can't be evaluated here")


def is_met(objective: Payload, resources: Resources, trace: Trace, terms: Terms) -> bool:
    success = objective["spec"]["success"]
    held = (_asserted(resources[one].payload, resources, trace, terms) for one in objective["success_addresses"])
    return _enough(held, success["mode"].removesuffix("_of"), success["threshold"])


def _check_proposition(address: str, spec: Payload, terms: Terms) -> None:
    predicate, subjects = spec["predicate"], spec["subjects"]
    if spec["basis"] != "observed_state" or predicate.get("expected") is None:
        raise InputError(f"{address}: a proposition must compare observed_state with an expected value")
    names = [None if subject.startswith(NODE_SECTIONS) else short_name(subject) for subject in subjects]
    if all(map(terms.node, subjects)):
        known = terms.properties
    elif all(name in terms.team for name in names) and len(names) == 1:
        known = dict.fromkeys(terms.measures, float)
    else:
        raise InputError(f"{address}: the subjects must be compute nodes, or the agent {' or '.join(terms.team)} alone")
    if (name := predicate["property"]) not in known:
        raise InputError(f"{address}: {subjects[0]} has no property {name!r}; {suggestion(name, known)}")
    if predicate["kind"] != _PREDICATES[known[name]]:
        raise InputError(f"{address}: {name} needs a predicate of the kind {_PREDICATES[known[name]]}")


def _nodes(proposition: Payload) -> list[str]:
    """List a proposition's nodes. A plan has addresses only for provisioned subjects, so an agent gives none."""
    return [address.removeprefix(NODE_ADDRESS) for address in proposition["subject_addresses"]]


def _asserted(assertion: Payload, resources: Resources, trace: Trace, terms: Terms) -> bool:
    proposition = resources[assertion["proposition_address"]].payload
    wanted, nodes = assertion["polarity"] == "positive", terms.with_copies(_nodes(proposition))
    moments = trace.moments[_MOMENTS[assertion["role"]]]
    return all(_holds(proposition["spec"], nodes, moment) == wanted for moment in moments)


def _holds(spec: Payload, nodes: list[str], moment: Moment) -> bool:
    predicate, compare = spec["predicate"], _OPERATORS[spec["predicate"]["operator"]]
    subjects = [moment.state[node] for node in nodes] or [moment.score]
    truths = (compare(subject[predicate["property"]], predicate["expected"]) for subject in subjects)
    return _enough(truths, spec["quantifier"], spec["threshold"])


def _enough(truths: Iterable[bool], quantifier: str, threshold: int | None) -> bool:
    if quantifier == "all":
        return all(truths)
    return sum(truths) >= (threshold or 1)
