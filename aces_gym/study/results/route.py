"""The way from a study to the env on which its episodes are played, and played again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from aces_gym.challenge import Challenge
from aces_gym.scenario.actions import Side

Views = dict[Side, Any]  # what each side is shown of a batch


class Route(Protocol):
    """A way to the env, for up to ``batch_size`` episodes in step."""

    batch_size: int

    def reset(self, settings: Any, seeds: Sequence[int], shown: Mapping[str, Any]) -> Views:
        """Begin an episode for each seed. ``shown`` has the env's keywords for what blue sees, if not the usual."""

    def step(self, actions: Mapping[Side, Any]) -> tuple[Views, dict[int, str]]:
        """Play each side's moves. It also says why any episode has just crashed."""

    def end(self) -> list[list[float]]:
        """Each episode's score, followed by its parts."""


class BareRoute(Route, Protocol):
    """The route with no control plane, which ``Challenge.route`` gives."""

    engine: str

    def warm_up(self) -> None:
        """Compile its engine, if that is not done."""


def choose_engine(challenge: Challenge, networks: Iterable[Any], engine: str) -> str:
    """What ``engine`` comes to for these networks: still "auto" only if they differ in that.

    It also compiles the fast engine, once, before any worker starts.
    """
    chosen = set()
    for network in networks:
        route: BareRoute = challenge.route(network, engine)
        route.warm_up()
        chosen.add(route.engine)
    return chosen.pop() if len(chosen) == 1 else "auto"
