"""Tianshou's DQN, with masks."""

import gymnasium as gym
import torch
from common import ENV, KEYWORDS, env_seed, start, write_experiment
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

GAMES = 16


def network():
    return Net(state_shape=208, action_shape=53, hidden_sizes=[64, 64])


def load():
    """For the study, whose working folder is the experiment's."""
    values = network()
    values.load_state_dict(torch.load("values.pt"))
    return lambda features: values(features)[0]


def make_env():
    """Tianshou's multi-agent env renames these two keys itself, and its single-agent one doesn't."""
    env = gym.make(ENV, **KEYWORDS | {"space": "masked", "info": "flat"})
    return gym.wrappers.TransformObservation(
        env, lambda seen: {"obs": seen["observation"], "mask": seen["action_mask"] == 1}, None
    )


def main():
    args = start(__doc__, steps=200_000)
    envs = DummyVectorEnv([make_env] * GAMES)
    envs.seed(env_seed(args.seed))
    values = network()
    policy = DiscreteQLearningPolicy(model=values, action_space=envs.action_space[0], eps_training=0.1)
    dqn = DQN(
        policy=policy, optim=AdamOptimizerFactory(lr=1e-3), gamma=0.95, n_step_return_horizon=3, target_update_freq=200
    )
    collector = Collector(dqn, envs, VectorReplayBuffer(100_000, GAMES), exploration_noise=True)
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=args.steps,
            collection_step_num_env_steps=10 * GAMES,
            update_step_num_gradient_steps_per_sample=0.05,
            batch_size=256,
            show_progress=False,
        )
    )
    torch.save(values.state_dict(), args.out / "values.pt")
    write_experiment(args.out, __file__, "values.pt", masked=True)


if __name__ == "__main__":
    main()
