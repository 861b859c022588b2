"""The loops in which CybORG's users play an episode. Each yields an action's index, and goes on once it is played."""

import inspect
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from aces_gym.agents.challenge import takes, takes_action_space
from aces_gym.agents.pausing import Pauses
from aces_gym.agents.protocol import Unplayable
from aces_gym.engines.cyborg.binding import Action, Observation, Results
from aces_gym.engines.cyborg.handle import Handle, Step
from aces_gym.engines.cyborg.twin import Twin

Indices = Generator[int, None, None]


class Calls:
    """Makes an episode's calls to the agent, and keeps the ``answers``. One that is already there is not made again."""

    def __init__(self, answers: list[Any]) -> None:
        self._answers, self._count = answers, 0

    def __call__(self, method: Callable[..., Any], *args: Any) -> Any:
        if self._count == len(self._answers):
            self._answers.append(method(*args))
        self._count += 1
        return self._answers[self._count - 1]


class PlainLoop:
    """The agent meets CybORG itself. An attacker gets the calls that CybORG makes to an agent in its ``agents``."""

    def __init__(self, agent: Any, twin: Twin, calls: Calls) -> None:
        self._agent, self._twin, self._calls, self._choose = agent, twin, calls, _chooser(agent)
        has_methods = all(hasattr(agent, name) for name in ("set_initial_values", "train", "end_episode"))
        self.ends_at_reset = twin.name == "Red" and has_methods and calls(self._reset)
        self._trains = self.ends_at_reset and takes(agent.train, "results")

    def _reset(self) -> bool:
        sizes = self._twin.controller.agent_interfaces["Red"].action_space.get_max_action_space()
        with suppress(NotImplementedError):  # BaseAgent's own
            self._agent.set_initial_values(action_space=sizes, observation=Observation().data)
            self._agent.end_episode()
            return True
        return False

    def _train(self, results: Any) -> None:
        with suppress(NotImplementedError):
            self._agent.train(results)

    def play(self) -> Indices:
        twin = self._twin
        seen = twin.results(stepped=False)
        while not twin.is_over:
            action = self._calls(self._choose, seen.observation, seen.action_space)
            yield from _turn(twin, action)
            before, seen = seen, twin.results()
            if self._trains:
                reward = twin.controller.reward["Red"] - seen.action.cost
                self._calls(
                    self._train,
                    Results(before.observation, seen.done, reward, next_observation=seen.observation, action=action),
                )


class WrappedLoop:
    """The loop of the challenge's evaluation script, but the length counts CybORG's steps, not the wrapper's."""

    ends_at_reset = False

    def __init__(self, agent: Any, twin: Twin, calls: Calls, wrap: Callable[[Any], Any]) -> None:
        self._twin, self._choose, self._pauses = twin, partial(calls, _chooser(agent)), Pauses("CybORG")
        handle = Handle(twin, lambda step: twin.practise(*step) if step else twin.rewind())
        self._env = wrap(handle)
        if not all(hasattr(self._env, name) for name in ("reset", "step")):
            raise Unplayable(f"wrap must return an env with reset and step, not {self._env!r:.60}")
        handle.ask, self._was_reset = self._pauses.pause, False

    def play(self) -> Indices:
        twin, env = self._twin, self._env
        takes_name = "agent" in inspect.signature(env.step).parameters  # CybORG's own way to be called
        named = [twin.name] if takes_name else []
        yield from self._through(partial(env.reset, *named))
        if not self._was_reset:
            raise Unplayable("the wrapper's reset did not reset CybORG")
        seen = self._pauses.result
        if isinstance(seen, tuple) and len(seen) == 2 and isinstance(seen[1], dict):  # Gymnasium's, with an info
            seen = seen[0]
        space = env.get_action_space(twin.name) if hasattr(env, "get_action_space") else env.action_space
        while not twin.is_over:
            if isinstance(seen, Results):
                if seen.action_space is not None:
                    space = seen.action_space
                seen = seen.observation
            steps_before = twin.steps_taken
            yield from self._through(partial(env.step, *named, self._choose(seen, space)))
            if twin.steps_taken == steps_before:
                raise Unplayable("the wrapper's step did not step CybORG")
            seen = self._pauses.result
            if not (twin.is_over or isinstance(seen, Results)):
                seen = seen[0]

    def _through(self, call: Callable[[], Any]) -> Indices:
        """Serve a call to the wrapper. A refusal is raised here, where no wrapper can catch it."""
        twin = self._twin
        with closing(self._pauses.run(call)) as requests:
            for step in requests:
                if twin.is_over:  # it skips frames, or resets by itself at the end
                    return
                if isinstance(step, Step):
                    if step.agent not in (twin.name, None):
                        raise Unplayable(f"it plays {twin.name}, and its wrapper stepped CybORG as {step.agent!r:.40}")
                    yield from _turn(twin, step.action if step.agent else None)
                elif twin.steps_taken:
                    raise Unplayable(
                        f"the wrapper reset CybORG in the middle of the episode, after step {twin.steps_taken}"
                    )
                else:
                    twin.rewind()
                    self._was_reset = True


def _turn(twin: Twin, action: Any) -> Indices:
    if (index := twin.index_of(action)) is None:
        raise Unplayable(f"invalid action: {_without_index(action)}")
    while twin.is_waiting and not twin.is_over:  # like a script, a delayed attacker doesn't notice the wait
        yield 0
    if not twin.is_over:
        yield index


def _without_index(action: Any) -> str:
    if not isinstance(action, Action):
        return f"CybORG takes an action object, not {action!r:.60}; if a wrapper turns that into one, give it as 'wrap'"
    given = {name: value for name, value in vars(action).items() if name in inspect.signature(type(action)).parameters}
    shown = ", ".join(
        f"{name}={getattr(value, '__name__', value)}" for name, value in given.items() if value is not None
    )
    return f"{type(action).__name__}({shown:.200}) has no index among the challenge's actions"


def _chooser(agent: Any) -> Callable[[Any, Any], Any]:
    return agent.get_action if takes_action_space(agent) else lambda observation, _: agent.get_action(observation)
