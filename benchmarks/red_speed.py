"""Steps a second with a free red, against CybORG's own ChallengeWrapper, measured as in ``benchmarks.speed``.

    python -m benchmarks.red_speed

Red's actions are valid ones, drawn beforehand, since an invalid action costs the engine nothing.
"""

import argparse

import gymnasium as gym
import numpy as np

import aces_gym
from benchmarks.speed import ACTIONS, BATCH, ENV, STEPS, Play, batched, one_by_one, rates, rng
from testkit.cyborg import challenge_wrapper


def duels(envs: aces_gym.envs.ParallelBatch, episodes: int = 4) -> Play:
    _, infos = envs.reset(seed=0)
    script = []
    for _ in range(episodes * (STEPS + 1)):
        masks = infos["red"]["action_mask"]
        script.append({"blue": rng.integers(ACTIONS, size=BATCH), "red": (rng.random(masks.shape) * masks).argmax(1)})
        *_, infos = envs.step(script[-1])

    def play() -> int:
        envs.reset(seed=0)
        for actions in script:
            envs.step(actions)
        return episodes * STEPS * BATCH

    return play


def against_guardian(episodes: int = 1) -> Play:
    envs = gym.make_vec("aces_gym/Cage2Red-v0", num_envs=BATCH, blue="guardian")
    envs.reset(seed=0)
    script = []
    for _ in range(episodes * (STEPS + 1)):
        masks = envs.action_masks()
        script.append(np.argmax(rng.random(masks.shape) * masks, axis=1))
        envs.step(script[-1])

    def play() -> int:
        envs.reset(seed=0)
        for actions in script:
            envs.step(actions), envs.action_masks()
        return episodes * STEPS * BATCH

    return play


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    contenders = {
        "ChallengeWrapper": one_by_one(challenge_wrapper("b_line"), 3),
        "two players, with both masks": duels(aces_gym.parallel_batch(BATCH, engine="fast")),
        "the same, as graphs": duels(aces_gym.parallel_batch(BATCH, observation="graph", engine="fast"), 1),
        "red against guardian, with masks": against_guardian(),
        "blue against the agent random": batched(gym.make_vec(ENV, num_envs=BATCH, red="random"), 1),
    }
    results = rates(contenders, parser.parse_args().rounds)
    for name, rate in results.items():
        print(f"{name:33} {rate:12,.0f} steps/s {rate / results['ChallengeWrapper']:10,.0f} x")


if __name__ == "__main__":
    main()
