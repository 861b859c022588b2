"""One episode's exchange with a model, and the count of what went wrong in it."""

from numpy.typing import ArrayLike

from aces_gym.envs.game import Game
from aces_gym.envs.text.phrases import UnparsableReplyError
from aces_gym.envs.text.replies import parse_action
from aces_gym.scenario.actions import HOSTLESS_VERBS


class Dialogue:
    """For each step, ``prompt`` and then ``parse``, as often as the model may try, and ``forfeit`` if all tries fail.

    ``counters`` has ``replies``, ``unparsable_replies`` and ``forfeited_steps``. An agent shows them in its results
    by making them its own ``counters``.
    """

    def __init__(self, game: Game) -> None:
        self.game = game
        self.counters = {"replies": 0, "unparsable_replies": 0, "forfeited_steps": 0}
        self._step = 1
        self._outcome = ""

    def prompt(self, observation: ArrayLike) -> str:
        """What became of the last reply, and the portable observation."""
        return f"{self._outcome}Step {self._step}. You see: {self.game.project(observation).text}."

    def parse(self, reply: str) -> int:
        """``parse_action``, counted. An action ends the step."""
        try:
            action = parse_action(self.game, reply)
        except UnparsableReplyError:
            self.reject()
            raise
        self.counters["replies"] += 1
        self._end_step(f"You played: {self.game.actions[action]}.")
        return action

    def reject(self) -> None:
        """Count a reply that is not fit to be parsed, such as one that the token limit cut short."""
        self.counters["replies"] += 1
        self.counters["unparsable_replies"] += 1

    def forfeit(self, error: UnparsableReplyError) -> int:
        """Give the step up: the action that does nothing. The next prompt tells the model why."""
        idle = next((verb for verb in HOSTLESS_VERBS if verb in self.game.actions), None)
        if idle is None:
            raise UnparsableReplyError(f"{error}, and this scenario has no action that does nothing")
        self.counters["forfeited_steps"] += 1
        self._end_step(f"Your reply could not be read, so you did nothing: {error}.")
        return self.game.action_index(idle)

    def _end_step(self, outcome: str) -> None:
        self._step += 1
        self._outcome = outcome + "\n"
