"""The env with text in and text out."""

import string
from typing import Any, SupportsFloat

import gymnasium as gym

from aces_gym.envs.game import Game
from aces_gym.envs.single import Cage2Env
from aces_gym.envs.text.dialogue import Dialogue
from aces_gym.envs.text.instructions import briefing, tool_schema
from aces_gym.envs.text.phrases import UnparsableReplyError
from aces_gym.envs.text.replies import MAX_REPLY_LENGTH
from aces_gym.errors import InputError

_ROOM_FOR_OUTCOME, _ROOM_FOR_HOST = 1000, 50  # characters in a prompt, apart from the hosts' names


class TextEnv(gym.Wrapper[str, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Wraps a single env that has the challenge's own spaces. ``briefing`` and ``tool`` are for the model.

    An observation is a ``Dialogue`` prompt, and an action is the model's whole reply. A step's info has ``action``,
    the name of what was chosen, ``parse_error``, which is empty if all was well, and the episode's ``counters``.

    An unparsable reply costs its step, in which blue does nothing, and the next observation says why.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        inner = getattr(env, "unwrapped", None)
        if not isinstance(inner, Cage2Env):
            raise InputError(f"TextEnv wraps one aces_gym/Cage2-v0 env, not {env!r:.60}")
        first = Game(inner.scenarios[0], inner.slots)
        spaces = gym.spaces.MultiBinary(first.observation_size), gym.spaces.Discrete(len(first.actions))
        if (env.observation_space, env.action_space) != spaces:
            raise InputError("TextEnv needs the challenge's own observations and actions; leave their options out")
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        longest = max(sum(len(name) + _ROOM_FOR_HOST for name in one.host_names) for one in inner.scenarios)
        self.observation_space = gym.spaces.Text(_ROOM_FOR_OUTCOME + longest, charset=string.printable)
        self._inner, self._dialogue = inner, Dialogue(Game(first.scenario))
        self._replies = self.action_space = _Replies(self._dialogue.game.actions)

    @property
    def game(self) -> Game:
        """Of the episode's network and rulebook, without padding: a model is told only of hosts that exist."""
        played, told = self._inner.game, self._dialogue.game
        if told.scenario is played.scenario and told.rulebook == played.rulebook:
            return told
        return Game(played.scenario, rulebook=played.rulebook)

    @property
    def briefing(self) -> str:
        """What to tell the model before this episode."""
        return briefing(self.game)

    @property
    def tool(self) -> dict[str, Any]:
        """This episode's ``tool_schema``."""
        return tool_schema(self.game)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Begin an episode, with the ``seed`` and ``options`` of the env inside. Gives the first prompt."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._dialogue = Dialogue(self.game)
        self._replies.actions = self.game.actions
        return self._prompt(observation), info

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        """Play the ``action`` that this reply names."""
        try:
            index, problem = self._dialogue.parse(action), ""
        except UnparsableReplyError as error:
            index, problem = self._dialogue.forfeit(error), str(error)
        name = self._dialogue.game.actions[index]
        observation, reward, terminated, truncated, info = self.env.step(self._inner.game.action_index(name))
        told = {"action": name, "parse_error": problem, "counters": dict(self._dialogue.counters)}
        return self._prompt(observation), reward, terminated, truncated, info | told

    def _prompt(self, observation: Any) -> str:
        return self._dialogue.prompt(observation[: self._dialogue.game.observation_size])


class _Replies(gym.spaces.Text):
    """Models write any character. A sample is an action's name, since random letters would never parse."""

    def __init__(self, actions: tuple[str, ...]) -> None:
        super().__init__(MAX_REPLY_LENGTH, min_length=0, charset=string.printable)
        self.actions = actions

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            return self.actions[self.np_random.integers(len(self.actions))]
        return super().sample(mask, probability)
