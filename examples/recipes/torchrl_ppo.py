"""PPO from TorchRL's parts, on the native batch."""

import gymnasium as gym
import torch
from common import ENV, KEYWORDS, env_seed, start, write_experiment
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

GAMES, FRAMES, MINIBATCH, EPOCHS, RATE = 256, 12_800, 1600, 2, 3e-3


def network(outputs):
    return MLP(208, outputs, num_cells=[64, 64])


def load():
    """For the study, whose working folder is the experiment's."""
    actor = network(53)
    actor.load_state_dict(torch.load("actor.pt"))
    return actor


def main():
    args = start(__doc__, steps=1_024_000)
    # TorchRL resets finished games itself.
    env = GymWrapper(gym.make_vec(ENV, GAMES, autoreset_mode="Disabled", **KEYWORDS), categorical_action_encoding=True)
    env.set_seed(env_seed(args.seed))
    logits = network(53)
    actor = ProbabilisticActor(
        TensorDictModule(logits, ["observation"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = ValueOperator(network(1), in_keys=["observation"])
    advantage = GAE(gamma=0.98, lmbda=0.9, value_network=critic)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.04, normalize_advantage=True)
    optimizer = torch.optim.Adam(ppo.parameters(), RATE)

    updates = max(args.steps // FRAMES, 1)
    collector = Collector(
        env, actor, frames_per_batch=FRAMES, total_frames=updates * FRAMES, auto_register_policy_transforms=False
    )
    for update, data in enumerate(collector):
        optimizer.param_groups[0]["lr"] = RATE * (1 - update / updates)
        with torch.no_grad():
            data = advantage(data).reshape(-1)
        for _ in range(EPOCHS):
            for rows in torch.randperm(FRAMES).split(MINIBATCH):
                losses = ppo(data[rows])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
                torch.nn.utils.clip_grad_norm_(ppo.parameters(), 0.5)
                optimizer.step()
        if update % 10 == 0:
            print(f"{(update + 1) * FRAMES:,} steps: mean reward {data['next', 'reward'].mean():.3f}", flush=True)
    collector.shutdown()

    torch.save(logits.state_dict(), args.out / "actor.pt")
    write_experiment(args.out, __file__, "actor.pt")


if __name__ == "__main__":
    main()
