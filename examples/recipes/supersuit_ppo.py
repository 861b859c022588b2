"""Self-play: SuperSuit makes both sides alike, and one PPO of Stable-Baselines3 plays them. Its blue is scored."""

import numpy as np
import supersuit
import torch
from common import FEATURES, KEYWORDS, env_seed, start, write_experiment
from stable_baselines3 import PPO

import aces_gym

GAMES = 16
RED_BITS, BLUE_ACTIONS = 238, 53


def load():
    """For the study, whose working folder is the experiment's."""
    policy = PPO.load("model.zip", device="cpu").policy

    def logits(features):
        is_blue = torch.tensor([[1.0, 0.0]])  # as `agent_indicator_v0` adds it
        padded = torch.cat([torch.nn.functional.pad(features, (0, RED_BITS - features.shape[1])), is_blue], 1)
        return policy.get_distribution(padded).distribution.logits[:, :BLUE_ACTIONS]

    return logits


def main():
    args = start(__doc__, steps=400_000)
    keywords = {name: KEYWORDS[name] for name in ("space", "steps", "rules", "reward")}
    env = aces_gym.parallel_env(**FEATURES, **keywords, info="flat", zero_sum=True)
    env = supersuit.agent_indicator_v0(supersuit.pad_action_space_v0(supersuit.pad_observations_v0(env)))
    envs = supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(env), GAMES, base_class="stable_baselines3"
    )
    envs.venv.reset(seed=env_seed(args.seed))  # SuperSuit's vector env has no `seed` for PPO to call
    np.random.seed(args.seed)
    PPO(
        "MlpPolicy", envs, n_steps=100, batch_size=800, n_epochs=4, learning_rate=2e-3, ent_coef=0.02, device="cpu"
    ).learn(args.steps).save(args.out / "model.zip")
    write_experiment(args.out, __file__, "model.zip")


if __name__ == "__main__":
    main()
