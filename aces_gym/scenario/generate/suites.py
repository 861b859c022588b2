"""The three fixed sets of generated networks."""

from functools import cache
from typing import NamedTuple

from aces_gym.errors import InputError
from aces_gym.scenario.generate.network import draw_network
from aces_gym.scenario.model import Scenario, known_valid

_PREFIX = "suite:"
_STRIDE = 617  # shares no factor with a suite's length


class _Suite(NamedTuple):
    length: int
    least_hosts: int
    most_hosts: int

    def hosts(self, index: int) -> int:
        """Give a network's size. Sizes are spread evenly, in an order in which the first few already differ widely."""
        rank, last = (index * _STRIDE + self.length // 2) % self.length, self.length - 1
        return self.least_hosts + (rank * (self.most_hosts - self.least_hosts) + last // 2) // last


_SUITES = {"suite:train": _Suite(1000, 8, 40), "suite:test": _Suite(100, 8, 40), "suite:large": _Suite(20, 60, 200)}


def is_suite(source: object) -> bool:
    """Whether this is meant as a suite or one of its networks, rightly spelt or not. A ``Path`` never is."""
    return isinstance(source, str) and source.startswith(_PREFIX)


def load_suite(name: str) -> list[Scenario]:
    """Return the networks of a fixed suite.

    Args:
        name: ``"suite:train"``, ``"suite:test"`` or ``"suite:large"``. ``"suite:test/7"`` gives only one network.
    """
    return list(named_networks(name).values())


def named_networks(name: str) -> dict[str, Scenario]:
    """``load_suite``'s networks, each under the name that loads it alone."""
    suite, slash, index = name.partition("/") if isinstance(name, str) else ("", "", "")
    if suite not in _SUITES:
        raise InputError(f"there is no suite {name!r:.60}; choose from {', '.join(_SUITES)}")
    indices = [str(number) for number in range(_SUITES[suite].length)]
    if slash and index not in indices:
        raise InputError(f"there is no network {name!r:.60}; choose from {suite}/0 to {suite}/{indices[-1]}")
    return {f"{suite}/{number}": _network(suite, int(number)) for number in ([index] if slash else indices)}


@cache
def _network(suite: str, index: int) -> Scenario:
    """Draw a suite's network. No seed of ``generate_scenario`` has its key, so nobody trains on it by chance."""
    return known_valid(draw_network(f"{suite}/{index}", _SUITES[suite].hosts(index)))
