"""What happened in each step of stored episodes, found by playing their actions again. It needs no agent."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from aces_gym.engines.protocol import Crash, RedVerb
from aces_gym.envs import Score
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import RED_HOST_VERBS, Side, actions_over, red_action_names
from aces_gym.scenario.model import Verb, loss_tenths
from aces_gym.scenario.observation import BITS_PER_HOST
from aces_gym.study.results.env_route import EnvRoute
from aces_gym.study.results.move_columns import by_step
from aces_gym.study.results.stored_game import check_scores
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import Trial

NOTHING = -1
PARTS = Score._fields[1:]
Array = NDArray[Any]
_MOST_ENTRIES = 10_000_000  # of an array by step, episode and host
_STATUS = ("red_verb", "red_object", "red_succeeded", "red_stayed", "restore_step", "restoring", "crash", *PARTS)


class BlueVerb(IntEnum):
    OTHER = 0  # sleep, monitor, or an action that is not carried out in this step
    ANALYSE = 1
    REMOVE = 2
    RESTORE = 3
    DECOY = 4


class BlueResult(IntEnum):
    NONE = 0
    FOUND_MALWARE = 1
    FOUND_NOTHING = 2
    PLACED = 3
    NOT_PLACED = 4
    EVICTED_RED = 5
    RED_STAYED = 6
    HOST_WAS_CLEAN = 7
    RESTORE_UNDER_WAY = 8
    INVALID = 9


@dataclass(frozen=True)
class Trace:
    """Episodes of one game. Each array is by step and episode, and some then by host. Losses are in tenths."""

    scenario: Scenario
    settings: Settings
    rows: pa.Table
    is_played: Array  # false after an episode has failed
    blue_actions: Array
    status: dict[str, Array]  # the engine's, after the step
    access: Array  # red's, as in `Truths`. This and the next two have one step more, since they begin with the reset
    stopped: Array
    decoys: Array
    bits: Array  # blue's four of each host; zeros for one that it doesn't watch
    confidentiality: Array  # of each host

    @cached_property
    def losses(self) -> Array:
        """Each step's, with a first axis for the parts of the score."""
        return np.diff([self.status[part] for part in PARTS], axis=1, prepend=0) * self.is_played

    @property
    def host_losses(self) -> Array:
        """Each part of the loss by host, over all steps and episodes. An action's cost goes to the host it names."""
        values = np.array([loss_tenths(host.availability) for host in self.scenario.hosts])
        named, costs = self._named[1], self.losses[-1]
        return np.array(
            [
                self.confidentiality[self.is_played].sum(axis=0),
                self.stopped[1:][self.is_played].sum(axis=0) * values,
                np.bincount(named[named != NOTHING], costs[named != NOTHING], len(values)),
            ]
        )

    @cached_property
    def red_hosts(self) -> Array:
        return np.where(self.is_played & (self.status["red_verb"] > RedVerb.SWEEP), self.status["red_object"], NOTHING)

    @property
    def red_actions(self) -> Array:
        """Indices in ``red_names``."""
        subnets, hosts = len(self.scenario.subnets), len(self.scenario.hosts)
        firsts = np.array([0, 1, *(1 + subnets + hosts * verb for verb in range(len(RED_HOST_VERBS)))])
        return firsts[self.status["red_verb"]] + self.status["red_object"]

    @property
    def red_names(self) -> tuple[str, ...]:
        return red_action_names(tuple(subnet.name for subnet in self.scenario.subnets), self.scenario.host_names)

    @cached_property
    def blue_verbs(self) -> Array:
        """What is carried out in each step. A slow restore counts in its last."""
        verbs, hosts = self._named
        restore_step, is_watched = self.status["restore_step"], _watched(self.scenario)[hosts]
        verbs = np.where((restore_step == 0) & is_watched, verbs, BlueVerb.OTHER)
        return np.where(restore_step == self.settings.restore_steps, BlueVerb.RESTORE, verbs) * self.is_played

    @cached_property
    def blue_hosts(self) -> Array:
        return np.where(self.status["restore_step"] > 0, self.status["restoring"], self._named[1])

    @cached_property
    def blue_results(self) -> Array:
        verbs, hosts, status = self.blue_verbs, self.blue_hosts, self.status
        is_eviction = (verbs == BlueVerb.REMOVE) | (verbs == BlueVerb.RESTORE)
        cases = {
            BlueResult.FOUND_MALWARE: (verbs == BlueVerb.ANALYSE) & on(self.bits, hosts)[..., 2:].all(axis=-1),
            BlueResult.FOUND_NOTHING: verbs == BlueVerb.ANALYSE,
            BlueResult.PLACED: (verbs == BlueVerb.DECOY) & (on(self.decoys[1:], hosts) > on(self.decoys[:-1], hosts)),
            BlueResult.NOT_PLACED: verbs == BlueVerb.DECOY,
            BlueResult.RED_STAYED: is_eviction & status["red_stayed"],
            BlueResult.EVICTED_RED: is_eviction & (on(self.access[:-1], hosts) > 0),
            BlueResult.HOST_WAS_CLEAN: is_eviction,
            BlueResult.RESTORE_UNDER_WAY: status["restore_step"] > 0,
            BlueResult.INVALID: hosts != NOTHING,
        }
        return np.select(list(cases.values()), list(cases), BlueResult.NONE) * self.is_played

    @cached_property
    def break_ins(self) -> Array:
        """Whether red got onto a host that it was not on."""
        hosts = self.red_hosts
        was_evicted = (self.blue_results == BlueResult.EVICTED_RED) & (self.blue_hosts == hosts)
        was_off = (on(self.access[:-1], hosts) == 0) | was_evicted
        return (hosts != NOTHING) & was_off & (on(self.access[1:], hosts) > 0)

    @property
    def missed(self) -> Array:
        """Whether red broke in, and blue was shown no exploit there."""
        return self.break_ins & (on(self.bits, self.red_hosts)[..., 1] == 0)

    @cached_property
    def _named(self) -> tuple[Array, Array]:
        """The verb and the host of what blue chose."""
        verbs, hosts = _blue_table(self.scenario.blue.verbs, len(self.scenario.hosts))
        return verbs[self.blue_actions], hosts[self.blue_actions]


def on(values: Array, hosts: Array) -> Array:
    """For each step and episode, the value of that host. Where there is ``NOTHING``, it is the last host's."""
    return values[np.arange(len(hosts))[:, None], np.arange(hosts.shape[1]), hosts]


class Tracer:
    def __init__(self, study: Study, engine: str = "auto") -> None:
        self.route = lru_cache(2)(lambda digest: EnvRoute(study.scenario(digest), engine))

    def traces(self, trial: Trial, table: pa.Table) -> Iterator[Trace]:
        """Replay rows of this trial's cell, a batch at a time. Raises ReplayMismatch if one has another score."""
        route = self.route(trial.scenario_digest)
        size = min(route.batch_size, max(_MOST_ENTRIES // (trial.settings.steps * len(route.scenario.hosts)), 1))
        return (_trace(route, trial.settings, table.slice(first, size)) for first in range(0, len(table), size))


def _trace(route: EnvRoute, settings: Any, table: pa.Table) -> Trace:
    scenario, actions = route.scenario, dict[Side, Array]()
    actions["blue"], is_played = by_step(table)
    if not settings.is_scripted:
        actions["red"], _ = by_step(table, "red")

    route.reset(settings, table["seed"].to_pylist(), {})
    engine, shape = route.env.engine, (*is_played.shape, len(scenario.hosts))
    status = {name: np.zeros(is_played.shape, engine.status.dtype[name]) for name in _STATUS}
    truths, losses, watched = [route.env.truths()], np.zeros(shape, np.int16), _watched(scenario)
    seen = np.zeros((*is_played.shape, watched.sum() * BITS_PER_HOST), np.int8)
    for step in range(len(is_played)):
        seen[step] = route.step({side: played[step] for side, played in actions.items()})[0]["blue"]
        truths.append(route.env.truths())
        losses[step] = engine.host_losses(shape[-1])
        for name, values in status.items():
            values[step] = engine.status[name]

    bits = np.zeros((*shape, BITS_PER_HOST), np.int8)
    bits[:, :, watched] = seen.reshape(*is_played.shape, watched.sum(), BITS_PER_HOST)
    access, _, stopped, decoys = map(np.array, zip(*truths, strict=True))
    is_played &= status["crash"] == Crash.NONE
    trace = Trace(scenario, settings, table, is_played, actions["blue"], status, access, stopped, decoys, bits, losses)
    check_scores(table, -trace.losses.sum(axis=(0, 1)) / 10)
    return trace


def _watched(scenario: Scenario) -> Array:
    return np.array([host.watched for host in scenario.hosts])


@lru_cache(8)
def _blue_table(verbs: tuple[Verb, ...], count: int) -> tuple[Array, Array]:
    """The ``BlueVerb`` and the host's index of each action."""
    actions = actions_over(verbs, tuple(map(str, range(count))))
    kinds = [
        BlueVerb.__members__.get(verb.upper(), BlueVerb.DECOY) if host else BlueVerb.OTHER for verb, host in actions
    ]
    return np.array(kinds), np.array([int(host) if host else NOTHING for _, host in actions])
