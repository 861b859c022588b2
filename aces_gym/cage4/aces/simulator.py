"""CAGE-4's env behind the facades."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from aces_gym.backend.base.resources import Payload
from aces_gym.backend.base.simulator import Move, Scalar, Seat
from aces_gym.backend.game import Episodes, Facts, GameSimulator
from aces_gym.cage4.aces.document import MESSAGES, NODE_ARGUMENTS
from aces_gym.cage4.aces.nodes import GROUPS, NODE_OF, SWITCHES
from aces_gym.cage4.aces.readback import simulated_facts
from aces_gym.cage4.aces.reader import World
from aces_gym.cage4.aces.views import agent_observations, longest_view, portable_view
from aces_gym.cage4.actions import ACTIONS, ALLOW, BLOCK, HOST_VERBS, MOST_ACTIONS, VERBS, Action
from aces_gym.cage4.config import Config
from aces_gym.cage4.episode import HostTruth
from aces_gym.cage4.layout import Layout
from aces_gym.cage4.parallel import Cage4ParallelEnv
from aces_gym.cage4.scenario import AGENTS, HOSTS, PARTS, Settings
from aces_gym.envs.single import checked_action
from aces_gym.errors import InputError, suggestion


class Cage4Simulator(GameSimulator):
    """Its nodes are all the hosts that an episode may draw. An action on one that it lacks plays ``sleep``."""

    participant, teammates, others = AGENTS[0], AGENTS[1:], ("red", "green")
    properties: ClassVar = {
        "exists": bool,
        "red_access": str,
        "service_stopped": bool,
        "reliability": float,
        "decoys": int,
    }
    measures, messages = ("score", *PARTS), MESSAGES

    def __init__(self, world: World, seed: int, episodes: Episodes | None) -> None:
        settings, prefix = world
        self.env = Cage4ParallelEnv(red=settings.red, steps=settings.steps, observation="hosts")
        self.seed, self.episodes = seed, episodes
        self.nodes: dict[str, str] = {prefix + node: host for host, node in NODE_OF.items()}
        self.copies = {prefix + name: [prefix + NODE_OF[host] for host in one.hosts] for name, one in GROUPS.items()}
        self.settings = {name: (value, getattr(Settings, name)) for name, value in vars(settings).items()}
        game = self.env.game
        self._moves = {agent: [_move(one, prefix) for one in own] for agent, own in zip(AGENTS, ACTIONS, strict=True)}
        self.seats = {
            agent: Seat(
                {move: index for index, move in enumerate(moves)},
                [prefix + node for node in (*game.subnets[agent], *(NODE_OF[host] for host in game.hosts[agent]))],
            )
            for agent, moves in self._moves.items()
        }

    @property
    def engine_name(self) -> str:
        return "fast"

    def why_seated(self, seat: str) -> str:
        return "a step needs an action of all five defenders"

    def node_arguments(self, action: str) -> tuple[str, ...]:
        if action not in NODE_ARGUMENTS:
            raise InputError(f"there is no action {action!r}; {suggestion(action, VERBS)}")
        return NODE_ARGUMENTS[action]

    def action(self, seat: str, move: Move) -> tuple[int, int]:
        return self.seats[seat].moves[move._replace(message=0)], move.message

    def step(self, actions: Mapping[str, tuple[int, int]]) -> bool:
        indices = {agent: index for agent, (index, _) in actions.items()}
        messages = {agent: np.unpackbits(np.array([message], np.uint8)) for agent, (_, message) in actions.items()}
        self.observation, _, _, truncated, _ = self.env.step(indices, messages)
        return bool(truncated[self.participant])

    def view(self, seat: str) -> list[str]:
        return portable_view(self.env.project(self.observation[seat], seat))

    def state(self) -> Mapping[str, Mapping[str, Scalar]]:
        truths = self.env.truth().hosts
        return {node: _fields(truths.get(host)) for node, host in self.nodes.items()}

    def score(self) -> Mapping[str, float]:
        return dict(zip(self.measures, self.env.challenge_scores()[0].tolist(), strict=True))

    def moves(self, actions: Mapping[str, Any]) -> dict[str, Move]:
        """Blue's are a row of five actions and a row of five messages."""
        moves = {}
        for (agent, own), action, message in zip(self._moves.items(), *actions["blue"], strict=True):
            index = checked_action(action, MOST_ACTIONS)
            move = own[index] if index < len(own) else Move("sleep")  # as padding plays
            moves[agent] = move._replace(message=checked_action(message, MESSAGES))
        return moves

    def observations(self, views: Mapping[str, list[str]], shown: Mapping[str, Any]) -> dict[str, Any]:
        return {"blue": agent_observations(views, _layout(**shown))}

    def stored_actions(self, row: Payload) -> list[dict[str, Any]]:
        if len(row["actions"]) != len(row["messages"]):
            raise ValueError(f"{row['episode_id']} doesn't have actions and messages for every step")
        return [{"blue": step} for step in zip(row["actions"], row["messages"], strict=True)]

    def longest_view(self, seat: str, view: list[str]) -> list[str]:
        return longest_view(seat)

    def facts(self) -> Facts:
        return simulated_facts(self.env)


def _move(action: Action, prefix: str) -> Move:
    verb, target, source = action
    if verb in (ALLOW, BLOCK):
        return Move(VERBS[verb], prefix + SWITCHES[target], prefix + SWITCHES[source])
    return Move(VERBS[verb], prefix + NODE_OF[HOSTS[target]] if verb in HOST_VERBS else None)


@cache
def _layout(**shown: Any) -> Layout:
    return Layout(Config(**shown))


@cache
def _fields(truth: HostTruth | None) -> Mapping[str, Scalar]:
    """A host is in one of few states, so all steps share these. One that the episode lacks has nothing wrong."""
    return {"exists": truth is not None, **(truth or HostTruth("none", False, 1.0, 0))._asdict()}
