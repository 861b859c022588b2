"""`policy.safetensors`: a trained policy's weights and what it sees. It holds no code, and our forms play in NumPy."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Final, Literal, Self, get_args

import numpy as np
import pydantic
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from aces_gym.agents.choosing import Chooser, FeatureAgent, Generators, choose_where, pick
from aces_gym.agents.saved.networks import FORMS, Form, rectified
from aces_gym.challenge import CHALLENGES, DEFAULT
from aces_gym.envs import Game
from aces_gym.envs.features import make_features
from aces_gym.envs.features.memory import MEMORIES
from aces_gym.envs.features.protocol import FLAT, ActionKind, FeatureSpec, Indices, Masks, ObservationKind, Observations
from aces_gym.envs.players import BuildAcross
from aces_gym.errors import InputError
from aces_gym.files.validation import described
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.model import MAX_HOSTS

FORMATS = (1, 2)  # the first is the default challenge's; the second names its own
_KEY = "aces_gym"  # one key, since safetensors writes several in any order
OWN: Final = "own"  # the form of a user's torch module
Weights = dict[str, NDArray[Any]]


class Description(pydantic.BaseModel, extra="forbid", frozen=True):
    format: Literal[1, 2] = 1
    challenge: str = DEFAULT
    side: Side
    form: Form | Literal["own"]
    width: int = pydantic.Field(ge=1)
    observation: Any  # in format 1 and for the form "shortlist", the one that its list is made from
    actions: ActionKind
    slots: int | None = pydantic.Field(ge=1, le=MAX_HOSTS)  # that its features were padded to, if they need to be
    training: dict[str, Any]  # for people to read

    @pydantic.model_validator(mode="after")
    def _check_format(self) -> Self:
        if self.challenge not in CHALLENGES or (self.format == 1) != (self.challenge == DEFAULT):
            raise ValueError(f"format {self.format} has no policies of the challenge {self.challenge!r:.40}")
        if not isinstance(self.observation, str) or (
            self.format == 1 and self.observation not in get_args(ObservationKind)
        ):
            raise ValueError(f"there is no observation {self.observation!r:.40}")
        return self

    @pydantic.model_serializer(mode="wrap")
    def _as_stored(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if name != "challenge" or self.format > 1}

    @property
    def features(self) -> Any:
        """The keyword ``observation`` of ``train`` for what it sees."""
        return "shortlist" if (self.format, self.form) == (1, "shortlist") else self.observation

    def check_challenge(self, name: str, noun: str = "this policy") -> None:
        if self.challenge != name:
            raise InputError(f"{noun} was trained on {self.challenge}, and can't play {name}")


class PolicyFile:
    def __init__(self, description: Description, weights: Weights) -> None:
        self.description, self.weights = description, weights

    @cached_property
    def _wide(self) -> Weights:
        """In double precision, an episode's choices don't depend on how the rows of its batch are multiplied."""
        return {name: np.asfortranarray(array, np.float64) for name, array in self.weights.items()}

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
                if stored["format"] not in FORMATS:
                    raise InputError(
                        f"{path} has format {stored['format']!r:.20}; this aces-gym reads up to {FORMATS[-1]}"
                    )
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

    def check(self, game: Game) -> None:
        """Raise InputError unless it can play this network."""
        agent = self.agent(game, [np.random.default_rng(0)])
        agent.act_batch(np.zeros((1, game.observation_size_of(self.description.side)), np.int8))

    def agent(self, game: Game, rngs: Generators, deterministic: bool = True) -> FeatureAgent:
        one = self.description
        one.check_challenge(DEFAULT)
        memory = MEMORIES[one.side](game, len(rngs), one.features, one.actions, one.slots)
        return FeatureAgent(memory, self.chooser(rngs, deterministic))

    def chooser(self, rngs: Generators, deterministic: bool) -> Chooser:
        """For new episodes of a built-in form."""
        return partial(choose_where, partial(self._choose, deterministic, {}), rngs)

    def across(self, scenarios: Sequence[Scenario], rulebook: Rulebook, deterministic: bool = True) -> BuildAcross:
        """For a shortlist policy, whose choices don't depend on the padding."""
        self.description.check_challenge(DEFAULT)
        features = make_features(FeatureSpec(self.description.side, scenarios, "shortlist", rulebook=rulebook), 1)
        return lambda networks, rngs: FeatureAgent(features.begun_on(networks), self.chooser(rngs, deterministic))

    def _choose(
        self, deterministic: bool, kept: dict[str, Any], rngs: Generators, observations: Observations, masks: Masks
    ) -> Indices:
        """``kept`` holds a recurrent policy's state from step to step."""
        form, sizes = partial(FORMS[self.description.form], self._layer, np), (self.description.width, masks.shape[1])
        if self.description.form == "recurrent":
            (logits,), _, kept["state"] = form(observations[None], *sizes, kept.get("state"))
        else:
            logits, _ = form(observations, *sizes)
        return pick(logits, masks, None if deterministic else rngs)

    def _layer(self, name: str, inputs: Any, size: int, relu: bool) -> NDArray[np.float64]:
        weight = self._wide.get(f"{name}.weight")
        if weight is None or weight.shape != (size, inputs.shape[-1]):
            is_flat = self.description.features in FLAT
            advice = "; train with --form shortlist for a policy that plays any" if is_flat else ""
            raise InputError(f"its weights don't fit a network of this size{advice}")
        outputs = inputs.astype(np.float64, copy=False) @ weight.T
        outputs += self._wide[f"{name}.bias"]
        return rectified(np, outputs) if relu else outputs

    def _checksum(self) -> str:
        digest = hashlib.sha256(json.dumps(self.description.model_dump(mode="json"), sort_keys=True).encode())
        for name, array in sorted(self.weights.items()):
            digest.update(f"{name} {array.shape}".encode() + array.astype(array.dtype.newbyteorder("<")).tobytes())
        return digest.hexdigest()
