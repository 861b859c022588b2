"""Training at the engine's speed. This needs torch, which the extra ``train`` brings."""

from aces_gym.learn.model import Model, load_model
from aces_gym.learn.recipe import RECIPES, Recipe
from aces_gym.learn.training import Training, train

__all__ = ["RECIPES", "Model", "Recipe", "Training", "load_model", "train"]
