"""The one loop that plays a study's episodes, on either route, and what happens when an agent fails in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from aces_gym.agents import AgentError
from aces_gym.agents.policy import Counters, Notes
from aces_gym.envs.events import Begun, Event, Played, Scored
from aces_gym.envs.opponents import opponent_seed
from aces_gym.files.redaction import public_reason
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.results.move_columns import Moves
from aces_gym.study.results.route import Route
from aces_gym.study.results.rows import Outcome

LOSSES_IN_A_ROW = 5  # of an agent's process, after which the rest of the trial is given up
Seeds = Sequence[tuple[int, int]]  # each episode's for the game and for the defender


class AgentLost(AgentError):
    """The agent's process is gone. The next episode starts a new one."""


class Player(Protocol):
    """A ``Policy``, or a stand-in for one."""

    @property
    def batched(self) -> bool: ...
    @property
    def sees_cyborg(self) -> bool: ...
    @property
    def shown(self) -> Mapping[str, Any]: ...
    def begin(self, seeds: Sequence[int]) -> None: ...
    def tell(self, event: Event) -> None: ...
    def act(self, observations: Any) -> Any: ...
    def end(self) -> list[Counters]: ...
    def take_notes(self) -> dict[int, Notes]: ...


Players = Mapping[Side, Player]  # red is there unless it is a script


def play_batch(
    route: Route, players: Players, settings: GameSettings, seeds: Sequence[int], agent_seeds: Sequence[int]
) -> tuple[list[Outcome], AgentError | None]:
    """Play episodes in step. If an agent fails, they all do."""
    outcomes, error = _play_in_step(route, players, settings, seeds, agent_seeds)
    for side, player in players.items():
        for index, notes in player.take_notes().items():
            outcomes[index].notes[side] = notes
    return outcomes, error


def _play_in_step(
    route: Route, players: Players, settings: GameSettings, seeds: Sequence[int], agent_seeds: Sequence[int]
) -> tuple[list[Outcome], AgentError | None]:
    actions, step = {side: np.zeros((len(seeds), 0), np.int16) for side in players}, 0
    crashed: dict[int, Outcome] = {}
    counters: list[Counters] = [{} for _ in seeds]

    def so_far(index: int) -> Moves:
        return {side: played[index, :step] for side, played in actions.items()}

    views, side = route.reset(settings, seeds, players["blue"].shown), "blue"
    try:
        try:
            for side, player in players.items():
                player.begin([seed_of(side, pair) for pair in zip(seeds, agent_seeds, strict=True)])
                if player.sees_cyborg:
                    player.tell(Begun(settings, seeds[0]))
            while step < settings.length and len(crashed) < len(seeds):
                chosen = {}
                for side, player in players.items():
                    chosen[side] = player.act(views[side])
                    if step == 0:
                        actions[side] = np.zeros((len(seeds), settings.length, *chosen[side].shape[1:]), np.int16)
                    actions[side][:, step] = chosen[side]
                views, crashes = route.step(chosen)
                step += 1
                for index, reason in crashes.items():  # such a game goes on to episodes that nobody reads
                    crashed.setdefault(index, Outcome(so_far(index), error=reason))
                for side, player in players.items():
                    if player.sees_cyborg and not crashed:  # such an agent plays one episode at a time
                        player.tell(Played(next((int(one[0]) for other, one in chosen.items() if other != side), 0)))
        finally:
            scores = route.end()
        if len(crashed) == len(seeds):
            return [crashed[index] for index in range(len(seeds))], None
        for side, player in players.items():
            if player.sees_cyborg:
                player.tell(Scored(scores[0]))
            for own, given in zip(counters, player.end(), strict=True):
                own.update({("red." if side == "red" else "") + name: count for name, count in given.items()})
    except AgentError as error:
        reason = public_reason((f"attacker {settings.red}: " if side == "red" else "") + str(error))
        return [Outcome(so_far(index), error=reason) for index in range(len(seeds))], error
    return [crashed.get(i) or Outcome(so_far(i), scores[i], counters=counters[i]) for i in range(len(seeds))], None


def seed_of(side: Side, seeds: tuple[int, int]) -> int:
    """The seed of that side's agent, in an episode with these seeds."""
    return seeds[1] if side == "blue" else opponent_seed(seeds[0], side)


def play_episodes(
    route: Route, players: Players, settings: GameSettings, seeds: Seeds, alone: bool = False
) -> list[Outcome]:
    """Play episodes in order: in batches if the players can, unless ``alone``. One that fails takes no others."""

    def play_one(settings: GameSettings, seed: int, agent_seed: int) -> tuple[Outcome, AgentError | None]:
        (outcome,), error = play_batch(route, players, settings, [seed], [agent_seed])
        return outcome, error

    if alone or route.batch_size == 1 or not all(player.batched for player in players.values()):
        return one_by_one(play_one, settings, seeds)
    outcomes: list[Outcome] = []
    for start in range(0, len(seeds), route.batch_size):
        batch = seeds[start : start + route.batch_size]
        played, error = play_batch(route, players, settings, *zip(*batch, strict=True))
        outcomes += one_by_one(play_one, settings, batch) if error and len(batch) > 1 else played
    return outcomes


def one_by_one(
    play: Callable[..., tuple[Outcome, Exception | None]], settings: GameSettings, seeds: Seeds
) -> list[Outcome]:
    """Call ``play`` for each episode, until the agent's process has been lost too often in a row."""
    outcomes, losses = list[Outcome](), 0
    for pair in seeds:
        if losses < LOSSES_IN_A_ROW:
            outcome, error = play(settings, *pair)
            losses = losses + 1 if isinstance(error, AgentLost) else 0
            outcomes.append(outcome)
        else:
            reason = f"not played, since {losses} episodes in a row failed: {outcome.error}"
            outcomes.append(Outcome({side: moves[:0] for side, moves in outcome.actions.items()}, error=reason))
    return outcomes


def play_again(route: Route, settings: GameSettings, seeds: Sequence[int], stored: Sequence[Moves]) -> list[Outcome]:
    """Play the stored actions of whole episodes."""
    pairs = list(zip(seeds, seeds, strict=True))
    scripts = {side: Script(side, pairs, stored) for side in stored[0]} if stored else {}
    return play_episodes(route, scripts, settings, pairs)


def scored(route: Route, settings: GameSettings, seeds: Seeds, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Score the episodes that did not fail, by playing their actions on this route."""
    whole = [index for index, outcome in enumerate(outcomes) if not outcome.error]
    again = play_again(route, settings, [seeds[i][0] for i in whole], [outcomes[i].actions for i in whole])
    scored = {
        i: replace(outcomes[i], score=new.score, error=new.error, actions=new.actions)
        for i, new in zip(whole, again, strict=True)
    }
    return [scored.get(index, outcome) for index, outcome in enumerate(outcomes)]


class Script:
    """Plays one side's stored actions instead of an agent."""

    batched, sees_cyborg = True, False
    shown: Mapping[str, Any] = {}

    def __init__(self, side: Side, seeds: Seeds, stored: Sequence[Moves]) -> None:
        self._by_seed = {seed_of(side, pair): moves[side] for pair, moves in zip(seeds, stored, strict=True)}

    def begin(self, seeds: Sequence[int]) -> None:
        self._actions = np.array([self._by_seed[seed] for seed in seeds], np.int64)
        self._steps = iter(self._actions.swapaxes(0, 1))

    def tell(self, event: Event) -> None:
        """It follows no game."""

    def act(self, observations: Any) -> Any:
        return next(self._steps)

    def end(self) -> list[Counters]:
        return [{} for _ in self._actions]

    def take_notes(self) -> dict[int, Notes]:
        return {}
