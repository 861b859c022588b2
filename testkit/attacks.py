"""Many episodes of the challenge's attackers on one network."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym import SimulationError
from aces_gym.agents import Policy, load_agent
from aces_gym.agents.builtin.baselines import Random, ReactRemove, ReactRestore
from aces_gym.engines.protocol import Crash
from aces_gym.envs import Cage2VectorEnv, Game, ParallelBatch
from aces_gym.scenario import Scenario
from aces_gym.scenario.observation import BITS_PER_HOST

RULES = ("release", "leaderboard")
VARIANTS: list[dict[str, Any]] = [
    {"red": red, "green": green} for red in ("b_line", "meander") for green in (False, True)
]


class Harass:
    """Mostly restores a host that has shown any activity, so that red loses its way in at every stage."""

    def __init__(self, game: Game, rngs: list[np.random.Generator]) -> None:
        self._rng, self._restore = rngs[0], game.action_index(f"restore {game.hosts[0]}")
        self._suspicion = np.zeros((len(rngs), len(game.hosts)))

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        self._suspicion = 0.8 * self._suspicion + observations[:, ::BITS_PER_HOST]
        hosts = (self._suspicion * self._rng.random(self._suspicion.shape)).argmax(axis=1)
        return np.where(self._rng.random(len(hosts)) < 0.3, self._restore + hosts, 0)


DEFENDERS = (Random, ReactRemove, ReactRestore, Harass)


def _begin(scenario: Scenario, rules: str, count: int, steps: int, seed: int) -> tuple[Cage2VectorEnv, Any]:
    """Sub-envs take the variants in turn."""
    envs = Cage2VectorEnv(count, scenario, rules=rules, steps=steps, engine="fast")
    envs.reset(seed=seed)
    for turn, variant in enumerate(VARIANTS):
        mask = np.arange(count) % len(VARIANTS) == turn
        observations, _ = envs.reset(seed=seed, options={"reset_mask": mask, **variant})
    return envs, observations


def count_crashes(scenario: Scenario, rules: str, each: int, seed: int) -> Counter[str]:
    """Play ``each`` episodes for every variant and defender. Counts them, and the crashes of either side."""
    share = each * len(VARIANTS)
    envs, observations = _begin(scenario, rules, share * len(DEFENDERS), 100, seed)
    rng, counts = np.random.default_rng(seed), Counter(episodes=envs.num_envs)
    defenders = [defender(envs.game, [rng] * share) for defender in DEFENDERS]
    for _ in range(100):
        parts = zip(defenders, np.split(observations, len(DEFENDERS)), strict=True)
        try:
            observations, *_ = envs.step(np.concatenate([defender.act_batch(part) for defender, part in parts]))
        except SimulationError as error:
            observations, crashes = error.result[0], envs.engine.status["crash"][list(error.crashes)]
            counts.update("blue" if crash == Crash.BLUE_ACTING else "attacker" for crash in crashes)
    return counts


def steps_to_impact(attacker: str, scenario: Scenario, count: int, defender: str = "sleep") -> NDArray[np.float64]:
    """For each episode, the step at which an attacking agent stops the service; infinite if it doesn't in 100."""
    envs, needed = ParallelBatch(count, scenario, engine="fast"), np.full(count, np.inf)
    names = {"blue": defender, "red": attacker}
    players = {side: Policy(load_agent(name, side=side), envs.game, side) for side, name in names.items()}
    observations, infos = envs.reset(seed=0)
    for player in players.values():
        player.begin(range(count))
    for step in range(1, 101):
        actions = {side: player.act(observations[side]) for side, player in players.items()}
        assert infos["red"]["action_mask"][range(count), actions["red"]].all(), f"an invalid action in step {step}"
        observations, *_, infos = envs.step(actions)
        needed[np.isinf(needed) & (envs.scores[:, 2] < 0)] = step
    return needed


def steps_to_target(scenario: Scenario, rules: str, seed: int, most: int = 2000) -> NDArray[np.float64]:
    """For each variant, the step at which the service stops while blue sleeps; infinite if it never does."""
    envs, _ = _begin(scenario, rules, len(VARIANTS), most, seed)
    needed = np.full(envs.num_envs, np.inf)
    for step in range(1, most + 1):
        envs.step(np.zeros(envs.num_envs, int))
        needed[np.isinf(needed) & (envs.scores[:, 2] < 0)] = step
        if np.isfinite(needed).all():
            break
    return needed
