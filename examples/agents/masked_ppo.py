"""Train MaskablePPO on the challenge's own 145 actions, without those that blue knows would fail.

    python examples/agents/masked_ppo.py --out results/masked.zip

The saved model is an agent: put `agent: masked.zip` in an experiment file beside it.
"""

import argparse
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

import aces_gym


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results/masked.zip"))
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.out.suffix != ".zip" or args.out.exists():
        parser.error("--out must be a .zip file that does not exist yet")

    torch.set_num_threads(1)  # the network is too small to gain from more
    env = aces_gym.make_sb3_env(256, steps=50, observation="memory", mixture={"red": ["b_line", "meander"]})
    env = VecNormalize(env, norm_obs=False, gamma=0.98)
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=50,
        batch_size=1600,
        n_epochs=2,
        gamma=0.98,
        gae_lambda=0.9,
        ent_coef=0.04,
        learning_rate=LinearSchedule(2e-3, 0, 1),
        device="cpu",
        seed=args.seed,
        verbose=1,
    )
    model.learn(args.steps, log_interval=20)
    model.save(args.out)

    for red in ("b_line", "meander"):
        fresh = aces_gym.make_sb3_env(200, seed=args.seed + 1, red=red, observation="memory")  # not the training games
        mean, deviation = evaluate_policy(model, fresh, n_eval_episodes=200)
        print(f"{red}, 100 steps: {mean:.1f} with a standard deviation of {deviation:.1f}")


if __name__ == "__main__":
    main()
