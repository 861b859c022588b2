"""Richer observations, fewer actions and masks. ``protocol`` says what all of them offer."""

from typing import get_args

from aces_gym.envs.features.blue import BlueFeatures
from aces_gym.envs.features.protocol import ActionKind, Features, FeatureSpec, ObservationKind
from aces_gym.envs.features.red import RedFeatures
from aces_gym.envs.features.shortlist import Shortlist
from aces_gym.envs.game import checked_slots
from aces_gym.scenario.settings import check_choice


def make_features(spec: FeatureSpec, count: int) -> Features:
    """Make the features of ``count`` episodes, all on the first network until ``forget`` says otherwise."""
    check_choice("observation", spec.observation, get_args(ObservationKind))
    check_choice("actions", spec.actions, get_args(ActionKind))
    if spec.observation != "shortlist":
        return BlueFeatures(spec, count) if spec.side == "blue" else RedFeatures(spec, count)
    padded = spec._replace(observation="challenge", actions="compact", slots=checked_slots(spec.slots, spec.scenarios))
    return Shortlist(spec, make_features(padded, count))
