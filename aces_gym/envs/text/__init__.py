"""The game as text, for language models. All but ``TextEnv`` works from a ``Game``, as an agent must."""

from aces_gym.envs.text.dialogue import Dialogue
from aces_gym.envs.text.instructions import briefing, tool_schema
from aces_gym.envs.text.phrases import UnparsableReplyError
from aces_gym.envs.text.replies import parse_action
from aces_gym.envs.text.wrapper import TextEnv

__all__ = ["Dialogue", "TextEnv", "UnparsableReplyError", "briefing", "parse_action", "tool_schema"]
