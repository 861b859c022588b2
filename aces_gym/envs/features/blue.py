"""Blue's memory of a batch of episodes, each on one of several networks. It trusts its caller; ``Memory`` checks."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.engines.arrays import copied_rows, usable
from aces_gym.envs.features import graph, records
from aces_gym.envs.features.records import ANALYSE, NOTHING, VERBS, Notes, Tables
from aces_gym.envs.features.tables import build_tables
from aces_gym.envs.game import Game, PortableObservation, padded_verbs, slot_names
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.observation import BITS_PER_HOST
from aces_gym.scenario.settings import check_choice

if TYPE_CHECKING:
    from aces_gym.envs.features.kernels import Kernels

ObservationKind = Literal["challenge", "memory", "graph"]
ActionKind = Literal["challenge", "compact"]
Bits = NDArray[np.int8]
Indices = NDArray[np.int64]
Observations = Any  # an array with a row for each episode; for a graph, a dict of such arrays
_UNSEEN = np.zeros((0, 0), np.int8)
_MANY_ROWS = 500


@cache
def _kernels() -> "Kernels":
    from aces_gym.envs.features.kernels import KERNELS  # numba is slow to load

    return KERNELS


class MemoryCore:
    """Its own spaces are padded to ``slots``, and the actions of the game that it follows to ``game_slots``."""

    graph_columns = graph.GRAPH_COLUMNS

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        count: int,
        observation: ObservationKind,
        actions: ActionKind,
        slots: int | None,
        game_slots: int | None = None,
        threads: int | None = 1,
    ) -> None:
        check_choice("observation", observation, get_args(ObservationKind))
        check_choice("actions", actions, get_args(ActionKind))
        self.observation, self.slots, self._compact = observation, slots, actions == "compact"
        self._translates, self._remembers = self._compact or slots is not None, observation != "challenge"
        tables = self._tables = build_tables(scenarios, self._compact, slots, game_slots)
        if self._translates and (tables.networks["first_actions"][:, records.SLEEP] == NOTHING).any():
            raise InputError("compact or padded actions need scenarios in which blue can sleep")
        self.action_count, self._names = len(tables.choices), dict[tuple[str, ...], tuple[str, ...]]()

        verbs = padded_verbs(scenarios[0]) if slots else scenarios[0].blue.verbs
        self._verb_places = np.array([verbs.index(verb) if verb in verbs else 0 for verb in VERBS], np.int64)
        self._rows = slots or sum(host.watched for host in scenarios[0].hosts)
        more = (3 + len(DECOYS)) * self._rows + len(verbs) if observation == "memory" else 0
        self.observation_size = BITS_PER_HOST * self._rows + more  # unless it is a graph
        if observation == "graph":
            self._graphs = graph.Graphs(scenarios, self._rows)

        kept = self.observation_size if observation == "memory" else 0
        self._notes = records.blank_notes(count, tables.facts.shape[1], self.action_count, kept, observation == "graph")
        self.last_actions, self._threads = np.full(count, NOTHING), threads
        # What the notes don't show yet, so that a plain env pays for them only if someone asks for masks.
        self._begun: NDArray[np.bool_] | None = np.ones(count, bool)
        self._unread: list[Indices] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._tables, self._notes = Tables(*map(usable, self._tables)), Notes(*map(usable, self._notes))

    def names(self, hosts: tuple[str, ...]) -> tuple[str, ...]:
        """The name of each choice, on a network with these hosts."""
        if hosts not in self._names:
            slots = slot_names(hosts, self.slots)
            self._names[hosts] = tuple(
                VERBS[verb] if verb < ANALYSE else f"{VERBS[verb]} {slots[slot]}"
                for verb, slot in self._tables.choices.tolist()
            )
        return self._names[hosts]

    def translate(self, actions: Indices) -> Indices:
        if not self._translates:
            return actions
        played = np.empty(len(actions), np.int64)
        # Too little work to share.
        _kernels().translate(len(actions), 1, self._tables, self._current(), actions, self._compact, played)
        return played

    def record(self, actions: Indices, observations: Bits) -> None:
        """It keeps ``actions``."""
        self.last_actions = actions
        if self._remembers:
            self._note(self._current(), actions, observations)
        else:
            self._unread.append(actions)

    def forget(self, games: NDArray[np.bool_], networks: NDArray[np.integer[Any]] | None = None) -> None:
        """Begin a new episode where ``games`` is true, each on its network."""
        if games.all():
            self._unread.clear()
        elif self._unread:
            self._current()
        if networks is not None:
            np.copyto(self._notes.episodes["network"], networks, where=games)
        self._begun = games.copy() if self._begun is None else games | self._begun
        self.last_actions = np.where(games, NOTHING, self.last_actions)

    def observe(self, observations: Bits) -> Observations:
        """New arrays."""
        if self.observation == "challenge" and observations.shape[1] == self.observation_size:
            return observations.copy()
        if self.observation == "graph":
            hosts = np.zeros((len(observations), self._rows, len(graph.GRAPH_COLUMNS)), np.float32)
            notes, fixed, rows = self._current(), self._graphs.fixed, hosts.view(graph.ROW)[..., 0]
            _kernels().write_graph(len(rows), self._threads, self._tables, notes, observations, fixed, rows)
            return self._graphs.around(hosts, self._notes.episodes["network"])
        shape = len(observations), self.observation_size
        bits = self._current().bits.copy() if self._remembers else np.zeros(shape, np.int8)
        width = min(observations.shape[1], BITS_PER_HOST * self._rows)
        target, source = bits[:, :width], observations[:, :width]
        if len(bits) > _MANY_ROWS and width:  # NumPy copies short rows faster if each is one item
            target, source = target.view(f"V{width}"), source.view(f"V{width}")
        target[:] = source
        return bits

    def masks(self) -> NDArray[np.bool_]:
        return self._current().masks.copy()

    def project(self, game: Game, observation: ArrayLike | Observations) -> PortableObservation:
        """Name what one episode's observation shows, be it one of ours or the game's own."""
        if self.observation == "graph" and isinstance(observation, dict):
            return game.project(graph.challenge_bits(game, observation["hosts"]))
        bits = np.asarray(observation)
        return game.project(bits[: game.observation_size] if bits.shape == (self.observation_size,) else bits)

    def select(self, games: Sequence[int]) -> Self:
        """An independent memory with a copy of each of these episodes."""
        notes, rows = self._current(), list(games)
        chosen = object.__new__(type(self))
        vars(chosen).update(vars(self))
        chosen._notes, chosen._unread = Notes(*(copied_rows(array, rows) for array in notes)), []
        chosen.last_actions = self.last_actions[rows]
        return chosen

    def _current(self) -> Notes:
        if self._begun is not None:
            _kernels().forget(len(self._begun), self._threads, self._tables, self._notes, self._begun)
            self._begun = None
        for actions in self._unread:
            self._note(self._notes, actions, _UNSEEN)
        self._unread.clear()
        return self._notes

    def _note(self, notes: Notes, actions: Indices, seen: Bits) -> None:
        _kernels().note(len(actions), self._threads, self._tables, notes, actions, seen, self._rows, self._verb_places)
