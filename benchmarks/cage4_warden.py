"""What `warden` and two trivial defenders score on CAGE-4, by the challenge's own sum and in its parts.

python -m benchmarks.cage4_warden
"""

import argparse
import secrets
import time
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from aces_gym import cage4
from aces_gym.cage4.scenario import RedPolicy

Policy = Callable[[Any, np.ndarray], np.ndarray]  # from an agent's observations and masks to its actions


def warden(game: cage4.Game, agent: str, rng: np.random.Generator) -> Policy:
    defender = cage4.Warden(game, agent)
    return lambda observations, _: defender.act_batch(observations)


def random(game: cage4.Game, agent: str, rng: np.random.Generator) -> Policy:
    return lambda _, masks: (rng.random(masks.shape) * masks).argmax(axis=1)


def sleep(game: cage4.Game, agent: str, rng: np.random.Generator) -> Policy:
    return lambda _, masks: np.full(len(masks), game.action_index(agent, "sleep"))


def play(defender: Callable[..., Policy], red: RedPolicy, episodes: int, seed: int) -> cage4.Cage4ParallelBatch:
    envs, rng = cage4.parallel_batch(episodes, red=red, observation="hosts", threads=1), np.random.default_rng(seed)
    policies = {agent: defender(envs.game, agent, rng) for agent in cage4.AGENTS}
    observations, infos = envs.reset(seed=seed)
    for _ in range(499):
        actions = {agent: act(observations[agent], infos[agent]["action_mask"]) for agent, act in policies.items()}
        observations, *_, infos = envs.step(actions)
    return envs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=secrets.randbits(40), help="a fresh one by default")
    args = parser.parse_args()
    print(f"seed {args.seed}")
    for red in get_args(RedPolicy)[:2]:
        for defender in (warden, random, sleep):
            start = time.process_time()
            envs = play(defender, red, args.episodes, args.seed)
            seconds, scores, parts = time.process_time() - start, envs.scores[:, -1], envs.score_parts().mean(axis=0)
            margin = 1.96 * scores.std(ddof=1) / len(scores) ** 0.5
            losses = [f"{name} {loss:.1f}" for name, loss in zip(cage4.PARTS, parts.sum(axis=(0, 1)), strict=True)]
            undefended = parts[:, cage4.ZONES.index("contractor_network_subnet")].sum()
            print(
                f"{defender.__name__:6} against {red:12} {scores.mean():8.1f} ± {margin:4.1f} in {seconds:.1f} s: "
                f"{', '.join(losses)}; {undefended:.1f} of all in the contractor's network"
            )


if __name__ == "__main__":
    main()
