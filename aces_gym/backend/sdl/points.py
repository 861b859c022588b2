"""The combinations of a family's variation points. They are numbered, so any one is found without listing the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from raes_contracts import contracts
from raes_contracts.bounded_domains import scalar_in_domain

from aces_compiler import RandomStream, StreamAddress
from aces_compiler.domains import domain_of
from aces_gym.backend.base.resources import short_name
from aces_gym.backend.base.simulator import Scalar
from aces_gym.backend.sdl.variables import FLOAT_SETTINGS, canonical_value
from aces_gym.errors import InputError, suggestion
from aces_gym.scenario.settings import check_count

Choice = dict[str, Scalar]  # by point: a parameter's value, an alternative's member id, or a reference
Members = frozenset[tuple[str, Scalar]]  # each with its point

MAX_COMBINATIONS = 100_000  # that are listed or sampled at once
_MAX_STATES = 100_000
_REAL_STEPS = 1 << 32  # a real interval stands for the middles of this many equal parts
_SAMPLE = StreamAddress(namespace="aces-gym", policy_id="sample", point_id="family", purpose="sampling-selection")


class Points:
    def __init__(self, points: Mapping[str, Any]) -> None:
        for name, point in points.items():
            _check_kind(name, point)
        self.points = dict(sorted(points.items()))
        self._real = [name for name, point in self.points.items() if _is_real(point)]
        self._values = {name: domain_of(point).values for name, point in points.items() if name not in self._real}
        self._clashes = self._find_clashes()
        self._tied = self._tied_points()
        self._free = [name for name in self.points if name not in self._tied]
        self._ways = self._count_ways()
        self.count = self._ways[0][frozenset()] * math.prod(map(self._size, self._free))

    def combinations(self) -> list[Choice]:
        if self._real:
            raise InputError(f"the point {self._real[0]} has endless values, so they can't be listed; use `sample`")
        if self.count > MAX_COMBINATIONS:
            cause = f"the family has {self.count:,} combinations, and at most {MAX_COMBINATIONS:,} can be listed"
            raise InputError(f"{cause}; use `sample`")
        return [self._nth(number) for number in range(self.count)]

    def sample(self, n: int, seed: int) -> list[Choice]:
        """Draw by the start of a Fisher-Yates shuffle of the combinations' numbers, storing only those that move."""
        n, seed = check_count("sample", n, 1, MAX_COMBINATIONS), check_count("seed", seed, 0)
        if n > self.count:
            raise InputError(f"can't sample {n:,} distinct combinations, since the family has {self.count:,}")
        if seed >> 256:
            raise InputError("seed must be below 2**256")
        stream = RandomStream(seed.to_bytes(32))
        moved: dict[int, int] = {}
        sample = []
        for slot, address in enumerate(_SAMPLE.encoded(range(n))):
            drawn = slot + stream.draw(address, self.count - slot, local_coordinate=slot).value
            sample.append(self._nth(moved.get(drawn, drawn)))
            moved[drawn] = moved.get(slot, slot)
        return sample

    def outcomes(self, choice: Mapping[str, Scalar]) -> dict[str, Any]:
        for name in choice:
            if name not in self.points:
                raise InputError(f"the family has no point {name!r}; {suggestion(name, self.points)}")
        if missing := [name for name in self.points if name not in choice]:
            raise InputError(f"the choice has no value for the point {missing[0]}")
        outcomes = {name: self._outcome(name, choice[name]) for name in self.points}
        for name in self._tied:
            if clashing := self._clashing(name, choice[name], choice):
                both = described(choice, sorted({name, min(clashing)}))
                raise InputError(f"{both}: the family's `requires` and `excludes` forbid this")
        return outcomes

    def others(self, choice: Mapping[str, Scalar], name: str) -> Iterator[Choice]:
        """The allowed combinations that differ from ``choice`` in this point alone."""
        for index in range(self._size(name)):
            if (value := self._value(name, index)) != choice[name] and not self._clashing(name, value, choice):
                yield {**choice, name: value}

    def _clashing(self, name: str, value: Scalar, choice: Mapping[str, Scalar]) -> list[str]:
        return [other for other, member in self._clashes.get((name, value), ()) if choice[other] == member]

    def _outcome(self, name: str, value: Scalar) -> Any:
        point = self.points[name]
        if point.kind == "parameter":
            for form in (value, canonical_value(value)) if point.target.variable in FLOAT_SETTINGS else (value,):
                if isinstance(form, Scalar) and scalar_in_domain(form, point.domain):
                    return contracts.LiteralBindingValueModel(kind="literal", value=form)
        elif value in self._values[name]:
            return domain_of(point)[self._values[name].index(value)]
        if point.kind == "parameter" and point.domain.kind == "numeric-interval":
            advice = f"give one {point.domain.numeric_type.value} from {point.domain.lower:g} to {point.domain.upper:g}"
        else:
            advice = suggestion(repr(value), map(repr, self._values[name])).replace('"', "")
        raise InputError(f"the point {name} can't be {value!r}; {advice}")

    def _size(self, name: str) -> int:
        if name in self._real:
            domain = self.points[name].domain
            return _REAL_STEPS if domain.lower < domain.upper else 1
        values = self._values[name]
        return values.stop - values.start if isinstance(values, range) else len(values)

    def _value(self, name: str, index: int) -> Scalar:
        if name in self._real:
            domain = self.points[name].domain
            return float(domain.lower + (domain.upper - domain.lower) * (index + 0.5) / _REAL_STEPS)
        value: Scalar = self._values[name][index]
        return value

    def _nth(self, number: int) -> Choice:
        choice: Choice = {}
        for name in reversed(self._free):
            number, index = divmod(number, self._size(name))
            choice[name] = self._value(name, index)
        barred: Members = frozenset()
        for name, ways in zip(self._tied, self._ways[1:], strict=True):
            for value, after in self._steps(name, barred):
                if number < ways[after]:
                    choice[name], barred = value, after
                    break
                number -= ways[after]
        return {name: choice[name] for name in self.points}

    def _find_clashes(self) -> dict[tuple[str, Scalar], set[tuple[str, Scalar]]]:
        """For each member, those that can't be chosen with it. To require a member is to exclude its alternatives."""
        clashes = defaultdict(set)
        for name, point in self.points.items():
            for member, spec in getattr(point, "alternatives", {}).items():
                for relation in (*spec.requires, *spec.excludes):
                    wanted = relation.point.removeprefix("variation_points.")
                    other = next(each for each in self.points if wanted in (each, short_name(each)))
                    for value in self._values[other]:
                        barred = relation.members != [value] if relation in spec.requires else value in relation.members
                        if barred and other != name:  # raes has seen that each member agrees with itself
                            clashes[name, member].add((other, value))
                            clashes[other, value].add((name, member))
        return dict(clashes)

    def _tied_points(self) -> dict[str, int]:
        """Give each point with constraints an index. Depth first, so that few constraints are open at a time."""
        neighbours: dict[str, set[str]] = defaultdict(set)
        for (name, _), members in self._clashes.items():
            neighbours[name] |= {other for other, _ in members}
        indices: dict[str, int] = {}
        waiting = sorted(neighbours, reverse=True)
        while waiting:
            if (name := waiting.pop()) not in indices:
                indices[name] = len(indices)
                waiting += sorted(neighbours[name], reverse=True)
        return indices

    def _steps(self, name: str, barred: Members) -> Iterator[tuple[Scalar, Members]]:
        """Each member that earlier choices leave open, with the members of later points that are barred after it."""
        for value in self._values[name]:
            if (name, value) not in barred:
                both = barred.union(self._clashes.get((name, value), ()))
                yield value, frozenset(member for member in both if self._tied[member[0]] > self._tied[name])

    def _count_ways(self) -> list[dict[Members, int]]:
        """Before each tied point and after the last: for whatever is barred by then, the number of ways to finish."""
        states: list[set[Members]] = [{frozenset()}]
        for name in self._tied:
            states.append({after for barred in states[-1] for _, after in self._steps(name, barred)})
            if sum(map(len, states)) > _MAX_STATES:
                raise InputError(f"the `requires` and `excludes` around the point {name} are too entangled to count")
        ways = [dict.fromkeys(states.pop(), 1)]
        for name in reversed(self._tied):
            ways.append({one: sum(ways[-1][after] for _, after in self._steps(name, one)) for one in states.pop()})
        return ways[::-1]


def described(choice: Mapping[str, Scalar], names: list[str]) -> str:
    return " with ".join(f"{name} = {choice[name]!r}" for name in names)


def _is_real(point: Any) -> bool:
    return point.kind == "parameter" and getattr(point.domain, "numeric_type", None) == "number"


def _check_kind(name: str, point: Any) -> None:
    """Subsets, orders and timings all have slots that the game lacks."""
    slots = ("nodes.presence", "accounts.node", "content.target", "objectives.assigned_participant", "objectives.owner")
    if point.kind != "parameter" and (slot := getattr(point.target.slot, "value", point.target.slot)) not in slots:
        raise InputError(f"variation_points.{name}: this {point.kind} point varies {slot}, which the game can't play")
