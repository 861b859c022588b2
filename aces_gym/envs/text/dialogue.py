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
        self._restoring, self._restore_wait = "", 0  # the host, and the steps that its restore still takes

    def prompt(self, observation: ArrayLike) -> str:
        """What became of the last reply, and the portable observation."""
        return f"{self._outcome}Step {self._step}. You see: {self.game.project(observation).text}."

    def parse(self, reply: str) -> int:
        """Read a ``reply`` as ``parse_action`` does, and count it. An action ends the step."""
        try:
            action = parse_action(self.game, reply)
        except UnparsableReplyError:
            self.reject()
            raise
        self.counters["replies"] += 1
        name = self.game.actions[action]
        if self._restore_wait:
            self._end_step(f"Your action, {name}, was ignored because a restore was under way.")
        else:
            verb, _, host = name.partition(" ")
            if verb == "restore" and host in self.game.hosts and self.game.rulebook.restore_steps > 1:
                self._restoring, self._restore_wait = host, self.game.rulebook.restore_steps
            self._end_step(f"You played: {name}.")
        return action

    def reject(self) -> None:
        """Count a reply that is not fit to be parsed, such as one that the token limit cut short."""
        self.counters["replies"] += 1
        self.counters["unparsable_replies"] += 1

    def forfeit(self, error: UnparsableReplyError) -> int:
        """Give the step up with the action that does nothing. The next prompt tells the model of the ``error``."""
        idle = next((verb for verb in HOSTLESS_VERBS if verb in self.game.actions), None)
        if idle is None:
            raise UnparsableReplyError(f"{error}, and this scenario has no action that does nothing")
        self.counters["forfeited_steps"] += 1
        self._end_step(f"Your reply could not be read, so you did nothing: {error}.")
        return self.game.action_index(idle)

    def _end_step(self, outcome: str) -> None:
        self._step += 1
        if self._restore_wait:
            self._restore_wait -= 1
            outcome += f" The restore of {self._restoring} {self._restore_progress()}."
        self._outcome = outcome + "\n"

    def _restore_progress(self) -> str:
        if not self._restore_wait:
            return "is done"
        ignored = "action" if self._restore_wait == 1 else f"{self._restore_wait} actions"
        return f"is under way, so your next {ignored} will be ignored"
