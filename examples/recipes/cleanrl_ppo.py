"""PPO in the manner of CleanRL: plain torch and one loop, over Gymnasium's vector API."""

import gymnasium as gym
import torch
from common import ENV, KEYWORDS, env_seed, start, write_experiment
from torch import nn
from torch.distributions import Categorical

GAMES, HORIZON, MINIBATCH, EPOCHS = 256, 50, 1600, 2
GAMMA, LAMBDA, CLIP, ENTROPY, RATE = 0.98, 0.9, 0.2, 0.04, 3e-3


def network(outputs):
    return nn.Sequential(nn.Linear(208, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


def load():
    """For the study, whose working folder is the experiment's."""
    actor = network(53)
    actor.load_state_dict(torch.load("actor.pt"))
    return actor


@torch.no_grad()
def rollout(envs, observation, actor, critic):
    """Gives the training data, the next observation and the scores of the episodes that ended."""
    steps, scores = [], []
    for _ in range(HORIZON):
        seen = torch.as_tensor(observation)
        policy = Categorical(logits=actor(seen))
        action = policy.sample()
        observation, reward, _, truncated, infos = envs.step(action.numpy())
        reward, going = torch.as_tensor(reward, dtype=torch.float32), torch.as_tensor(~truncated)
        if truncated.any():  # the game was only cut off, so its last state still has a value
            last = torch.stack([torch.as_tensor(row) for row in infos["final_obs"][truncated]])
            reward[~going] += GAMMA * critic(last)[:, 0]
            scores += infos["score"]["total"][truncated].tolist()
        steps.append((seen, action, policy.log_prob(action), critic(seen)[:, 0], reward, going))
    seen, action, log_prob, value, reward, going = map(torch.stack, zip(*steps, strict=True))
    advantage, ahead, next_value = torch.zeros_like(value), 0, critic(torch.as_tensor(observation))[:, 0]
    for t in reversed(range(HORIZON)):
        advantage[t] = ahead = reward[t] + GAMMA * going[t] * (next_value + LAMBDA * ahead) - value[t]
        next_value = value[t]
    return [part.flatten(0, 1) for part in (seen, action, log_prob, advantage, advantage + value)], observation, scores


def main():
    args = start(__doc__, steps=3_000_000)
    # In Gymnasium's default mode the step after an episode's end is no transition, and this loop would learn from it.
    envs = gym.make_vec(ENV, GAMES, autoreset_mode="SameStep", **KEYWORDS)
    actor, critic = network(53), network(1)
    parameters = [*actor.parameters(), *critic.parameters()]
    optimizer = torch.optim.Adam(parameters, RATE)
    observation, _ = envs.reset(seed=env_seed(args.seed))

    updates = max(args.steps // (GAMES * HORIZON), 1)
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = RATE * (1 - update / updates)
        data, observation, scores = rollout(envs, observation, actor, critic)
        for _ in range(EPOCHS):
            for rows in torch.randperm(GAMES * HORIZON).split(MINIBATCH):
                seen, action, log_prob, advantage, target = (part[rows] for part in data)
                advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                policy = Categorical(logits=actor(seen))
                ratio = (policy.log_prob(action) - log_prob).exp()
                gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
                loss = (0.5 * (critic(seen)[:, 0] - target) ** 2 - gain - ENTROPY * policy.entropy()).mean()
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(parameters, 0.5)
                optimizer.step()
        if scores and update % 20 == 0:
            print(f"{(update + 1) * GAMES * HORIZON:,} steps: score {sum(scores) / len(scores):.1f}", flush=True)

    torch.save(actor.state_dict(), args.out / "actor.pt")
    write_experiment(args.out, __file__, "actor.pt")


if __name__ == "__main__":
    main()
