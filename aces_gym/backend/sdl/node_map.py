"""Which hosts and subnets a plan's nodes stand for. The game's text names nodes, and one may be no host, or several."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from aces_gym.backend.base.resources import copy_names, short_name
from aces_gym.backend.sdl.content import GameFacts, HostFacts, OptionalFacts, SubnetFacts, in_order
from aces_gym.errors import InputError
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import Reveal
from aces_gym.scenario.model import MAX_HOSTS

Facts = TypeVar("Facts", HostFacts, SubnetFacts)


class NodeMap:
    """Matches a plan's nodes with the game's text.

    ``hosts`` and ``subnets`` map each node to its facts, in the game's order. ``game`` has the other facts, rewritten
    for the hosts that there are. A name that is no node's stays as it is, and is refused where it is used.
    """

    def __init__(
        self, file: YamlFile, counts: Mapping[str, int], switches: Collection[str], optional: OptionalFacts
    ) -> None:
        if sum(counts.values()) > MAX_HOSTS:
            most = max(counts, key=counts.__getitem__)
            raise InputError(f"too many hosts, {counts[most]} of them from nodes.{most}; the limit is {MAX_HOSTS}")
        host_names = _plain_names(sorted({*counts, *optional.hosts}))
        subnet_names = _plain_names(sorted({*switches, *optional.subnets}))
        file.data = _undotted(file.data, host_names | subnet_names)
        game = file.validate(GameFacts)
        hosts = _ordered(host_names, game.hosts, HostFacts, "compute node")
        subnets = _ordered(subnet_names, game.subnets, SubnetFacts, "switch")

        self._names = {facts.name: copy_names(facts.name, counts.get(node, 0)) for node, facts in hosts.items()}
        self.copies = {node: copy_names(node, counts[node]) for node in hosts if node in counts}
        self.hosts = dict(self._hosts(hosts))
        absent = {facts.name for node, facts in subnets.items() if node not in switches}
        self.subnets = {
            node: facts.model_copy(
                update={
                    "order": self._expand(facts.order),
                    "filters": tuple(one for one in facts.filters if one.source not in absent),
                }
            )
            for node, facts in subnets.items()
            if node in switches
        }
        self.listed = frozenset(self._expand(facts.name for facts in game.hosts))
        self.game = self._game(game)

    def _hosts(self, hosts: Mapping[str, HostFacts]) -> Iterator[tuple[str, HostFacts]]:
        for node, copies in self.copies.items():
            facts = hosts[node]
            if taken := [copy for copy in copies[1:] if copy in hosts]:
                raise InputError(f"infrastructure.{node}.count: it makes {taken[0]}, which is another node's name")
            for copy, name in zip(copies, copy_names(facts.name, len(copies)), strict=True):
                reveals = self._reveals(facts.reveals, {facts.name: (name,)})
                yield copy, facts.model_copy(update={"name": name, "reveals": reveals})

    def _game(self, game: GameFacts) -> GameFacts:
        parts: dict[str, Any] = {
            "blue": game.blue.model_copy(update={"sensor_order": self._expand(game.blue.sensor_order)}),
            "red": game.red.model_copy(update={"knows": self._reveals(game.red.knows, {})}),
        }
        if green := game.green:
            targets = tuple(host if host and self._expand([host]) else None for host in green.targets)
            parts["green"] = green.model_copy(update={"sessions": self._expand(green.sessions), "targets": targets})
        return game.model_copy(update=parts)

    def _expand(self, names: Iterable[str]) -> tuple[str, ...]:
        """Replace each name by those of its hosts: none if its node is absent, and several if it has a count."""
        return tuple(host for name in names for host in self._names.get(name, (name,)))

    def _reveals(self, reveals: Sequence[Reveal], own: Mapping[str, tuple[str]]) -> tuple[Reveal, ...]:
        """Expand reveals to all copies of their hosts. In a copy's ``own`` reveals, its node means that copy alone."""
        return tuple(
            reveal.model_copy(update={"host": host})
            for reveal in reveals
            for host in own.get(reveal.host) or self._expand([reveal.host])
        )


def _plain_names(nodes: Collection[str]) -> dict[str, str]:
    """An imported node goes by its name without the namespace. If that is ambiguous, ``a.web`` is ``a-web``."""
    uses = Counter(map(short_name, nodes))
    return {node: short_name(node) if uses[short_name(node)] == 1 else node.replace(".", "-") for node in nodes}


def _undotted(data: Any, names: Mapping[str, str]) -> Any:
    """Replace imported nodes' full names by their plain ones. Images are left out: their text can have dots."""
    if isinstance(data, dict):
        return {key: value if key == "images" else _undotted(value, names) for key, value in data.items()}
    if isinstance(data, list):
        return [_undotted(item, names) for item in data]
    return names.get(data, data) if isinstance(data, str) else data


def _ordered(names: Mapping[str, str], listed: Sequence[Facts], kind: type[Facts], what: str) -> dict[str, Facts]:
    """Each node with its facts, in their order."""
    by_name = {facts.node or facts.name: facts for facts in listed}
    order = in_order(((name, node) for node, name in names.items()), [one.node or one.name for one in listed], what)
    return {node: by_name.get(names[node]) or kind(name=names[node]) for node in order}
