"""Steps a second against CybORG's own ChallengeWrapper: one run, one core, random actions, resets included.

    python -m benchmarks.speed

The contenders take turns, so that a change in the machine's load hits all alike. Time is process CPU time.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from testkit.cyborg import challenge_wrapper

ENV, STEPS, BATCH, ACTIONS = "aces_gym/Cage2-v0", 100, 1024, 145
Play = Callable[[], int]  # plays whole episodes, and gives the number of steps
rng = np.random.default_rng(0)


def one_by_one(env: gym.Env, episodes: int) -> Play:
    def play() -> int:
        for _ in range(episodes):
            env.reset()
            for action in rng.integers(ACTIONS, size=STEPS).tolist():
                env.step(action)
        return episodes * STEPS

    return play


def batched(envs: gym.vector.VectorEnv, episodes: int = 10) -> Play:
    envs.reset(seed=0)

    def play() -> int:
        for _ in range(episodes):  # the call after an episode's end is its reset, and counts as no step
            for actions in rng.integers(envs.single_action_space.n, size=(STEPS + 1, envs.num_envs)):
                envs.step(actions)
        return episodes * STEPS * envs.num_envs

    return play


def rates(contenders: dict[str, Play], rounds: int, clock: Callable[[], float] = time.process_time) -> dict[str, float]:
    """The median of each contender's steps a second."""
    measured: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, play in contenders.items():
            start = clock()
            steps = play()
            measured[name].append(steps / (clock() - start))
    return {name: statistics.median(values) for name, values in measured.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    for red in ("b_line", "meander"):
        envs = gym.make_vec(ENV, num_envs=BATCH, red=red, engine="fast")
        contenders = {
            "ChallengeWrapper": one_by_one(challenge_wrapper(red), 3),
            "gym.make": one_by_one(gym.make(ENV, red=red, engine="fast"), 300),
            f"batch of {BATCH}": batched(envs),
        }
        results = rates(contenders, args.rounds)
        for name, rate in results.items():
            print(f"{red:8} {name:17} {rate:12,.0f} steps/s {rate / results['ChallengeWrapper']:10,.0f} x")
    print(f"state: {envs.engine.bytes_per_game / 1000:.1f} kB per env")


if __name__ == "__main__":
    main()
