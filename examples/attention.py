"""A model of your own for CAGE-4: each of an agent's hosts attends to the others.

aces-gym train --out runs/attention --scenario cage4 --model examples/attention.py:Attention
"""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, observation_space, action_space, width=32):
        super().__init__()
        places, columns = observation_space["hosts"].shape
        self.host = nn.Linear(columns, width)
        self.whole = nn.Linear(observation_space["whole"].shape[0], width)
        self.mix = nn.TransformerEncoderLayer(width, 2, width, dropout=0.0, batch_first=True)
        self.sleep = nn.Linear(width, 1)
        self.verbs = nn.Linear(width, (int(action_space.n) - 1) // places)

    def forward(self, observations):
        tokens = torch.cat([self.whole(observations["whole"])[:, None], self.host(observations["hosts"])], dim=1)
        mixed = self.mix(tokens.relu())
        whole, hosts = mixed[:, 0], mixed[:, 1:]
        by_verb = self.verbs(hosts).transpose(1, 2).flatten(1)  # the first verb on each host, then the second...
        return torch.cat([self.sleep(whole), by_verb], dim=1), whole
