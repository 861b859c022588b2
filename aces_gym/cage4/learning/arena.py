"""A batch of CAGE-4's games with a row for each agent, its own reward, and what the central critic is told."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.batch import Cage4ParallelBatch
from aces_gym.cage4.game import AgentGame
from aces_gym.cage4.learning.teacher import Teacher
from aces_gym.cage4.policy.features import HostFeatures, deciding, spaces_of
from aces_gym.cage4.scenario import AGENTS, ATTACKED, DEFENDED, MAX_SERVERS, RED_POLICIES, SLOTS, ZONES
from aces_gym.learn.arena import Arena, Seen, choices_for

# For each zone or host, a column for each agent that marks its own.
_OWN_ZONES = np.array([[zone in zones for zones in DEFENDED] for zone in range(len(ZONES))], np.float32)
_OWN_HOSTS = _OWN_ZONES.repeat(SLOTS, axis=0)
_OWN_USERS = _OWN_HOSTS * (np.arange(len(_OWN_HOSTS)) % SLOTS >= MAX_SERVERS)[:, None]
_OWN_ATTACKERS = [ATTACKED.index(zones) for zones in DEFENDED]


class Cage4Arena(Arena):
    """An agent's reward is the part of the team's that arises in its own zones.

    The rest is mostly beyond its reach, and would only add noise. ``keywords`` are the env's.
    """

    def __init__(
        self, count: int, observation: str, opponents: Mapping[str, float], teacher: Teacher | None, **keywords: Any
    ) -> None:
        self._envs = Cage4ParallelBatch(count, observation="hosts", **keywords)
        self._agents = [AgentGame(self._envs.game, agent) for agent in AGENTS]
        self._features = HostFeatures(self._agents, count, observation)
        weights = np.array([opponents.get(red, 0) for red in RED_POLICIES])
        self._chances, self.teacher = weights / weights.sum(), teacher
        self.count, self.length = count, keywords["steps"] - 1
        self.spaces = spaces_of(observation)

    def reset(self, seed: int, taught: bool = False) -> Seen:
        rng = np.random.default_rng([seed, 0, 1])  # none of the games' streams
        reds = rng.choice(len(RED_POLICIES), self.count, p=self._chances)
        for red in np.unique(reds):
            observations, _ = self._envs.reset(seed, {"red": RED_POLICIES[red], "reset_mask": reds == red})
        if taught and self.teacher:
            self._teaching = [self.teacher.build(agent, rng.spawn(self.count)) for agent in self._agents]
        self.opponents = reds.repeat(len(AGENTS))
        self._step, self._scores = 0, np.zeros((self.count, len(AGENTS)), np.float32)
        return self._seen(observations)

    def step(self, actions: NDArray[np.int64]) -> tuple[Seen, NDArray[np.float32]]:
        by_agent = self._features.translate(actions).reshape(self.count, -1).T
        observations, *_ = self._envs.step(dict(zip(AGENTS, by_agent, strict=True)))
        before, self._scores = self._scores, np.einsum("gpzk->gz", self._envs.score_parts()).astype("f4") @ _OWN_ZONES
        self._step += 1
        return self._seen(observations), (self._scores - before).ravel()

    def advice(self, masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        wanted = [teacher.act_batch(own) for teacher, own in zip(self._teaching, self._observations, strict=True)]
        return choices_for(np.column_stack(wanted).ravel(), self._features.actions(), masks)

    def deciding(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return deciding(masks)

    def critic_inputs(self, out: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Give the time, the opponent, and sums of the hidden state over the agent's zones and over the team's."""
        truths, attackers = self._envs.truths(), self._envs.engine.games["attackers"]
        sums = [
            (truths.red_access == 1) @ _OWN_HOSTS,
            (truths.red_access == 2) @ _OWN_HOSTS,
            5 * (truths.exists - truths.reliability) @ _OWN_USERS,
            # An attacker draws a host that it knows and a session that it has ever had, so these slow it down.
            attackers["target_count"][:, _OWN_ATTACKERS],
            attackers["session_id_count"][:, _OWN_ATTACKERS],
        ]
        own = np.log1p(np.stack(sums, axis=-1, dtype=np.float32))
        team = (np.full((1, len(AGENTS)), 1 / len(AGENTS), np.float32) @ own).repeat(len(AGENTS), axis=1)
        rows = len(self.opponents)
        columns = [own.reshape(rows, -1), team.reshape(rows, -1), np.full((rows, 1), 1 - self._step / self.length)]
        columns.append(self.opponents[:, None] == np.arange(len(RED_POLICIES)))
        return np.concatenate(columns, axis=1, dtype=np.float32) if out is None else np.concatenate(columns, 1, out)

    def mean_score(self) -> float:
        return float(self._envs.challenge_scores()[:, 0].mean())

    def _seen(self, observations: dict[str, Any]) -> Seen:
        self._observations = [observations[agent] for agent in AGENTS]
        return self._features.observe(self._observations)
