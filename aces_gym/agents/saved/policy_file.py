"""`policy.safetensors`: a trained policy's weights and what it sees. It plays in NumPy, and holds no code."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from aces_gym.agents.choosing import FeatureAgent
from aces_gym.agents.saved.networks import FORMS, Form
from aces_gym.envs import Game
from aces_gym.envs.features import make_features
from aces_gym.envs.features.memory import MEMORIES
from aces_gym.envs.features.protocol import ActionKind, FeatureSpec, Indices, Masks, ObservationKind, Observations
from aces_gym.envs.players import BuildAcross
from aces_gym.errors import InputError
from aces_gym.files.validation import described
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.model import MAX_HOSTS

FORMAT = 1
_KEY = "aces_gym"  # one key, since safetensors writes several in any order
Generators = Sequence[np.random.Generator]
Weights = dict[str, NDArray[np.float32]]


class Description(pydantic.BaseModel, extra="forbid", frozen=True):
    format: Literal[1] = 1
    side: Side
    form: Form
    width: int = pydantic.Field(ge=1)
    observation: ObservationKind  # for the form "shortlist", the one that its list is made from
    actions: ActionKind
    slots: int | None = pydantic.Field(ge=1, le=MAX_HOSTS)  # of a flat policy that was trained on several networks
    training: dict[str, Any]  # for people to read


class PolicyFile:
    def __init__(self, description: Description, weights: Weights) -> None:
        self.description, self.weights = description, weights
        # In double precision, an episode's choices don't depend on how the rows of its batch are multiplied.
        self._wide = {name: array.astype(np.float64) for name, array in weights.items()}

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises InputError for a file that is damaged, foreign or too new."""
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                if _KEY not in (metadata := file.metadata() or {}):
                    raise InputError(f"{path} is a safetensors file, but no policy that `aces-gym train` wrote")
                stored = json.loads(metadata[_KEY])
                if stored["format"] != FORMAT:
                    raise InputError(f"{path} has format {stored['format']!r:.20}; this aces-gym reads {FORMAT}")
                checksum, weights = stored.pop("sha256"), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            policy = cls(Description.model_validate(stored), weights)
        except InputError:
            raise
        except pydantic.ValidationError as error:
            raise InputError(f"{path} is damaged: {described(error)}") from None
        except (safetensors.SafetensorError, OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is damaged, or no safetensors file ({error!s:.120})") from None
        if checksum != policy._checksum():
            raise InputError(f"{path} is damaged: its content doesn't match its checksum")
        return policy

    def to_bytes(self) -> bytes:
        stored = self.description.model_dump(mode="json") | {"sha256": self._checksum()}
        return safetensors.numpy.save(self.weights, {_KEY: json.dumps(stored, sort_keys=True)})

    def logits(self, observations: Any, masks: NDArray[np.bool_]) -> NDArray[np.float64]:
        """For rows of the env's observations; minus infinity for a masked action."""
        logits, _ = FORMS[self.description.form](self._layer, np, observations, self.description.width, masks.shape[1])
        return np.where(masks, logits, -np.inf)

    def check(self, game: Game) -> None:
        """Raise InputError unless it can play this network."""
        agent = self.agent(game, [np.random.default_rng(0)])
        agent.act_batch(np.zeros((1, game.observation_size_of(self.description.side)), np.int8))

    def agent(self, game: Game, rngs: Generators, deterministic: bool = True) -> FeatureAgent:
        one = self.description
        observation = "shortlist" if one.form == "shortlist" else one.observation
        memory = MEMORIES[one.side](game, len(rngs), observation, one.actions, one.slots)
        return FeatureAgent(memory, partial(self._choose, None if deterministic else rngs))

    def across(self, scenarios: Sequence[Scenario], rulebook: Rulebook, deterministic: bool = True) -> BuildAcross:
        """For a shortlist policy, whose choices don't depend on the padding."""
        features = make_features(FeatureSpec(self.description.side, scenarios, "shortlist", rulebook=rulebook), 1)
        return lambda networks, rngs: FeatureAgent(
            features.begun_on(networks), partial(self._choose, None if deterministic else rngs)
        )

    def _choose(self, rngs: Generators | None, observations: Observations, masks: Masks) -> Indices:
        """Take the likeliest action or, given generators, draw one from each episode's own."""
        logits = self.logits(observations, masks).round(8)
        if not rngs:
            return logits.argmax(axis=1)  # of hosts that are alike, the first
        below = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
        return (below > np.array([[rng.random()] for rng in rngs]) * below[:, -1:]).argmax(axis=1)

    def _layer(self, name: str, inputs: Any, size: int, relu: bool) -> NDArray[np.float64]:
        weight = self._wide.get(f"{name}.weight")
        if weight is None or weight.shape != (size, inputs.shape[-1]):
            advice = (
                "; train with --form shortlist for a policy that plays any" if self.description.form == "flat" else ""
            )
            raise InputError(f"its weights don't fit a network of this size{advice}")
        outputs = inputs @ weight.T + self._wide[f"{name}.bias"]
        return np.maximum(outputs, 0, out=outputs) if relu else outputs

    def _checksum(self) -> str:
        digest = hashlib.sha256(json.dumps(self.description.model_dump(mode="json"), sort_keys=True).encode())
        for name, array in sorted(self.weights.items()):
            digest.update(f"{name} {array.shape}".encode() + array.astype("<f4").tobytes())
        return digest.hexdigest()
