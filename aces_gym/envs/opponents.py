"""The agents that an env runs, while they play."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.protocol import FREE, rulebook_of
from aces_gym.envs.events import Begun, Event, Played, Reseeded
from aces_gym.envs.features.protocol import Bits, Indices
from aces_gym.envs.game import Game
from aces_gym.envs.generators import callers_generators_kept
from aces_gym.envs.players import CALLER, BuildAcross, Opponent, Players, RunningAgent
from aces_gym.scenario import Rulebook, Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SETTINGS

Streams = dict[int, tuple[int, ...]] | None


def opponent_seed(seed: int, side: Side) -> int:
    """Of an opponent's generator, in the episode with this seed. A generator shows its seed, so this is one-way."""
    return int.from_bytes(hashlib.sha256(f"{side} {seed}".encode()).digest()[:7])


@dataclass
class _Group:
    """The episodes of an agent that is built for them. They began together, on one network unless it ``spans``.

    Such an agent is a function of its generators and its observations. So a copy is a new one that is shown them again.
    """

    opponent: Opponent
    side: Side
    scenarios: Sequence[Scenario]
    rulebook: Rulebook
    spans: bool
    size: int  # of an observation
    games: Indices
    networks: Indices
    seeds: dict[int, list[int]]  # of the episodes' streams, by the step from which they hold
    seen: list[NDArray[np.uint8]] = field(default_factory=list)  # packed
    agent: Any = field(default=None, init=False)
    rngs: list[np.random.Generator] = field(default_factory=list, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agent": None, "rngs": []}

    def act(self, observations: Bits, build_across: BuildAcross | None) -> Indices:
        if self.agent is None:
            self.rngs = self._generators(0)
            if build_across:
                self.agent = build_across(self.networks, list(self.rngs))
            else:
                self.agent, seed = self.opponent.new_agent(), opponent_seed(self.seeds[0][0], self.side)
                self.agent.begin(self.scenarios[self.networks[0]], self.rulebook, list(self.rngs), seed)
            for step, packed in enumerate(self.seen):
                self._show(step, np.unpackbits(packed, axis=1, count=self.size).view(np.int8))
        own = observations[self.games, : self.size]
        self.seen.append(np.packbits(own, axis=1))
        return self._show(len(self.seen) - 1, own)

    def part(self, members: Indices, games: Indices) -> Self:
        seeds = {step: [seeds[member] for member in members] for step, seeds in self.seeds.items()}
        seen = [packed[members] for packed in self.seen]
        return replace(self, games=games, networks=self.networks[members], seeds=seeds, seen=seen)

    def _show(self, step: int, observations: Bits) -> Indices:
        if step and step in self.seeds:
            for rng, fresh in zip(self.rngs, self._generators(step), strict=True):
                rng.bit_generator.state = fresh.bit_generator.state
            if not self.spans:
                self.agent.tell(Reseeded(self.seeds[step][0]))
        return self.agent.act_batch(observations) if self.spans else self.agent.act(observations)

    def _generators(self, step: int) -> list[np.random.Generator]:
        return [np.random.default_rng(opponent_seed(seed, self.side)) for seed in self.seeds[step]]


@dataclass
class _Seat:
    """A sub-env's agent that lasts. It can't be built again, so it is copied, and is never asked for a move twice."""

    agent: RunningAgent
    size: int = 0  # of an observation
    upcoming: tuple[Scenario, Rulebook, int] | None = (
        None  # its game and the agent's seed, until the episode's first step
    )
    events: list[Event] = field(default_factory=list)  # that it has not been told yet
    action: int | None = None  # in the step that is about to be played

    def act(self, observation: Bits) -> int:
        if self.upcoming:
            scenario, rulebook, seed = self.upcoming
            self.agent.begin(scenario, rulebook, [np.random.default_rng(seed)], seed)
            self.upcoming = None
        if self.action is None:
            self.tell_events()
            self.action = int(self.agent.act(observation[None, : self.size])[0])
        return self.action

    def tell_events(self) -> None:
        while self.events:
            self.agent.tell(self.events[0])
            del self.events[0]


class Opponents:
    def __init__(self, players: Players, scenarios: Sequence[Scenario], rulebook: Rulebook, count: int) -> None:
        self.side: Side = "red" if "blue" in players.sides else "blue"
        self._players, self._scenarios = players, scenarios
        self.indices = np.full(count, -1)  # of each game's opponent; negative for a script
        self._sizes = [Game(scenario).observation_size_of(self.side) for scenario in scenarios]
        self._groups: list[_Group] = []
        self._seats: list[dict[int, _Seat]] = [{} for _ in range(count)]  # for each game, by the opponent's index
        self._seated: dict[int, _Seat] = {}  # by game, those that are in an episode
        self.see_cyborg = any(opponent.sees_cyborg for opponent in players.opponents)
        self._has_code = any(opponent.has_code for opponent in players.opponents)
        self._builders: dict[tuple[Opponent, Rulebook], BuildAcross | None] = {}
        self._spanning = {one for one in players.opponents if self._builder(one, rulebook)}
        for opponent in players.opponents:
            for scenario in () if opponent in self._spanning else scenarios:
                opponent.check(scenario)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_builders": {}}

    def _builder(self, opponent: Opponent, rulebook: Rulebook) -> BuildAcross | None:
        key = opponent, Rulebook(rulebook.rules, restore_steps=rulebook.restore_steps)  # all that such agents go by
        if key not in self._builders:
            self._builders[key] = opponent.across(self._scenarios, key[1]) if len(self._scenarios) > 1 else None
        return self._builders[key]

    def among(self, more: Self) -> Self:
        """Those that have ``more`` opponents take over the running episodes and the agents that last."""
        more.indices, more._groups, more._seats, more._seated = self.indices, self._groups, self._seats, self._seated
        return more

    def begin(
        self,
        games: list[int],
        seeds: Sequence[int],
        defenders: Indices,
        settings: NDArray[np.void],
        streams: Streams = None,
    ) -> None:
        """These games begin episodes with these seeds, and with what an engine's ``settings`` has for them.

        ``streams`` has the state from which each one's stream went on, unless its seed began that.
        """
        chosen, groups = settings[games], dict[tuple[int, Rulebook, int, int], dict[int, int]]()
        self.indices[games] = defenders if self.side == "blue" else FREE - chosen["red"]
        indices = self.indices[games].tolist()
        rulebooks, networks = map(rulebook_of, chosen.tolist()), chosen["network"].tolist()
        for game, seed, index, rulebook, network in zip(games, seeds, indices, rulebooks, networks, strict=True):
            if index < 0:
                continue
            if (opponent := self._players.opponents[index]).lasts:
                seat = self._seated[game] = self._seats[game].setdefault(index, _Seat(opponent.new_agent()))
                seat.size, seat.action = self._sizes[network], None
                seat.upcoming = self._scenarios[network], rulebook, opponent_seed(seed, self.side)
                seat.events = [Begun(_decoded(settings[game]), streams[game] if streams else seed)]
            else:
                key = index, rulebook, 0 if opponent in self._spanning else network, 0 if opponent.batched else game
                groups.setdefault(key, {})[game] = seed
        for (index, rulebook, network, _), seed_of in groups.items():
            opponent, members = self._players.opponents[index], np.array(list(seed_of))
            spans = opponent in self._spanning
            size = max(self._sizes) if spans else self._sizes[network]
            facts = opponent, self.side, self._scenarios, rulebook, spans, size, members
            self._groups.append(_Group(*facts, settings["network"][members].astype(int), {0: list(seed_of.values())}))

    def act(self, observe: Callable[[], Bits]) -> Indices:
        """An action for each game. If an agent fails, the step can be tried again."""
        actions, lengths = np.zeros(len(self.indices), np.int64), [len(group.seen) for group in self._groups]
        if self._groups or self._seated:
            observations = observe()
            try:
                with self._apart():
                    for group in self._groups:
                        actions[group.games] = group.act(observations, self._builder(group.opponent, group.rulebook))
                    for game, seat in self._seated.items():
                        actions[game] = seat.act(observations[game])
            except BaseException:
                for group, length in zip(self._groups, lengths, strict=True):
                    group.agent, group.seen = None, group.seen[:length]
                raise
        return actions

    def note(self, others: Any) -> None:
        """The caller's actions, in the step for which ``act`` has just chosen."""
        for game, seat in self._seated.items():
            seat.action = None
            seat.events.append(Played(int(others[game])))

    def finish(self, ended: NDArray[np.bool_]) -> None:
        """These games have played their last step."""
        seats = [seat for game, seat in self._seated.items() if ended[game]]
        self.end(ended)
        with self._apart():
            for seat in seats:
                seat.tell_events()
                seat.agent.end()

    def end(self, ended: NDArray[np.bool_]) -> None:
        """These games' episodes are over. An agent that lasts hears of it before its next one."""
        groups = []
        for group in self._groups:
            staying = np.flatnonzero(~ended[group.games])
            if len(staying):
                groups.append(group if len(staying) == len(group.games) else group.part(staying, group.games[staying]))
        self._groups = groups
        self._seated = {game: seat for game, seat in self._seated.items() if not ended[game]}

    def select(self, games: Sequence[int], seeds: Sequence[int] | None) -> Self:
        """With a copy of each of these games' agents, on fresh streams if there are ``seeds``."""
        chosen, copies = object.__new__(type(self)), dict[int, list[int]]()
        vars(chosen).update(vars(self), _groups=[], _seats=[], _seated={}, indices=self.indices[list(games)])
        for new, old in enumerate(games):
            copies.setdefault(old, []).append(new)
            chosen._seats.append({index: _copied(seat) for index, seat in self._seats[old].items()})
            if old in self._seated:
                seat = chosen._seated[new] = chosen._seats[new][int(self.indices[old])]
                seat.events += [] if seeds is None else [Reseeded(seeds[new])]
        for group in self._groups:
            pairs = [(member, new) for member, old in enumerate(group.games.tolist()) for new in copies.get(old, ())]
            for together in filter(None, [pairs] if group.opponent.batched else [[pair] for pair in pairs]):
                chosen._groups.append(part := group.part(*np.array(together).T))
                if seeds is not None:
                    part.seeds[len(part.seen)] = [seeds[game] for game in part.games]
        return chosen

    def _apart(self) -> AbstractContextManager[None]:
        return callers_generators_kept() if self._has_code else nullcontext()


def _copied(seat: _Seat) -> _Seat:
    return replace(seat, agent=copy.deepcopy(seat.agent), events=list(seat.events))


def _decoded(codes: np.void) -> Settings:
    """Of a game with an opponent, whose red is never a script."""
    values = {name: SETTINGS[name].decoded(int(codes[name])) for name in SETTINGS if name != "red"}
    return Settings(red=CALLER, **values)
