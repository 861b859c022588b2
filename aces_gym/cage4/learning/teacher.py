"""The agents that a policy can imitate at first."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from aces_gym.agents.choosing import Generators
from aces_gym.agents.saved.policy_file import OWN, PolicyFile
from aces_gym.cage4.game import AgentGame
from aces_gym.cage4.policy import policy_factory
from aces_gym.cage4.warden import Warden
from aces_gym.errors import InputError


class Teacher(NamedTuple):
    """``build`` gives a batch agent on ``observation="hosts"``, for one of the five."""

    label: str
    description: str
    build: Callable[[AgentGame, Generators], Any]


def load_teacher(given: Any) -> Teacher:
    if given == "warden":
        return Teacher(given, given, lambda game, rngs: Warden(game.whole, game.agent))
    if isinstance(given, str | os.PathLike) and (path := Path(given)).suffix == ".safetensors":
        policy = PolicyFile.read(path)
        policy.description.check_challenge("cage4", "the teacher")
        if policy.description.form != OWN:
            digest = hashlib.sha256(policy.to_bytes()).hexdigest()
            return Teacher(path.name, f"sha256:{digest}", policy_factory(policy, None, deterministic=True).build)
    raise InputError(f"on cage4, a teacher is warden or a policy file of the built-in form, not {given!r:.80}")
