"""A strong defender of six written rules, on ``observation="hosts"``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.columns import DECOYS, HOST_COLUMNS, STATUS_COLUMNS
from aces_gym.cage4.game import Game
from aces_gym.cage4.scenario import AGENTS, SLOTS
from aces_gym.errors import InputError
from aces_gym.scenario.settings import check_choice

_GATE_DECOYS = 6
_BUSY_STEPS = STATUS_COLUMNS.index("busy_steps")


class Warden:
    """Defends one agent's hosts. It keeps nothing between steps, draws nothing and sends no messages.

    Args:
        game: The env's ``game``.
        agent: The agent that it plays, such as ``"blue_agent_0"``.
    """

    observation = "hosts"

    def __init__(self, game: Game, agent: str) -> None:
        check_choice("agent", agent, AGENTS)
        hosts = game.hosts[agent]
        self._agent, self._shape = agent, game.table_shapes(agent)["hosts"]
        self._sleep = game.action_index(agent, "sleep")
        self._actions = {
            verb: np.array([game.action_index(agent, f"{verb} {host}") for host in hosts])
            for verb in ("analyse", "remove", "restore", "decoy")
        }
        self._is_gate = np.arange(len(hosts)) % SLOTS == 0  # the only host that another attacker can reach

    def act(self, observation: Mapping[str, Any]) -> int:
        """Give the index of an action, for the agent's ``observation`` of one game."""
        return int(self._choose(observation, batch_axes=0))

    def act_batch(self, observations: Mapping[str, Any]) -> NDArray[np.int64]:
        """Give an action's index for each game of the agent's ``observations`` of a batch."""
        return self._choose(observations, batch_axes=1)

    def _choose(self, observation: Mapping[str, Any], batch_axes: int) -> NDArray[np.int64]:
        host = self._columns(observation, batch_axes)
        had_shell = host["shell_age"] < host["restore_age"]
        rules = (  # the most urgent first
            ("restore", host["escalation_file"] > 0),
            ("remove", had_shell & (host["shell_age"] <= host["remove_age"])),
            # No remove ends the session from which red attacks, since blue has never seen it start.
            ("restore", host["source_age"] < host["restore_age"]),
            # Red may have escalated before the remove took effect.
            ("analyse", had_shell & (host["remove_age"] < host["analyse_age"])),
            ("decoy", self._is_gate & (sum(host[decoy] for decoy in DECOYS) < _GATE_DECOYS)),
        )
        unchecked_steps = host["exists"] * np.minimum(host["analyse_age"], host["restore_age"])
        actions = self._actions["analyse"][unchecked_steps.argmax(axis=-1)]
        for verb, applies in reversed(rules):
            actions = np.where(applies.any(axis=-1), self._actions[verb][applies.argmax(axis=-1)], actions)
        # A busy agent's action is ignored, but a restore would cost all the same.
        return np.where(observation["status"][..., _BUSY_STEPS] > 0, self._sleep, actions)

    def _columns(self, observation: Mapping[str, Any], batch_axes: int) -> dict[str, NDArray[Any]]:
        if not isinstance(observation, Mapping) or "hosts" not in observation:
            raise InputError("warden needs one agent's observation from an env with observation='hosts'")
        table = observation["hosts"]
        if table.shape[batch_axes:] != self._shape:
            each = " for each game" if batch_axes else ""
            raise InputError(f"{self._agent}'s hosts have the shape {self._shape}{each}, not {table.shape}")
        unpadded = table[..., : len(self._is_gate), :]
        return dict(zip(HOST_COLUMNS, np.ascontiguousarray(np.moveaxis(unpadded, -1, 0)), strict=True))
