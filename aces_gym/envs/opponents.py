"""The agents that an env runs, while they play.

An agent can't be copied or split in general. It is a function of its generators and its observations, though, so these
are kept, and a copy is a new agent that is shown them again.
"""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.protocol import FREE
from aces_gym.envs.features.core import Bits, Indices
from aces_gym.envs.game import Game
from aces_gym.envs.mixture import Mixture
from aces_gym.envs.news import Begun, News, Played, Reseeded
from aces_gym.envs.players import CALLER, Act, Opponent, Players
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SETTINGS

Streams = dict[int, tuple[int, ...]] | None


def opponent_seed(seed: int, side: Side) -> int:
    """Of an opponent's generator, in the episode with this seed. A generator shows its seed, so this is one-way."""
    return int.from_bytes(hashlib.sha256(f"{side} {seed}".encode()).digest()[:7])


@dataclass
class _Group:
    """One agent's episodes. They began together, and are on one network unless it ``spans``."""

    opponent: Opponent
    side: Side
    scenarios: Sequence[Scenario]
    spans: bool
    size: int  # of an observation
    games: Indices
    networks: Indices
    seeds: dict[int, list[int]]  # of the episodes' streams, by the step from which they hold
    seen: list[NDArray[np.uint8]] = field(default_factory=list)  # packed
    news: list[tuple[News, ...]] = field(default_factory=list)  # before each step, if the opponent sees CybORG
    agent: Act | None = field(default=None, init=False)
    rngs: list[np.random.Generator] = field(default_factory=list, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agent": None, "rngs": []}

    def act(self, observations: Bits) -> Indices:
        if self.agent is None:
            self.rngs = self._generators(0)
            if self.spans:
                self.agent = self.opponent.start_across(self.scenarios, self.networks, list(self.rngs))
            else:
                self.agent = self.opponent.start(self.scenarios[self.networks[0]], list(self.rngs))
            for step, packed in enumerate(self.seen):
                self._show(self.agent, step, np.unpackbits(packed, axis=1, count=self.size).view(np.int8))
        own = observations[self.games, : self.size]
        self.seen.append(np.packbits(own, axis=1))
        return self._show(self.agent, len(self.seen) - 1, own)

    def part(self, members: Indices, games: Indices) -> Self:
        seeds = {step: [seeds[member] for member in members] for step, seeds in self.seeds.items()}
        seen = [packed[members] for packed in self.seen]
        return replace(self, games=games, networks=self.networks[members], seeds=seeds, seen=seen, news=[*self.news])

    def _show(self, agent: Act, step: int, observations: Bits) -> Indices:
        if step and step in self.seeds:
            for rng, fresh in zip(self.rngs, self._generators(step), strict=True):
                rng.bit_generator.state = fresh.bit_generator.state
        return agent(observations, *(self.news[step] if self.news else ()))

    def _generators(self, step: int) -> list[np.random.Generator]:
        return [np.random.default_rng(opponent_seed(seed, self.side)) for seed in self.seeds[step]]


class Opponents:
    def __init__(self, players: Players, mixture: Mixture, scenarios: Sequence[Scenario], count: int) -> None:
        self.side: Side = "red" if "blue" in players.sides else "blue"
        self._players, self._mixture, self._scenarios = players, mixture, scenarios
        self.places = np.zeros(count, np.int64)  # of each game's opponent; negative for a script
        self._sizes = [Game(scenario).observation_size_of(self.side) for scenario in scenarios]
        self._groups: list[_Group] = []
        self.see_cyborg = any(opponent.sees_cyborg for opponent in players.opponents)
        self._spans = [len(scenarios) > 1 and opponent.spans(scenarios) for opponent in players.opponents]
        for opponent, spans in zip(players.opponents, self._spans, strict=True):
            for scenario in () if spans else scenarios:
                opponent.check(scenario)

    def begin(
        self, games: list[int], seeds: Sequence[int], settings: NDArray[np.void], streams: Streams = None
    ) -> None:
        """These games begin episodes with these seeds, and with what an engine's ``settings`` has for them.

        ``streams`` has the state from which each one's stream went on, unless its seed began that.
        """
        chosen, groups = settings[games], dict[tuple[int, ...], dict[int, int]]()
        self.places[games] = self._mixture.defenders(seeds) if self.side == "blue" else FREE - chosen["red"]
        places = self.places[games].tolist()
        for game, seed, place, network in zip(games, seeds, places, chosen["network"].tolist(), strict=True):
            if place >= 0:
                alone = 0 if self._players.opponents[place].batched else game
                groups.setdefault((place, 0 if self._spans[place] else network, alone), {})[game] = seed
        for (place, network, _), seed_of in groups.items():
            spans, members = self._spans[place], np.array(list(seed_of))
            size = max(self._sizes) if spans else self._sizes[network]
            facts = self._players.opponents[place], self.side, self._scenarios, spans, size, members
            self._groups.append(_Group(*facts, settings["network"][members].astype(int), {0: list(seed_of.values())}))
            if self._players.opponents[place].sees_cyborg:
                ((game, seed),) = seed_of.items()
                self._groups[-1].news.append((Begun(_decoded(settings[game]), streams[game] if streams else seed),))

    def note(self, others: Any) -> None:
        """The caller's actions, in the step for which ``act`` has just chosen."""
        for group in self._groups if self.see_cyborg else ():
            if group.news:
                group.news.append((Played(int(others[group.games[0]])),))

    def end(self, ended: NDArray[np.bool_]) -> None:
        groups = []
        for group in self._groups:
            staying = np.flatnonzero(~ended[group.games])
            if len(staying):
                groups.append(group if len(staying) == len(group.games) else group.part(staying, group.games[staying]))
        self._groups = groups

    def act(self, observe: Callable[[], Bits]) -> Indices:
        """An action for each game. If an agent fails, all are left as they were."""
        actions, lengths = np.zeros(len(self.places), np.int64), [len(group.seen) for group in self._groups]
        if self._groups:
            observations = observe()
            try:
                for group in self._groups:
                    actions[group.games] = group.act(observations)
            except BaseException:
                for group, length in zip(self._groups, lengths, strict=True):
                    group.agent, group.seen = None, group.seen[:length]
                raise
        return actions

    def select(self, games: Sequence[int], seeds: Sequence[int] | None) -> Self:
        """With a copy of each of these games' agents, on fresh streams if there are ``seeds``."""
        chosen, copies = copy.copy(self), dict[int, list[int]]()
        for new, old in enumerate(games):
            copies.setdefault(old, []).append(new)
        chosen._groups, chosen.places = [], self.places[list(games)]
        for group in self._groups:
            pairs = [(member, new) for member, old in enumerate(group.games.tolist()) for new in copies.get(old, ())]
            for together in filter(None, [pairs] if group.opponent.batched else [[pair] for pair in pairs]):
                chosen._groups.append(part := group.part(*np.array(together).T))
                if seeds is not None:
                    part.seeds[len(part.seen)] = [seeds[game] for game in part.games]
                    if part.news:
                        part.news[-1] += (Reseeded(seeds[part.games[0]]),)
        return chosen


def _decoded(codes: np.void) -> Settings:
    """Of a game with an opponent, whose red is never a script."""
    values = {name: int(codes[name]) for name in SETTINGS.keys() - {"red"}}
    chosen = {name: SETTINGS[name].choices[code] for name, code in values.items() if SETTINGS[name].choices}
    return Settings(red=CALLER, **values | chosen)  # type: ignore[arg-type]
