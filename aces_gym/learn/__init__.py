"""Training at the engine's speed. This needs torch, which the extra ``train`` brings."""

from aces_gym.learn.ppo import Model, Recipe
from aces_gym.learn.training import Training, load_model, train

__all__ = ["Model", "Recipe", "Training", "load_model", "train"]
