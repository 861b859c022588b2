"""The native batch as a Stable-Baselines3 ``VecEnv``."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from aces_gym.engines.seeds import SEED_BITS
from aces_gym.envs.batch import Cage2VectorEnv
from aces_gym.envs.core import EnvCore, info_of, row_of
from aces_gym.envs.episode import Score
from aces_gym.envs.features.protocol import Observations
from aces_gym.envs.mixture import MIXABLE, Mixture, MixtureSpec
from aces_gym.envs.players import Opponent
from aces_gym.errors import InputError, SimulationError
from aces_gym.scenario.settings import SETTINGS, check_choice, check_count

_SHARED = ("render_mode", "spec", "engine_name", "scenarios", "slots")
_UNMIXABLE = SETTINGS.keys() - MIXABLE.keys()


class Cage2SB3Env(VecEnv):
    """Plays what SB3's ``DummyVecEnv`` plays over single envs in a ``Monitor``, without Python for each of them.

    ``get_attr`` and ``env_method`` answer for each sub-env as a single env would, for the names in ``_SHARED`` and
    for ``episode``, ``score``, ``truth``, ``game``, ``action_names``, ``project`` and ``action_masks``. ``batch`` is
    the Gymnasium vector env inside.

    ``set_attr`` of a setting, of ``blue`` or of the ``mixture`` holds from each sub-env's next episode.
    """

    def __init__(
        self,
        batch: Cage2VectorEnv,
        seed: int | None = None,
        with_agents: Callable[[MixtureSpec, Sequence[Opponent]], MixtureSpec] = lambda spec, _: spec,
    ) -> None:
        """``with_agents`` loads the agents that a mixture names, apart from the opponents that the env has."""
        if batch.metadata["autoreset_mode"] is not AutoresetMode.NEXT_STEP:
            raise InputError("an SB3 env resets in its own way; leave autoreset_mode out")
        self.batch, self._start_time = batch, time.time()
        self._side, self._with_agents = batch._side, with_agents
        self._mixtures = [self._core.mixture] * batch.num_envs  # of each sub-env's next episodes
        self._fixed = [frozenset[str]()] * batch.num_envs  # what those have from ``set_attr``, each with one value
        self._changes: dict[int, dict[str, Any]] = {}  # the sub-envs that have some, with their reset options
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        if seed is not None:
            self.seed(seed)

    @property
    def _core(self) -> EnvCore:
        return self.batch._core

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Gives the seeds of the next reset. With SB3's ``seed + i``, runs seeded 0 and 1 would share most games."""
        root = super().seed()[0] if seed is None else check_count("seed", seed, 0)
        children = np.random.SeedSequence(root).spawn(self.num_envs)
        self._seeds = [int(child.generate_state(1, np.uint64)[0]) >> (64 - SEED_BITS) for child in children]
        return list(self._seeds)

    def reset(self) -> Observations:
        for game, options in enumerate(self._options):
            for name in options.keys() & self._fixed[game]:
                self.set_attr(name, options[name], game)
            others = {name: value for name, value in options.items() if name not in self._fixed[game]}
            self._changes[game] = self._changes.get(game, {}) | others
        self._begin(range(self.num_envs), self._seeds)
        self._reset_seeds()
        self._reset_options()
        observations = self._core.observe()[self._side]
        self.reset_infos = self._flat_infos()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        try:
            observations, rewards, _, ends, _ = self.batch.step(self._actions)
        except SimulationError:
            self._restart_ended()
            raise
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": ended} for ended in ends.tolist()]
        if self.batch._has_flat_info:
            infos = [info | flat for info, flat in zip(infos, self._flat_infos(), strict=True)]
        if ends.any():
            seconds = round(time.time() - self._start_time, 6)
            scores, lengths = self.batch.scores[ends].tolist(), self.batch.steps_taken[ends].tolist()
            for game, row, length in zip(np.flatnonzero(ends).tolist(), scores, lengths, strict=True):
                score = Score(*row)
                infos[game].setdefault("score", score._asdict())
                infos[game].update(
                    terminal_observation=row_of(observations, game),
                    episode={"r": score.total, "l": length, "t": seconds},
                )
            observations = self._restart_ended()
            if self.batch._has_flat_info:
                self.reset_infos = [
                    new if ended else old
                    for new, old, ended in zip(self._flat_infos(), self.reset_infos, ends, strict=True)
                ]
        return observations, rewards.astype(np.float32), ends, infos

    def action_masks(self) -> NDArray[np.bool_]:
        return self.batch.action_masks()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        games = list(self._get_indices(indices))
        if attr_name in _SHARED:
            return [getattr(self.batch, attr_name)] * len(games)
        if attr_name == "episode":
            return [self.batch.episode(game) for game in games]
        if attr_name in SETTINGS:
            return [getattr(self.batch.episode(game).settings, attr_name) for game in games]
        if attr_name == "game":
            return [self.batch.game_of(game) for game in games]
        if attr_name == "action_names":
            return [self.batch.action_names_of(game) for game in games]
        if attr_name == "project":
            return [partial(self.batch.project, index=game) for game in games]
        if attr_name == "score":
            return [Score(*row) for row in self.batch.scores[games].tolist()]
        if attr_name == "truth":
            return [lambda game=game: self.batch.truth(game) for game in games]
        if attr_name == "action_masks":
            return [lambda game=game: self.action_masks()[game] for game in games]
        raise AttributeError(f"a sub-env of the native batch has no attribute {attr_name!r}")

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """A value is checked now, and holds from each of these sub-envs' next episode."""
        check_choice("the attribute to set", attr_name, (*SETTINGS, "mixture", "blue"))
        games = list(self._get_indices(indices))
        options = {attr_name: SETTINGS[attr_name].checked(attr_name, value)} if attr_name in _UNMIXABLE else {}
        if attr_name == "rules" and (value == "repaired") != self._core.first_settings.rulebook.is_repaired:
            raise InputError(
                "the repaired rules change an env's features, so switching to or from them takes a new env"
            )
        before = {game: (self._mixtures[game], self._fixed[game]) for game in games}
        after = {old: self._changed(*old, attr_name, value) for old in dict.fromkeys(before.values())}
        for game, old in before.items():
            self._mixtures[game], self._fixed[game] = after[old]
            self._changes[game] = self._changes.get(game, {}) | options

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any) -> list[Any]:
        if method_name == "action_masks":  # called before every step, so all at once
            return list(self.action_masks()[list(self._get_indices(indices))])
        return [method(*args, **keywords) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # Only then does `evaluate_policy` read the `episode` info, and not rewards that a wrapper may have scaled.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        frames = self.batch.render() if self.render_mode == "rgb_array" else None
        if not frames:
            return [None] * self.num_envs
        size = np.max([frame.shape for frame in frames], axis=0)  # SB3 tiles only pictures of one size
        return [np.pad(frame, [(0, more) for more in size - frame.shape], constant_values=255) for frame in frames]

    def render(self, mode: str | None = None) -> Any:
        return "\n".join(self.batch.render() or ()) if self.render_mode == "ansi" else super().render(mode)

    def _changed(
        self, mixture: Mixture, fixed: frozenset[str], name: str, value: Any
    ) -> tuple[Mixture, frozenset[str]]:
        """To set what a mixture can draw is to draw it from one value, until a new mixture names it."""
        if name in _UNMIXABLE:
            return mixture, fixed
        known = self._core.players.opponents
        if name != "mixture":
            spec = {**mixture.spec, **self._with_agents({name: [value]}, known)}
            return self._core.checked_mixture(spec), fixed | {name}
        if not isinstance(value, Mapping | None):
            return self._core.checked_mixture(value), fixed  # which says why not
        new = self._with_agents(value or {}, known)
        kept = {key: levels for key, levels in mixture.spec.items() if key in fixed or key == "blue"}
        return self._core.checked_mixture({**kept, **new}), fixed.difference(new)

    def _restart_ended(self) -> Observations:
        if self._changes and (ended := self._core.ended) is not None:
            self._begin([game for game in self._changes if ended[game]], [None] * self.num_envs)
        return self.batch.restart_ended()

    def _begin(self, games: Iterable[int], seeds: Sequence[int | None]) -> None:
        """Reset these sub-envs. Those with equal changes are reset together."""
        waiting = {game: (self._changes.pop(game), self._mixtures[game]) for game in sorted(games)}
        while waiting:
            options, mixture = change = next(iter(waiting.values()))
            group = [game for game, other in waiting.items() if other == change]
            self._core.reset(group, [seeds[game] for game in group], options, mixture)
            waiting = {game: other for game, other in waiting.items() if other != change}

    def _flat_infos(self) -> list[dict[str, Any]]:
        infos = self._core.infos(self._side, is_flat=True) if self.batch._has_flat_info else {}
        return [info_of(infos, game) for game in range(self.num_envs)]

    def close(self) -> None:
        self.batch.close()
