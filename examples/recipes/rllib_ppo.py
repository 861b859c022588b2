"""RLlib's PPO on the native batch, with a Ray of its own that stays on this machine."""

import os
import site
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from common import ENV, KEYWORDS, env_seed, start, write_experiment

# Ray reads these when it is imported. The second keeps it on the loopback address, on Linux too.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModule
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

BATCH = 3200


def load():
    """For the study, whose working folder is the experiment's. It starts no Ray."""
    module = RLModule.from_checkpoint(Path("module").resolve())
    return lambda features: module.forward_inference({"obs": features})["action_dist_inputs"]


def start_ray(home):
    """Even without usage statistics, Ray asks cloud metadata services where it runs, unless it finds this file."""
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    with mock.patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
        ray.init("local", include_dashboard=False, num_cpus=1, object_store_memory=2**27)


def train(args):
    algorithm = (
        PPOConfig()
        .environment(ENV, env_config=KEYWORDS)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=64, gym_env_vectorize_mode="vector_entry_point")
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=False))
        .training(train_batch_size_per_learner=BATCH, minibatch_size=400, num_epochs=2, lr=3e-3, grad_clip=0.5)
        .training(gamma=0.98, lambda_=0.9, clip_param=0.2, entropy_coeff=0.02, vf_clip_param=1000, use_kl_loss=False)
        .debugging(seed=env_seed(args.seed))
        .build_algo()
    )
    for update in range(max(args.steps // BATCH, 1)):
        result = algorithm.train()["env_runners"]
        if update % 10 == 0:
            print(f"{(update + 1) * BATCH:,} steps: mean return {result['episode_return_mean']:.2f}", flush=True)
    algorithm.get_module().save_to_path((args.out / "module").resolve())
    algorithm.stop()


def main():
    args = start(__doc__, steps=160_000)
    with TemporaryDirectory() as home:
        start_ray(home)
        try:
            train(args)
        finally:
            ray.shutdown()
    write_experiment(args.out, __file__, "module/*")


if __name__ == "__main__":
    main()
