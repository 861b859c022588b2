"""Stand-ins for the challenge's ``CybORG``, its base agent and its vector wrappers, over the fast engine."""

import itertools
from collections import deque
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.protocol import Unplayable
from aces_gym.cage4.agents.actions import Action, Sleep, labelled
from aces_gym.cage4.agents.refusal import RawObservation, refuse
from aces_gym.cage4.columns import vector_size
from aces_gym.cage4.game import Game
from aces_gym.cage4.moves import ACTION, MESSAGE, MOVE_SHAPE, MoveEnv, message_numbers
from aces_gym.cage4.scenario import AGENTS, MESSAGE_BITS, PHASES

ByAgent = dict[str, Any]
Stepped = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]
_GAME = Game()
_OF_CYBORG = ("environment_controller", "scenario_generator", "np_random", "parallel_step", "step", "reset", "start")
_OF_A_WRAPPER = ("comms_policies", "policy")
# The official wrappers work from these, so a subclass that has its own would play another game.
_WORKINGS = frozenset(
    {
        *("hosts", "subnets", "_create_hardcoded_metadata", "_populate_action_space", "_apply_padding"),
        *("_get_init_obs_spaces", "_get_procesess", "_get_connections"),
        *("comms_policies", "_build_comms_policy", "_build_comms_policy_network"),
    }
)
_generators = itertools.count()


def _new_generator() -> np.random.Generator:
    """CybORG leaves these unseeded. Ours follow from the global generator, without drawing from it."""
    state: Any = np.random.get_state()
    return np.random.default_rng([*state[1][:8].tolist(), next(_generators)])


def _missing(owner: Any, name: str, known: tuple[str, ...]) -> NoReturn:
    if name in known or name in ("set_seed", "active_agents", "render") or name.startswith("get_"):
        refuse(f"CybORG's {name}")
    raise AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}")


class CybORG:
    """What ``wrap`` is given. Only the wrappers below can step it, and it queues their ``moves``."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        refuse("a CybORG of its own")

    def __getattr__(self, name: str) -> Any:
        _missing(self, name, _OF_CYBORG)

    @property
    def agents(self) -> list[str]:
        return list(AGENTS)

    @property
    def unwrapped(self) -> "CybORG":
        return self

    def get_message_space(self, agent: str) -> gym.Space[Any]:
        return gym.spaces.MultiBinary(MESSAGE_BITS)


class Simulation(CybORG):
    """It plays the study's episode beside the study's own env, since a wrapper is told the rewards."""

    def __init__(self) -> None:
        self.moves, self._env = deque[NDArray[np.int64]](), MoveEnv()
        self._seed: int | None = None  # until the first episode, a wrapper may do as it likes
        self._options, self._is_under_way = dict[str, Any](), False
        self.restart(None)

    def begin(self, settings: Any, seed: int) -> None:
        """Have the next reset begin this episode."""
        self._options, self._seed, self._is_under_way = vars(settings), seed, False
        self.is_reset = False
        self.moves.clear()

    def restart(self, seed: Any) -> None:
        if self._seed is not None and (seed is not None or self._is_under_way):
            raise Unplayable("its wrapper seeds CybORG, or resets it within an episode; the study sets each episode")
        self.is_reset = True
        self.vectors, _ = self._env.reset(seed=self._seed or 0, options=self._options)
        self.masks = {agent: mask.tolist() for agent, mask in self._env.masks_by_agent().items()}

    def play(self, move: NDArray[np.int64]) -> tuple[float, bool]:
        self.vectors, reward, _, is_over, _ = self._env.step(move)
        self._is_under_way = not is_over
        self.moves.append(move)
        return reward, is_over


class BaseAgent:
    def __init__(self, name: Any, np_random: Any = None) -> None:
        self.name, self.np_random = name, _new_generator() if np_random is None else np_random

    def __repr__(self) -> str:
        return type(self).__name__


class ConstantAgent(BaseAgent):
    def __init__(self, action: Action, name: Any = None) -> None:
        super().__init__(name)
        self.action = action

    def get_action(self, observation: Any, action_space: Any) -> Action:
        return self.action


class SleepAgent(ConstantAgent):
    def __init__(self, name: Any = None, **keywords: Any) -> None:
        super().__init__(Sleep(), name)


class BaseWrapper:
    def __init__(self, env: Any = None) -> None:
        self.env, self.agents = env, [] if env is None else env.agents

    def __getattr__(self, name: str) -> Any:
        _missing(self, name, ("step", "reset", *_OF_A_WRAPPER))

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def get_message_space(self, agent: str) -> Any:
        return self.env.get_message_space(agent)


class BlueFlatWrapper(BaseWrapper):
    """Its attributes have the official names, since subclasses use them, or else names that no subclass can meet."""

    def __init__(self, env: Any, pad_spaces: bool = False, *args: Any, **keywords: Any) -> None:
        if not isinstance(env, Simulation):
            refuse(f"a {type(env).__name__} between CybORG and its vector wrapper")
        super().__init__(env)
        self.possible_agents, self._pad_spaces = self.agents, pad_spaces
        self.__game, self.__simulation = Game(pad_spaces), env
        short, long = (gym.spaces.MultiDiscrete([len(PHASES), *[2] * (vector_size(zones) - 1)]) for zones in (1, 3))
        self._short_obs_space, self._long_obs_space = short, long
        self._observation_space = {one: long if self.__game.subnet_rows(one) > 1 else short for one in AGENTS}
        self.__spaces = {
            one: gym.spaces.Discrete(len(self.__game.actions[one]), seed=_new_generator()) for one in AGENTS
        }
        self.__list_actions()

    def reset(self, agent: Any = None, seed: Any = None) -> tuple[ByAgent, ByAgent]:
        kinds = type(self).__mro__
        subclasses = kinds[: kinds.index(BlueFlatWrapper)]
        if replaced := _WORKINGS & set(vars(self)).union(*map(vars, subclasses)):
            refuse(f"a vector wrapper with its own {min(replaced)}")
        self.__simulation.restart(seed)
        self.agents = self.possible_agents
        self.__list_actions()
        return self.__observations(), self.__infos()

    def step(self, actions: Any = None, messages: Any = None, **keywords: Any) -> Stepped:
        if used := [name for name, value in keywords.items() if value]:
            refuse(f"CybORG's {used[0]}")
        move = np.zeros(MOVE_SHAPE, np.int64)
        actions, messages = actions or {}, messages or {}
        if unknown := [name for name in actions if name not in AGENTS]:
            raise Unplayable(f"there is no agent {unknown[0]!r:.60}")
        for index, agent in enumerate(AGENTS):
            move[ACTION, index] = self.__index(agent, actions.get(agent, Sleep()))
            if agent in messages:
                move[MESSAGE, index] = message_numbers(messages[agent].astype(bool), ())
        reward, is_over = self.__simulation.play(move)
        self.agents = [] if is_over else list(AGENTS)
        rewards, ends = dict.fromkeys(AGENTS, int(reward)), dict.fromkeys(AGENTS, is_over)
        return self.__observations(), rewards, ends, ends.copy(), self.__infos()

    def observation_change(self, agent_name: str, observation: Any) -> NDArray[np.int64]:
        vector = self.__simulation.vectors[agent_name]
        padded = np.zeros(vector_size(self.__game.subnet_rows(agent_name)), np.int64)
        padded[: len(vector)] = vector
        return padded

    def observation_space(self, agent_name: str) -> Any:
        return self._observation_space[agent_name]

    def observation_spaces(self) -> ByAgent:
        return {agent: self.observation_space(agent) for agent in AGENTS}

    def action_space(self, agent_name: str) -> Any:
        return self.__spaces[agent_name]

    def action_spaces(self) -> ByAgent:
        return {agent: self.action_space(agent) for agent in AGENTS}

    def get_action_space(self, agent: str) -> dict[str, list[Any]]:
        return self._action_space[agent]

    def actions(self, agent_name: str) -> list[Action]:
        return self._action_space[agent_name]["actions"]

    def action_labels(self, agent_name: str) -> list[str]:
        return self._action_space[agent_name]["labels"]

    def action_mask(self, agent_name: str) -> list[bool]:
        return self._action_space[agent_name]["mask"]

    def hosts(self, agent_name: str) -> list[str]:
        return sorted([*_GAME.hosts[agent_name], *(f"{subnet}_router" for subnet in _GAME.subnets[agent_name])])

    def subnets(self, agent_name: str) -> list[str]:
        return list(_GAME.subnets[agent_name])

    @property
    def is_padded(self) -> bool:
        return self._pad_spaces

    def __list_actions(self) -> None:
        self._action_space: dict[str, dict[str, list[Any]]] = {}
        for agent, names in self.__game.actions.items():
            mask = self.__simulation.masks[agent] + [False] * (len(names) - len(_GAME.actions[agent]))
            actions, labels = zip(*map(labelled, itertools.repeat(agent), names, mask), strict=True)
            self._action_space[agent] = {"actions": list(actions), "labels": list(labels), "mask": mask}

    def __index(self, agent: str, action: Any) -> int:
        """As in the official wrappers, a number is looked up in the list of objects."""
        if not isinstance(action, Action):
            try:
                action = self._action_space[agent]["actions"][action]
            except (TypeError, IndexError):
                raise Unplayable(f"invalid action: {agent} gave {action!r:.60}") from None
        return action.index_in(agent, _GAME.actions[agent], self.__simulation.masks[agent])

    def __observations(self) -> ByAgent:
        return {agent: self.observation_change(agent, RawObservation()) for agent in AGENTS}

    def __infos(self) -> ByAgent:
        return {agent: {"action_mask": self._action_space[agent]["mask"]} for agent in AGENTS}


class BlueEnterpriseWrapper(BlueFlatWrapper):
    def reset(self, agent: Any = None, seed: Any = None, *args: Any, **keywords: Any) -> tuple[ByAgent, ByAgent]:
        return super().reset(agent, seed)

    def step(self, actions: Any = None, messages: Any = None) -> Stepped:  # type: ignore[override]
        if actions and "actions" in actions:
            actions, messages = actions["actions"], actions.get("messages", messages)
        return super().step(actions, messages)

    @property
    def long_observation_space(self) -> Any:
        return self._long_obs_space

    @property
    def short_observation_space(self) -> Any:
        return self._short_obs_space


class EnterpriseMAE(BlueEnterpriseWrapper):
    def step(self, action_dict: Any = None, messages: Any = None) -> Stepped:  # type: ignore[override]
        observations, rewards, terminated, truncated, infos = BlueFlatWrapper.step(self, action_dict, messages)
        terminated["__all__"], truncated["__all__"] = False, truncated[AGENTS[0]]
        return observations, rewards, terminated, truncated, infos
