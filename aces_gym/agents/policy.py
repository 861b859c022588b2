"""Drives any kind of agent in one way, and checks what it gives back."""

import operator
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.challenge import ChallengeAdapter
from aces_gym.agents.libraries import is_library
from aces_gym.agents.loading import AgentFactory
from aces_gym.agents.protocol import TRUE_STATE_READS, Unplayable
from aces_gym.envs.events import Event
from aces_gym.envs.single import checked_action
from aces_gym.errors import AcesGymError, InputError
from aces_gym.files.redaction import public_notes
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import check_choice

MAX_COUNTERS = 32
Counters = dict[str, int]
Notes = list[str | None]  # by step, up to the last that has one
_MAY_SEE_CYBORG = "; if it needs CybORG's own observations and actions, give it with sees: cyborg"


class AgentError(AcesGymError):
    """The agent raised, or gave something that can't be used. Its episode has no score."""


class Policy:
    """Drives the agents that ``factory`` builds, as ``side`` in ``game``.

    Call ``begin``, then ``act`` for each step, then ``end``. Each raises only ``AgentError``. Unless ``batched``, it
    plays one episode at a time. If it ``lasts``, one agent plays all its episodes.
    """

    def __init__(self, factory: AgentFactory, game: Any, side: Side = "blue") -> None:
        check_choice("side", side, SIDES)
        self._side, self._count = side, 1
        self._agent: Any = None
        self._steps, self._notes = 0, dict[int, Notes]()
        self._is_playing = self._has_acted = False
        self.batched, self.lasts, self.sees_cyborg = factory.batched, factory.lasts, factory.sees_cyborg
        self._build, self._check, self.shown = factory.build, factory.check, factory.shown
        self.move_to(game)

    def __getstate__(self) -> dict[str, Any]:
        """An agent that lasts is never built again, and what built it can't be pickled."""
        return vars(self) | ({"_build": None} if self.lasts and self._agent else {})

    def move_to(self, game: Any) -> None:
        """Play the next episodes in this ``game``. Raises InputError if the agent is known not to fit it."""
        if self._check:
            self._check(game)
        self.game, self._action_count = game, len(game.red_actions if self._side == "red" else game.actions)

    def prepare(self) -> None:
        """Have an agent that lasts ready for its next episode: built, and told if its last one was cut short."""
        if self._agent is None:
            self._agent = guarded(self._build)
            self._built_with = self._own_counters()
        elif self._is_playing:
            self.end()

    def begin(self, seeds: Sequence[int | np.random.Generator]) -> None:
        """Begin an episode for each of the ``seeds``. Unless the agent lasts, a new one is built for them."""
        self._count, self._steps, self._notes = len(seeds), 0, {}
        if self.lasts:
            self.prepare()
            guarded(lambda: self._agent.begin(self.game))
            self._is_playing, self._begun_with = True, self._own_counters()
        else:
            rngs = [np.random.default_rng(seed) for seed in seeds]
            self._agent = None  # so that two large agents are never in memory at once
            self._agent = guarded(lambda: self._build(self.game, rngs if self.batched else rngs[0]))

    def tell(self, event: Event) -> None:
        """Pass the next ``event`` of the game to an agent that ``sees_cyborg``."""
        guarded(lambda: self._agent.tell(event))

    def act(self, observations: Any) -> NDArray[np.int64]:
        """Give an action for each row of ``observations``."""
        if not self.batched:
            return np.array([self.choose(observations[0])])
        actions = guarded(lambda: np.asarray(self._agent.act_batch(observations)))
        if actions.shape != (self._count,):
            raise AgentError(f"invalid action: act_batch gave the shape {actions.shape}, not ({self._count},)")
        self._keep_notes()
        if actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= self._action_count:
            return np.array([self._checked(action) for action in actions.tolist()])
        return actions.astype(np.int64)

    def choose(self, observation: Any) -> int:
        """Give the action for one episode's ``observation``."""
        if self.batched:
            return int(self.act(observation[None])[0])
        is_first, self._has_acted, action = not self._has_acted, True, None
        try:
            action = guarded(self._agent.act, observation)
            self._keep_notes()
            return self._checked(action)
        except AgentError as error:
            # An agent for CybORG itself has the challenge's methods. It trips over the first bits, or gives an object.
            trips = is_first and isinstance(error.__cause__, TypeError | AttributeError | LookupError | ValueError)
            if isinstance(self._agent, ChallengeAdapter) and (trips or hasattr(action, "sim_execute")):
                raise AgentError(f"{error}{_MAY_SEE_CYBORG}") from error.__cause__
            raise

    def end(self) -> list[Counters]:
        """Each episode's counters."""
        if not self.lasts:
            return guarded(self._counters)
        self._is_playing, played = False, self._own_counters()
        guarded(self._agent.end)
        # Its counters may run on from episode to episode, or `end_episode` may clear them.
        reached = played | {name: max(count, played.get(name, count)) for name, count in self._own_counters().items()}
        carried = {name: count - self._built_with.get(name, 0) for name, count in self._begun_with.items()}
        counters = {name: count - carried.get(name, 0) for name, count in reached.items()}
        if self.sees_cyborg and self._agent.true_state_reads:
            counters[TRUE_STATE_READS] = self._agent.true_state_reads
        return [counters]

    def take_notes(self) -> dict[int, Notes]:
        """Give the ``step_note`` of each step so far, by the index of each episode that has any."""
        notes, self._notes = self._notes, {}
        return {episode: public_notes(texts) for episode, texts in notes.items()}

    def attribute(self, name: str) -> Any:
        """What the agent now has under this ``name``, or None."""
        return guarded(getattr, self._agent, name, None)

    def _keep_notes(self) -> None:
        self._steps += 1
        if (given := self.attribute("step_note")) is None:
            return
        texts = given if self.batched and isinstance(given, list | tuple | np.ndarray) else [given]
        if len(texts) != self._count or not all(isinstance(text, str | None) for text in texts):
            raise AgentError(f"step_note must be a text or None for each episode, not {given!r:.60}")
        for episode, text in enumerate(texts):
            if text is not None:
                notes = self._notes.setdefault(episode, [])
                notes += [*[None] * (self._steps - 1 - len(notes)), text]

    def _own_counters(self) -> Counters:
        with suppress(AgentError):  # it was not written for us, and may use that name for something else
            return guarded(self._counters)[0]
        return {}

    def _checked(self, action: Any) -> int:
        try:
            return checked_action(action, self._action_count)
        except InputError as error:
            raise AgentError(f"invalid action: {error}") from None

    def _counters(self) -> list[Counters]:
        given = getattr(self._agent, "counters", {})
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise ValueError("counters must be a dict from names to whole numbers")
        if len(given) > MAX_COUNTERS:
            raise ValueError(f"an agent may have {MAX_COUNTERS} counters, not {len(given)}")
        episodes: list[Counters] = [{} for _ in range(self._count)]
        for name, values in sorted(given.items()):
            if not (name.isprintable() and len(name) <= 64):
                raise ValueError(f"a counter's name is at most 64 printable characters, not {name!r:.80}")
            try:
                for counters, value in zip(episodes, values if self.batched else [values], strict=True):
                    counters[name] = int(np.int64(operator.index(value)))
            except (TypeError, ValueError, OverflowError):
                raise ValueError(f"the counter {name!r} must be a whole number for each episode") from None
        return episodes


def describe(error: BaseException) -> str:
    """An error and the deepest place in the agent's own code, without paths, which differ between machines."""
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_library(frame.filename)]
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else text


def guarded(call: Any, *args: Any) -> Any:
    try:
        return call(*args)
    except Unplayable as error:
        raise AgentError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise AgentError(f"the agent raised {describe(error)}") from error
