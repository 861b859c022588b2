"""What features cost a batch, and what threads give it, as ratios within one run.

    python -m benchmarks.batch_speed

Actions are random and drawn beforehand, and restarts are included. Features are timed in CPU time on one thread, and
threads on the wall clock, so they need a quiet machine.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import numpy as np

from aces_gym.envs import Memory
from benchmarks.speed import BATCH, ENV, STEPS, Play, rates, rng

LARGE = 4096
FEATURES = {"observation": "memory", "actions": "compact"}


def playing(
    count: int, threads: int = 1, ask: Callable[[Any], object] | None = None, reseed: bool = False, **keywords: Any
) -> Play:
    envs = gym.make_vec(ENV, count, threads=threads, engine="fast", **keywords)
    envs.reset(seed=0)
    episodes = rng.integers(envs.single_action_space.n, size=(2, STEPS + (not reseed), count))

    def play() -> int:
        for episode in episodes:
            if reseed:
                envs.reset(seed=int(rng.integers(2**50)))
            for actions in episode:
                if ask:
                    ask(envs)
                envs.step(actions)
        return len(episodes) * STEPS * count

    play()  # compiles what it needs
    return play


def masks(envs: Any) -> np.ndarray:
    return envs.action_masks()


def report(title: str, results: dict[str, float]) -> None:
    print(title)
    for name, rate in results.items():
        print(f"  {name:36} {rate:12,.0f} steps/s {rate / next(iter(results.values())):6.2f}")


def features(rounds: int) -> None:
    batches = {
        "plain": playing(BATCH),
        "memory and masks": playing(BATCH, ask=masks, observation="memory"),
        "memory, masks and compact actions": playing(BATCH, ask=masks, **FEATURES),
        "graph, masks and compact actions": playing(BATCH, ask=masks, observation="graph", actions="compact"),
        "truths at every step": playing(BATCH, ask=lambda envs: envs.truths()),
        "weights for the reward": playing(BATCH, reward={"action_cost": 0.5}),
        "a seeded reset for each episode": playing(BATCH, reseed=True),
    }
    report(f"A batch of {BATCH:,}", rates(batches, rounds))
    report("The same games with and without features", rates(same_games(), rounds))


def same_games() -> dict[str, Play]:
    """Random compact actions keep the engine busier than the challenge's, most of which do nothing."""
    rich, plain = (gym.make_vec(ENV, BATCH, threads=1, engine="fast", **keywords) for keywords in (FEATURES, {}))
    memory, played = Memory(plain.game, BATCH, **FEATURES), []
    choices = rng.integers(len(memory.action_names), size=(5 * (STEPS + 1), BATCH))
    plain.reset(seed=0)
    ended = np.zeros(BATCH, bool)
    for chosen in choices:
        played.append(memory.translate(chosen))
        observations, _, _, truncated, _ = plain.step(played[-1])
        memory.record(played[-1], observations)
        memory.forget(ended)
        ended = truncated

    def play(envs: Any, steps: Any) -> int:
        envs.reset(seed=0)
        for actions in steps:
            if envs is rich:
                envs.action_masks()
            envs.step(actions)
        return 5 * STEPS * BATCH

    return {"plain": lambda: play(plain, played), "memory, masks and compact actions": lambda: play(rich, choices)}


def threads(title: str, rounds: int, count: int = LARGE, **keywords: Any) -> None:
    batches = {"one thread": playing(count, 1, **keywords), "two threads": playing(count, 2, **keywords)}
    report(f"A batch of {count:,}, {title}", rates(batches, rounds, time.perf_counter))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = parser.parse_args().rounds
    features(rounds)
    threads("plain", rounds)
    threads("against Meander", rounds, red="meander")
    threads("with memory, masks and compact actions", rounds, ask=masks, **FEATURES)
    threads("plain", rounds, BATCH)
    with ExitStack() as stack:
        for _ in range((os.cpu_count() or 1) - 1):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        threads("while the other cores are busy", rounds)


if __name__ == "__main__":
    main()
