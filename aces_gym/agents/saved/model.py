"""A saved Stable-Baselines3 model as an agent."""

import inspect
import pickle
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from aces_gym.agents.choosing import FeatureAgent, choose_by_parts
from aces_gym.agents.saved import archive, training
from aces_gym.agents.saved.wrapped import Wrap, WrappedAgent, check_blind_to_rewards
from aces_gym.envs import Game, Memory
from aces_gym.envs.features.memory import MEMORIES
from aces_gym.envs.features.protocol import FLAT
from aces_gym.envs.spaces import spaces_for, with_masks
from aces_gym.errors import InputError
from aces_gym.scenario.actions import Side


class SavedModel:
    """A model from ``model.save``. Loading it runs code from the file, as in SB3 itself."""

    def __init__(
        self,
        path: Path,
        env: Mapping[str, Any] | None,
        wrap: Wrap | None,
        normalize: str | Literal[False] | None,
        side: Side,
        deterministic: bool = True,
    ) -> None:
        if not isinstance(deterministic, bool):
            raise InputError(f"deterministic must be true or false, not {deterministic!r}")
        saved, weights = _load(path)
        self._build = partial(_build_policy, saved, weights)
        policy = self._build(saved["observation_space"], saved["action_space"])
        training.check_side(policy, side)
        can_sample = hasattr(policy, "get_distribution") and isinstance(policy.action_space, spaces.Discrete)
        if not deterministic and (not can_sample or hasattr(policy, "lstm_actor")):
            raise InputError("only a feed-forward actor-critic model, such as PPO's, can be sampled from")
        self._policy, self._wrap, self._deterministic, self._is_stated = policy, wrap, deterministic, env is not None
        self.masked = "action_masks" in inspect.signature(policy.predict).parameters
        self._options = training.env_options(policy, env, wrapped=wrap is not None)
        self._side = self._options["side"] = side
        self._has_unknown_mask = self.masked and env is None and not training.had_our_masks(saved)
        self._statistics = _load_statistics(Path(normalize), policy) if normalize else None
        training.check_normalization(saved, self._statistics, is_stated=normalize is not None, wrapped=wrap is not None)
        facts = [f"{name} {self._options[name]}" for name in training.FEATURES]
        if side == "red":  # which has one set of actions, and no memory beside its bits
            facts = ["red's bits"] if self._options["observation"] in FLAT else facts[:1]
        self._space = self._options.get("space", "bits")
        self._slots: int | None = self._options.get("slots")
        self._widened: dict[int, Any] = {}
        facts += [f"slots {self._slots}"] if self._slots else []
        facts += [
            "masked" if self.masked else "unmasked",
            *([f"normalize {Path(normalize).name}"] if normalize else []),
        ]
        self.played_as = ", ".join([*facts, "deterministic" if deterministic else "sampled"])

    def check(self, game: Game) -> None:
        """Raise InputError unless the model can be played on this network as it was trained."""
        policy = self._policy_for(game)
        if self._wrap:
            training.check_wrapped(policy, self.agent(game, np.random.default_rng(0)).env, self._has_unknown_mask)
            check_blind_to_rewards(game, self._options, self._wrap)
        else:
            training.check_fit(
                policy, game, self._memory(game, 1), self._space, self._is_stated, self._has_unknown_mask
            )

    def agent(self, game: Game, rng: Any) -> Any:
        """A batch agent, unless the model has a ``wrap``."""
        choose = partial(self._choose, self._policy_for(game))
        if self._wrap:
            seed = rng.bit_generator.seed_seq.entropy
            return WrappedAgent(game, self._options, self._wrap, self.masked, partial(choose, rngs=[rng]), seed)
        return FeatureAgent(self._memory(game, len(rng)), partial(choose_by_parts, choose, rng, {}))

    def _choose(
        self, policy: Any, inputs: Any, masks: Any, state: Any, rngs: Sequence[np.random.Generator]
    ) -> tuple[Any, Any]:
        """The actions for one observation or for rows of them, and the next state of a recurrent model."""
        if self._space == "masked" and not self._wrap:
            inputs = with_masks(inputs, masks)
        inputs = self._statistics.normalize_obs(inputs) if self._statistics else inputs
        more = {"action_masks": masks} if self.masked else {}
        if self._deterministic:
            return policy.predict(inputs, state, deterministic=True, **more)
        tensor, has_rows = policy.obs_to_tensor(inputs)
        probs = policy.get_distribution(tensor, **more).distribution.probs.detach().numpy().astype(float)
        actions = [rng.choice(len(row), p=row / row.sum()) for rng, row in zip(rngs, probs, strict=False)]
        return actions if has_rows else actions[0], None

    def _memory(self, game: Game, count: int) -> Memory:
        slots = self._slots and max(self._slots, len(game.scenario.hosts))
        return MEMORIES[self._side](game, count, self._options["observation"], self._options["actions"], slots)

    def _policy_for(self, game: Game) -> Any:
        """For more hosts than it has slots, the policy is built anew. Its weights fit only if hosts share them."""
        hosts = len(game.scenario.hosts)
        if not self._slots or hosts <= self._slots:
            return self._policy
        if hosts not in self._widened:
            refusal = f"it was trained with {self._slots} slots, and this network has {hosts} hosts"
            if self._options["observation"] != "graph" or self._wrap or self._statistics:
                raise InputError(f"{refusal}. Only a graph model without wrap and normalize can play more")
            memory = self._memory(game, 1)
            try:
                policy = self._build(*spaces_for(memory.features, {}))
                quiet = memory.observe(np.zeros((1, game.observation_size_of(self._side)), np.int8))
                self._choose(policy, quiet, memory.masks(), None, [np.random.default_rng(0)])
            except (RuntimeError, ValueError, IndexError):
                raise InputError(f"{refusal}. To play more, its policy must share its weights between hosts") from None
            self._widened[hosts] = policy
        return self._widened[hosts]


def _load(path: Path) -> tuple[dict[str, Any], Any]:
    try:
        from stable_baselines3.common.save_util import load_from_zip_file
    except ImportError:
        raise InputError("a saved model needs Stable-Baselines3: install aces-gym with the extra 'train'") from None
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    saved = archive.read_attributes(path)
    _, parameters, _ = load_from_zip_file(path, load_data=False, device="cpu")
    saved["policy_kwargs"], weights = archive.without_shared_layers(saved["policy_kwargs"], parameters["policy"])
    return saved, weights


def _build_policy(saved: Mapping[str, Any], weights: Any, observed: spaces.Space[Any], acted: spaces.Space[Any]) -> Any:
    options = {key: value for key, value in saved["policy_kwargs"].items() if key != "device"}
    options |= {"use_sde": True} if saved.get("use_sde") else {}  # which SB3 keeps outside the policy's keywords
    schedule = [] if training.is_ars(saved) else [lambda _: 0.0]
    policy = saved["policy_class"](observed, acted, *schedule, **options)
    policy.load_state_dict(archive.with_both_extractors(weights, policy.state_dict()))
    policy.set_training_mode(False)
    return policy


def _load_statistics(path: Path, policy: Any) -> Any:
    from stable_baselines3.common.vec_env import VecNormalize

    try:
        statistics = archive.unpickle(path.read_bytes())
    except (pickle.UnpicklingError, EOFError):
        statistics = None
    if not isinstance(statistics, VecNormalize):
        raise InputError(f"normalize: {path.name} is not a file that VecNormalize.save wrote")
    if statistics.observation_space != policy.observation_space:
        raise InputError(f"normalize: {path.name} is for other observations than the model's")
    return statistics
