"""A scenario family: an SDL file with variation points, each combination of which is one network."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import raes
from raes.scenario import ExpandedScenario, InstantiatedScenario
from raes.validator import SemanticValidator

from aces_gym.backend.base.declarations import check_fields
from aces_gym.backend.base.simulator import Scalar
from aces_gym.backend.sdl.files import document_source, naming, parse_file
from aces_gym.backend.sdl.optional import note_optional_nodes
from aces_gym.backend.sdl.points import Choice, Points, described
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.sdl.variables import FLOAT_SETTINGS, canonical_value
from aces_gym.errors import InputError

_TRIES = 2  # other values of a point, to see whether a fault goes with it


def load_family(path: str | os.PathLike[str]) -> "Family":
    """Read a family of networks.

    Args:
        path: An SDL file. One without variation points is a family of one.
    """
    with naming(path):
        document = parse_file(path).model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude={"imports", "module", "realization"}
        )
        for point in document.get("variation_points", {}).values():
            if point["target"].get("variable") in FLOAT_SETTINGS and "values" in point["domain"]:
                point["domain"]["values"] = list(map(canonical_value, point["domain"]["values"]))
        family = ExpandedScenario.model_validate(document)
        note_optional_nodes(family, document)
        return Family(validated(ExpandedScenario.model_validate(document), "the family"), Path(path))


def validated(family: ExpandedScenario, context: str) -> ExpandedScenario:
    try:
        SemanticValidator(family).validate()
    except raes.SDLError as error:
        raise InputError(f"{context}: {error}") from None
    family._set_semantic_validated(True)  # raes 8.1.0 has no public way
    return family


class Family:
    """The networks that an SDL file's variation points give. ``load_family`` makes one.

    Args:
        scenario: The family as a compile request holds it.
        path: Its file, for error messages.
    """

    def __init__(self, scenario: ExpandedScenario, path: Path | None = None) -> None:
        check_fields("", {"features": scenario.features}, ())
        self.scenario = scenario
        self._where = str(path or f"the family {scenario.name}")
        self._points = Points(scenario.variation_points)
        self._members: dict[str, Source] = {}

    def combinations(self) -> list[Choice]:
        """List every combination that the family allows, in a fixed order."""
        with naming(self._where):
            return self._points.combinations()

    def sample(self, n: int, seed: int) -> list[Choice]:
        """Draw distinct combinations, each as likely as any other.

        Args:
            n: How many. A larger sample starts with the same ones.
            seed: Which sample.
        """
        with naming(self._where):
            return self._points.sample(n, seed)

    def outcomes(self, choice: Mapping[str, Scalar]) -> dict[str, Any]:
        """Turn ``choice`` into raes's selection outcomes, by point. Raises InputError unless the family allows it."""
        with naming(self._where):
            return self._points.outcomes(choice)

    def member(self, choice: Mapping[str, Scalar]) -> Source:
        """Return a combination's network, settings and goals.

        Args:
            choice: A value for each variation point. If it can't be played, the error names the points at fault.
        """
        key = repr(self.outcomes(choice))
        if key not in self._members:
            found = self._attempt(choice)
            if isinstance(found, str):
                blamed = described(choice, self._at_fault(choice, found))
                raise InputError(": ".join(filter(None, [self._where, blamed, found])))
            self._members[key] = found
        return self._members[key]

    def instantiate(self, choice: Mapping[str, Scalar]) -> InstantiatedScenario:
        """Return the member for ``choice`` in the form that ``make_plan`` takes."""
        self.member(choice)
        return raes.select_scenario_family(self.realizable, self.outcomes(choice))

    @cached_property
    def realizable(self) -> ExpandedScenario:
        """``scenario``, with the same digest, for raes to realize a plan's entries from."""
        family = _Realizable.model_validate(self.scenario.model_dump(mode="json", by_alias=True, exclude_unset=True))
        return validated(family, self._where)

    def _attempt(self, choice: Mapping[str, Scalar]) -> Source | str:
        """The member, or why it can't be played."""
        family, outcomes = self.realizable, self.outcomes(choice)
        try:
            document = raes.select_scenario_family(family, outcomes)
        except ValueError as error:
            return str(error.__cause__ or error)
        try:
            source = document_source(self._where, self.scenario, document)
            source.scenario.check_settings(source.settings)
        except InputError as error:
            return str(error)
        return source

    def _at_fault(self, choice: Mapping[str, Scalar], fault: str) -> list[str]:
        """Change one point at a time, first among those whose values the message quotes.

        A point is cleared if the fault stays. If only another fault takes its place, the point is merely a suspect.
        """
        if fillers := self._fillers(fault):
            return fillers
        quoted = [name for name in choice if re.search(rf"(?<!\w){re.escape(repr(choice[name]))}(?!\w)", fault)]
        for names in (quoted, [name for name in choice if name not in quoted]):
            results = {
                name: list(map(self._attempt, islice(self._points.others(choice, name), _TRIES))) for name in names
            }
            suspects = [name for name in names if fault not in results[name]]
            if guilty := [name for name in suspects if any(isinstance(one, Source) for one in results[name])]:
                return guilty
            if suspects := [name for name in suspects if results[name] or name in quoted]:
                return suspects
        return []

    def _fillers(self, fault: str) -> list[str]:
        """List the parameters in the field that raes refuses. Its message gives the field's path, but not its value."""
        found = re.search(r"invalid at /(\S+)", fault)
        if not found:
            return []
        field = self.scenario.model_dump(mode="json", by_alias=True)
        for key in found[1].split("/"):
            with suppress(LookupError, TypeError, ValueError):  # a path can end with the name of a type
                field = field[int(key) if isinstance(field, list) else key]
        points = self.scenario.variation_points.items()
        return [name for name, one in points if one.kind == "parameter" and f"${{{one.target.variable}}}" in str(field)]


class _Realizable(ExpandedScenario):
    """raes 8.1.0 selects from a dump of every field, and then takes a node's empty `os` for one to be realized."""

    def model_dump(self, **options: Any) -> Any:
        document = super().model_dump(**options)
        if options == {"mode": "python", "by_alias": True}:  # as selection asks for it; a digest asks for JSON
            for name, node in document["nodes"].items():
                for field in ("os", "os_distribution", "os_version", "architecture"):
                    if "." not in name and not node[field]:  # an import remembers which fields were written
                        del node[field]
            note_optional_nodes(self, document)
        return document
