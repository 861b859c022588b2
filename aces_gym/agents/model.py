"""A saved Stable-Baselines3 model as a batch agent."""

import inspect
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from aces_gym.envs import Game, Memory
from aces_gym.envs.game import BITS_PER_HOST
from aces_gym.envs.memory import ActionKind, ObservationKind
from aces_gym.errors import InputError

# A matrix product can round differently at another size, and a near tie then goes the other way. So the network always
# sees this many rows, and an episode does not depend on how many others share its batch.
ROWS = 128


def load_model_agent(path: Path, deterministic: bool = True) -> type:
    """The batch agent class for a model from ``model.save``. Loading a model runs code from it, as in SB3 itself.

    The observation and action options are those whose spaces the model has. A ``MaskablePPO`` model gets its masks.
    """
    if not isinstance(deterministic, bool):
        raise InputError(f"deterministic must be true or false, not {deterministic!r}")
    policy = _load_policy(path)
    takes = inspect.signature(policy.predict).parameters
    if not deterministic and (not hasattr(policy, "get_distribution") or hasattr(policy, "lstm_actor")):
        raise InputError(f"{path.name}: only a feed-forward actor-critic model, such as PPO's, can be sampled from")

    class ModelAgent:
        def __init__(self, game: Game, rngs: Sequence[np.random.Generator]) -> None:
            self._rngs = rngs
            self._memory = _memory_for(policy, path, game, len(rngs))
            self._played: NDArray[np.int64] | None = None
            self._states: dict[int, Any] = {}  # of a recurrent model

        def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
            if self._played is not None:
                self._memory.record(self._played, observations)
            inputs, masks = self._memory.observe(observations), self._memory.masks()
            chosen = [self._choose(first, inputs, masks) for first in range(0, len(inputs), ROWS)]
            self._played = self._memory.translate(np.concatenate(chosen).astype(np.int64))
            return self._played.copy()

        def _choose(self, first: int, inputs: NDArray[np.int8], masks: NDArray[np.bool_]) -> NDArray[Any]:
            rngs = self._rngs[first : first + ROWS]
            rows = first + np.arange(ROWS) % len(rngs)
            more = {"action_masks": masks[rows]} if "action_masks" in takes else {}
            if deterministic:
                actions, self._states[first] = policy.predict(
                    inputs[rows], self._states.get(first), deterministic=True, **more
                )
                return np.asarray(actions[: len(rngs)])
            distribution = policy.get_distribution(policy.obs_to_tensor(inputs[rows])[0], **more).distribution
            odds = distribution.probs.detach().numpy().astype(float)
            return np.array([rng.choice(len(row), p=row / row.sum()) for rng, row in zip(rngs, odds, strict=False)])

    return ModelAgent


def _load_policy(path: Path) -> Any:
    try:
        from stable_baselines3.common.save_util import load_from_zip_file
    except ImportError:
        raise InputError("a saved model needs Stable-Baselines3: install aces-gym with the extra 'train'") from None
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        data, parameters, _ = load_from_zip_file(path, device="cpu")
    except ValueError:
        data = None
    if not data or "policy_class" not in data:
        raise InputError(f"{path.name} is not a model that Stable-Baselines3 saved")
    options = {key: value for key, value in data["policy_kwargs"].items() if key != "device"}
    policy = data["policy_class"](data["observation_space"], data["action_space"], lambda _: 0.0, **options)
    policy.load_state_dict(parameters["policy"])
    policy.set_training_mode(False)
    return policy


def _memory_for(policy: Any, path: Path, game: Game, count: int) -> Memory:
    observed = policy.observation_space
    if observed == spaces.Box(-1, 1, (BITS_PER_HOST * len(game.hosts),)):  # how CybORG's own wrapper declares its bits
        observed = spaces.MultiBinary(BITS_PER_HOST * len(game.hosts))
    memories = [Memory(game, count, *kinds) for kinds in product(get_args(ObservationKind), get_args(ActionKind))]
    fitting = [
        memory
        for memory in memories
        if observed == spaces.MultiBinary(memory.observation_size)
        and policy.action_space == spaces.Discrete(len(memory.action_names))
    ]
    if len(fitting) != 1:
        raise InputError(
            f"{path.name} has the spaces {policy.observation_space} and {policy.action_space}, which fit "
            f"{'several' if fitting else 'none'} of this scenario's observation and action options; "
            "a model that was trained behind a wrapper needs an agent class that applies it"
        )
    return fitting[0]
