"""Blue's features: its memory, its graph, compact actions and masks."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from aces_gym.engines.arrays import Records, copied_rows, usable
from aces_gym.envs.features import graph, records
from aces_gym.envs.features.protocol import Bits, Features, FeatureSpec, Indices, Masks, Observations
from aces_gym.envs.features.records import ANALYSE, NOTHING, VERBS, Notes, Tables
from aces_gym.envs.features.tables import build_tables
from aces_gym.envs.game import Game, PortableObservation, padded_verbs, slot_names
from aces_gym.errors import InputError
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.observation import BITS_PER_HOST

if TYPE_CHECKING:
    from aces_gym.envs.features.kernels import Kernels

_UNSEEN = np.zeros((0, 0), np.int8)
_MANY_ROWS = 500


@cache
def _kernels() -> "Kernels":
    from aces_gym.envs.features.kernels import KERNELS  # numba is slow to load

    return KERNELS


class BlueFeatures(Features):
    """``docs/training.md`` gives the layout of the observation "memory"."""

    def __init__(self, spec: FeatureSpec, count: int) -> None:
        super().__init__(spec, count)
        scenarios, observation, slots = spec.scenarios, spec.observation, spec.slots
        self._observation, self._threads, self._compact = observation, spec.threads, spec.actions == "compact"
        self._translates, self._remembers = self._compact or slots is not None, observation != "challenge"
        tables = self._tables = build_tables(scenarios, self._compact, slots, spec.game_slots, spec.rulebook)
        if self._translates and (tables.networks["first_actions"][:, records.SLEEP] == NOTHING).any():
            raise InputError("compact or padded actions need scenarios in which blue can sleep")
        self.action_count, self._names = len(tables.choices), dict[tuple[str, ...], tuple[str, ...]]()

        verbs = padded_verbs(scenarios[0]) if slots else scenarios[0].blue.verbs
        self._verb_indices = np.array([verbs.index(verb) if verb in verbs else 0 for verb in VERBS], np.int64)
        self._rows = slots or sum(host.watched for host in scenarios[0].hosts)
        more = (3 + len(DECOYS)) * self._rows + len(verbs) if observation == "memory" else 0
        self.observation_size = BITS_PER_HOST * self._rows + more
        if observation == "graph":
            self._graphs = graph.Graphs(scenarios, self._rows, spec.rulebook)

        kept = self.observation_size if observation == "memory" else 0
        self._notes = records.blank_notes(count, tables.facts.shape[1], self.action_count, kept, observation == "graph")
        self._notes.episodes["restore_steps"] = spec.rulebook.restore_steps
        self._restores_slowly = spec.rulebook.restore_steps > 1  # in any episode so far
        # What the notes don't show yet, so that a plain env pays for them only if someone asks for masks.
        self._begun: Masks | None = np.ones(count, bool)
        self._unread: list[Indices] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._tables, self._notes = Tables(*map(usable, self._tables)), Notes(*map(usable, self._notes))

    def names(self, game: Game | None, episode: int = 0) -> tuple[str, ...]:
        hosts = game.scenario.host_names if game else ()
        if hosts not in self._names:
            slots = slot_names(hosts, self.spec.slots)
            self._names[hosts] = tuple(
                VERBS[verb] if verb < ANALYSE else f"{VERBS[verb]} {slots[slot]}"
                for verb, slot in self._tables.choices.tolist()
            )
        return self._names[hosts]

    def translate(self, choices: Indices) -> Indices:
        if not self._translates:
            return choices
        actions = np.empty(len(choices), np.int64)
        # Too little work to share.
        _kernels().translate(len(choices), 1, self._tables, self._current(), choices, self._compact, actions)
        return actions

    def record(self, actions: Indices, bits: Bits) -> None:
        if self._remembers:
            self._note(self._current(), actions, bits)
        else:
            self._unread.append(actions)

    def forget(self, episodes: Masks, settings: Records | None = None) -> None:
        if np.count_nonzero(episodes) == len(episodes):  # `all` is slow on a small array
            self._unread.clear()
        elif self._unread:
            self._current()
        if settings is not None and len(self.spec.scenarios) > 1:
            super().forget(episodes, settings)
            self._notes.episodes["network"] = self.networks
        if settings is not None and (self._restores_slowly or np.count_nonzero(settings["restore_steps"] - 1)):
            np.copyto(self._notes.episodes["restore_steps"], settings["restore_steps"], where=episodes)
            self._restores_slowly = True
        self._begun = episodes.copy() if self._begun is None else episodes | self._begun

    def observe(self, bits: Bits) -> Observations:
        if not self._remembers and bits.shape[1] == self.observation_size:
            return bits.copy()
        if self._observation == "graph":
            hosts = np.empty((len(bits), self._rows, len(graph.GRAPH_COLUMNS)), np.float32)
            notes, fixed, rows = self._current(), self._graphs.fixed, hosts.view(graph.ROW)[..., 0]
            _kernels().write_graph(len(rows), self._threads, self._tables, notes, bits, fixed, rows, hosts)
            return self._graphs.around(hosts, self.networks)
        shape = len(bits), self.observation_size
        observations = self._current().bits.copy() if self._remembers else np.zeros(shape, np.int8)
        width = min(bits.shape[1], BITS_PER_HOST * self._rows)
        target, source = observations[:, :width], bits[:, :width]
        if len(bits) > _MANY_ROWS and width:  # NumPy copies short rows faster if each is one item
            target, source = target.view(f"V{width}"), source.view(f"V{width}")
        target[:] = source
        return observations

    def masks(self) -> Masks:
        masks = self._current().masks.copy()
        if self._restores_slowly:  # until a restore is done, blue can only sleep
            masks[self._notes.episodes["restore_wait"] > 0] = self._tables.choices["verb"] == records.SLEEP
        return masks

    def project(self, game: Game, observation: ArrayLike | Observations) -> PortableObservation:
        if self._observation == "graph" and isinstance(observation, dict):
            return game.project(graph.challenge_bits(game, observation["hosts"]))
        bits = np.asarray(observation)
        return game.project(bits[: game.observation_size] if bits.shape == (self.observation_size,) else bits)

    def observation_space(self) -> gym.Space[Any]:
        if self._observation == "graph":
            return self._graphs.space(graph.GRAPH_COLUMNS)
        return gym.spaces.MultiBinary(self.observation_size)

    def select(self, episodes: Sequence[int]) -> Self:
        notes, chosen = self._current(), super().select(episodes)
        chosen._notes, chosen._unread = Notes(*(copied_rows(array, list(episodes)) for array in notes)), []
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
        _kernels().note(len(actions), self._threads, self._tables, notes, actions, seen, self._rows, self._verb_indices)
