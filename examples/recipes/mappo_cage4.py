"""MAPPO from TorchRL's multi-agent parts on CAGE-4: one actor for all five agents, and a central critic."""

import gymnasium as gym
import torch
from common import env_seed, start, write_experiment
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

AGENTS, NUMBERS, ACTIONS = 5, 210, 242  # with `pad`, each agent has the spaces of the largest
GAMES, FRAMES, MINIBATCH, RATE, REWARD_SCALE = 64, 6400, 400, 3e-3, 0.01
AGENT = """\
from {name} import Sampler, load


class Defender(Sampler):
    logits = staticmethod(load())
"""
EXPERIMENT = """\
name: {name}
scenario: cage4
episodes: 100
agent: {{agent: "agent.py:Defender", label: {name}, files: [{files}]}}
"""


class Sampler:
    """A study builds one for each of the five agents, and shows it only that agent's observation."""

    space, pad = "masked", True  # the env's keywords, as in training

    def __init__(self, game, rng):
        self.rng = rng

    @torch.no_grad()
    def act(self, observation):
        logits = self.logits(torch.as_tensor(observation["observation"])).numpy()
        allowed = observation["action_mask"].nonzero()[0]
        return allowed[(logits[allowed] + self.rng.gumbel(size=len(allowed))).argmax()]


def network():
    return MLP(NUMBERS, ACTIONS, num_cells=[64, 64])


def load():
    """For the study, whose working folder is the experiment's."""
    actor = network()
    actor.load_state_dict(torch.load("actor.pt"))
    return actor


def by_agent(team):
    """The team's env has the five agents' arrays side by side."""
    return team.unflatten(-1, (AGENTS, -1))


def main():
    args = start(__doc__, steps=1_280_000)
    envs = gym.make_vec("aces_gym:aces_gym/Cage4-v0", GAMES, autoreset_mode="Disabled", space="masked", pad=True)
    env = GymWrapper(envs, categorical_action_encoding=True)
    env.set_seed(env_seed(args.seed))
    logits = network()
    actor = ProbabilisticActor(
        TensorDictModule(
            lambda seen, masks: (logits(by_agent(seen)), by_agent(masks).bool()),
            ["observation", "action_mask"],
            ["logits", "mask"],
        ),
        in_keys=["logits", "mask"],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    values = MultiAgentMLP(NUMBERS, 1, AGENTS, centralized=True, share_params=True, num_cells=[64, 64])
    critic = TensorDictModule(lambda seen: values(by_agent(seen)), ["observation"], ["state_value"])
    advantage = GAE(gamma=0.97, lmbda=0.9, value_network=critic, deactivate_vmap=True)
    ppo = ClipPPOLoss(
        actor,
        critic,
        entropy_coeff=0.003,
        normalize_advantage=True,
        normalize_advantage_exclude_dims=[-2],
        functional=False,
    )
    optimizer = torch.optim.Adam(parameters := [*logits.parameters(), *values.parameters()], RATE)

    updates, rewards = max(args.steps // FRAMES, 1), []
    collector = Collector(
        env, actor, frames_per_batch=FRAMES, total_frames=updates * FRAMES, auto_register_policy_transforms=False
    )
    for update, data in enumerate(collector):
        optimizer.param_groups[0]["lr"] = RATE * (1 - update / updates)
        rewards.append(data["next", "reward"].sum().item() / GAMES)
        if update % 10 == 9:  # these updates span two episodes
            print(f"{(update + 1) * FRAMES:,} steps: about {sum(rewards[-10:]) / 2:.0f} an episode", flush=True)
        data["next", "reward"] *= REWARD_SCALE
        for key in ("reward", "done", "terminated"):  # the team has one of each, and every agent needs its own
            data["next", key] = data["next", key].unsqueeze(-2).expand(*data.shape, AGENTS, 1)
        with torch.no_grad():
            data = advantage(data).reshape(-1)
        for rows in torch.randperm(FRAMES).split(MINIBATCH):
            losses = ppo(data[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 0.5)
            optimizer.step()
    collector.shutdown()

    torch.save(logits.state_dict(), args.out / "actor.pt")
    write_experiment(args.out, __file__, "actor.pt", agent=AGENT, experiment=EXPERIMENT)


if __name__ == "__main__":
    main()
