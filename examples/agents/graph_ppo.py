"""Train MaskablePPO on a thousand networks, with one set of weights for every host.

    python examples/agents/graph_ppo.py --out results/graph.zip

The saved model is an agent on a network of any size: put `agent: graph.zip` in an experiment file beside it.
"""

import argparse
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import aces_gym
from aces_gym.envs import GRAPH_COLUMNS, Link

FEATURES = {"observation": "graph", "actions": "compact"}
WIDTH, VERBS = 32, 4  # the compact actions are sleep, and then four verbs over the slots


class HostNetwork(nn.Module):
    """Each host is judged by its own features and by those of the hosts that lead red to it."""

    def __init__(self):
        super().__init__()
        self.own = nn.Sequential(nn.Linear(len(GRAPH_COLUMNS), WIDTH), nn.ReLU())
        self.informed = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU())
        self.verbs, self.sleep, self.value = nn.Linear(WIDTH, VERBS), nn.Linear(WIDTH, 1), nn.Linear(WIDTH, 1)

    def forward(self, graph):
        routes = (graph["links"].byte() & (Link.REVEALS | Link.REVEALS_SUBNET) > 0).float().mT
        hosts = self.own(graph["hosts"])
        before = routes @ hosts / routes.sum(2, keepdim=True).clamp(min=1)
        hosts = self.informed(torch.cat([hosts, before], 2)) * graph["present"][..., None]
        whole = hosts.amax(1)
        return torch.cat([self.sleep(whole), self.verbs(hosts).mT.flatten(1)], 1), self.value(whole)

    def forward_actor(self, graph):
        return self(graph)[0]

    def forward_critic(self, graph):
        return self(graph)[1]


class HostPolicy(MaskableMultiInputActorCriticPolicy):
    """SB3's own layers have a weight for each slot, so ``HostNetwork`` takes the place of them all."""

    def _build(self, lr_schedule):
        self.mlp_extractor, self.action_net, self.value_net = HostNetwork(), nn.Identity(), nn.Identity()
        self.features_extractor = self.pi_features_extractor = self.vf_features_extractor = nn.Identity()
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results/graph.zip"))
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.out.suffix != ".zip" or args.out.exists():
        parser.error("--out must be a .zip file that does not exist yet")

    torch.set_num_threads(1)  # the network is too small to gain from more
    mixture = {"red": ["b_line", "meander"]}
    env = aces_gym.make_sb3_env(64, scenario="suite:train", steps=50, mixture=mixture, **FEATURES)
    model = MaskablePPO(
        HostPolicy,
        VecNormalize(env, norm_obs=False, gamma=0.95),
        n_steps=50,
        batch_size=200,
        n_epochs=2,
        gamma=0.95,
        gae_lambda=0.8,
        ent_coef=0.01,
        learning_rate=LinearSchedule(5e-3, 0, 1),
        device="cpu",
        seed=args.seed,
        verbose=1,
    )
    model.learn(args.steps, log_interval=20)
    model.save(args.out)

    for red in ("b_line", "meander"):
        unseen = aces_gym.make_sb3_env(200, seed=args.seed + 1, scenario="suite:test", red=red, **FEATURES)
        mean, deviation = evaluate_policy(model, unseen, n_eval_episodes=200)
        print(f"suite:test, {red}, 100 steps: {mean:.1f} with a standard deviation of {deviation:.1f}")


if __name__ == "__main__":
    main()
