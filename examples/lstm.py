"""A model of your own: an LSTM over the observation's bits.

aces-gym train --out runs/lstm --model examples/lstm.py:Lstm --observation challenge
"""

import torch
from torch import nn


class Lstm(nn.Module):
    recurrent = True

    def __init__(self, observation_space, action_space, width=32):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(observation_space.shape[0], width), nn.ReLU())
        self.lstm = nn.LSTM(width, width)
        self.head = nn.Linear(2 * width, int(action_space.n))

    def forward(self, observations, state):
        encoded = self.encoder(observations)  # by step and episode
        remembered, state = self.lstm(encoded, state)
        features = torch.cat([encoded, remembered], dim=-1)
        return self.head(features), features, state
