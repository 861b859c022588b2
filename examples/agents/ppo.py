"""Train PPO from scratch against both attackers, and save a model that `aces-gym run` can score.

    python examples/agents/ppo.py --out results/ppo
    aces-gym run results/ppo/experiment.yaml --out results/ppo/study

It writes model.zip, the learning curve as curve.csv and curve.png, and an experiment with the challenge's nine cells.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from rich.progress import Progress
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

import aces_gym

EXPERIMENT = """\
name: ppo
seed: 153
episodes: 1000
agent: model.zip
rules: {rules}
red: [b_line, meander, sleep]
steps: [30, 50, 100]
"""


class Curve(BaseCallback):
    """Shows progress, and keeps the mean score of the latest training episodes."""

    def __init__(self, progress: Progress, steps: int) -> None:
        super().__init__()
        self.progress, self.task = progress, progress.add_task("training", total=steps)
        self.points: list[tuple[int, float]] = []

    def _on_step(self) -> bool:
        if scores := [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]:
            self.points.append((self.num_timesteps, float(np.mean(scores))))
            self.progress.update(self.task, completed=self.num_timesteps, description=f"score {np.mean(scores):.1f}")
            if not self.progress.console.is_terminal and len(self.points) % 20 == 1:
                print(f"{self.num_timesteps:,} steps: score {np.mean(scores):.1f}", flush=True)
        return True

    def save(self, folder: Path) -> None:
        points = np.reshape(self.points, (-1, 2))
        np.savetxt(folder / "curve.csv", points, fmt=["%d", "%.3f"], delimiter=",", header="steps,score", comments="")
        figure = Figure(figsize=(6, 3.5), layout="constrained")
        axes = figure.subplots()
        axes.plot(*points.T)
        axes.set(xlabel="steps", ylabel="mean score of a training episode", yscale="symlog")
        figure.savefig(folder / "curve.png", dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results/ppo"))
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rules", choices=["leaderboard", "release"], default="leaderboard")
    args = parser.parse_args()
    if (args.out / "model.zip").exists():
        parser.error(f"{args.out} already holds a model; choose another --out")
    args.out.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)  # the network is too small to gain from more
    env = aces_gym.make_sb3_env(
        256,
        steps=50,
        rules=args.rules,
        observation="memory",
        actions="compact",
        mixture={"red": {"b_line": 9, "meander": 10, "sleep": 1}},
    )
    # Early scores are a hundred times the late ones, so scale the rewards.
    env = VecNormalize(env, norm_obs=False, gamma=0.98)
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=50,
        batch_size=1600,
        n_epochs=2,
        gamma=0.98,
        gae_lambda=0.9,
        ent_coef=0.04,  # with less, it unlearns restoring user hosts before it finds out that this pays
        learning_rate=LinearSchedule(3e-3, 0, 1),
        device="cpu",
        seed=args.seed,
    )

    with Progress() as progress:
        curve = Curve(progress, args.steps)
        model.learn(args.steps, callback=curve)
    model.save(args.out / "model.zip")
    curve.save(args.out)
    (args.out / "experiment.yaml").write_text(EXPERIMENT.format(rules=args.rules))
    print(f"score it with: aces-gym run {args.out / 'experiment.yaml'} --out {args.out / 'study'}")


if __name__ == "__main__":
    main()
