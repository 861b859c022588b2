"""A planner that never touches the episode being scored: it imagines episodes of its own that look the same.

    python examples/agents/planner.py

In an experiment file: `agent: planner.py:Planner`.

It keeps a batch of simulated games, the particles, in step with what it has seen. To choose, it forks them on fresh
random streams, tries each sensible action followed by a simple habit, and plays the action that did best.
"""

import gymnasium as gym
import numpy as np

from aces_gym.envs import Memory

MAX_STEPS = 1000  # of the imagined games, since an agent isn't told how long the real one lasts


class Planner:
    def __init__(self, game, rng, particles=200, rollouts=24, depth=12, rules="release"):
        self.rng, self.rollouts, self.depth = rng, rollouts, depth
        self.particles = gym.make_vec(
            "aces_gym/Cage2-v0",
            num_envs=particles,
            scenario=game.scenario,
            engine="fast",
            rules=rules,
            steps=MAX_STEPS,
            actions="compact",
            mixture={"red": ["b_line", "meander"]},
        )
        self.particles.reset(seed=self.fresh_seed())
        self.memory = Memory(game, actions="compact")
        indices = {name: index for index, name in enumerate(self.particles.action_names)}
        self.restore, self.remove, self.decoy = (
            np.array([indices.get(f"{verb} {host}", 0) for host in game.hosts])
            for verb in ("restore", "remove", "decoy")
        )
        self.valuable = np.array(
            [host.confidentiality in ("medium", "high") for host in game.scenario.hosts if host.watched]
        )
        self.last = None

    def act(self, observation):
        if self.last is not None:
            self.follow(observation)
        self.last = self.best_action(observation)
        played = self.memory.translate(np.array([self.last]))
        self.memory.record(played, observation[None])
        return played[0]

    def follow(self, observation):
        """Play the last action in every particle, and keep those that come closest to what really happened."""
        count = self.particles.num_envs
        imagined, *_ = self.particles.step(np.full(count, self.last))
        distance = (imagined != observation).sum(axis=1)
        closest = np.flatnonzero(distance == distance.min())
        self.particles = self.particles.fork(self.fresh_seed(), self.rng.choice(closest, count))

    def best_action(self, observation):
        suspect = observation.reshape(-1, 4).any(axis=1)
        options = np.concatenate([[0], self.restore[suspect], self.remove[suspect], self.decoy[self.valuable]])
        options = options[self.memory.masks()[0, options]]
        # Every option meets the same particles and the same streams, so that luck cancels out.
        chosen = self.rng.integers(self.particles.num_envs, size=self.rollouts)
        seeds = self.fresh_seed() + np.arange(self.rollouts)
        futures = self.particles.fork(np.tile(seeds, len(options)), np.tile(chosen, len(options)))
        observations, total, *_ = futures.step(np.repeat(options, self.rollouts))
        for _ in range(self.depth - 1):
            observations, rewards, *_ = futures.step(self.habit(observations))
            total += rewards
        values = total.reshape(len(options), -1).mean(axis=1)
        values[np.isin(options, self.decoy)] += 0.2  # a decoy pays off mostly beyond the horizon
        return options[values.argmax()]

    def habit(self, observations):
        """Restore a valuable host that is known to be compromised."""
        compromised = (observations[:, 3::4] == 1) & self.valuable
        return np.where(compromised.any(axis=1), self.restore[compromised.argmax(axis=1)], 0)

    def fresh_seed(self):
        return int(self.rng.integers(1 << 62))


if __name__ == "__main__":
    for red in ("b_line", "meander"):
        env = gym.make("aces_gym/Cage2-v0", red=red, steps=30)
        observation, _ = env.reset(seed=0)
        agent, truncated = Planner(env.unwrapped.game, np.random.default_rng(0)), False
        while not truncated:
            observation, _, _, truncated, _ = env.step(agent.act(observation))
        print(f"{red}: {env.unwrapped.score.total}")
