"""CybORG with a rulebook's noisy sensors, slow restores and costs."""

import random
from typing import Any

from aces_gym.engines.cyborg import repairs  # noqa: F401
from aces_gym.engines.cyborg.binding import Context, Main, Observation, actions
from aces_gym.engines.seeds import noise_draw, noise_key
from aces_gym.scenario import Rulebook
from aces_gym.scenario.cyborg.names import PROCESS_KINDS
from aces_gym.scenario.exploits import EXPLOITS
from aces_gym.scenario.settings import BILLIONTHS

_SHELL_PORT = 4444  # on red's side
_EPHEMERAL_PORTS = 49152, 60000
_SSH_PORT, _SSH_CONNECTIONS = 22, 11  # ten guesses, and the session


class RuledMain(Main):
    """It edits what CybORG itself tells blue, so that every wrapper above it sees the same game."""

    def begin(self, context: Context, rulebook: Rulebook) -> None:
        self._context, self._rulebook = context, rulebook
        self._steps = self.restore_step = 0
        self.restore: Any = None  # the latest
        self.noise_key: int | None = None
        self.cost = 0.0  # of blue's last action

    def step(self, agent: str | None = None, action: Any = None, skip_valid_action_check: bool = False) -> Any:
        self._steps += 1
        self.noise_key = self.noise_key or noise_key(self._context.stream.getstate()[1])
        controller = self.environment_controller
        space = controller.agent_interfaces["Blue"].action_space
        known = [(seen, len(seen)) for seen in (space.port, space.process)]
        action, cost = self._take_turn(action)
        result = super().step(agent, action, skip_valid_action_check)
        shipped_cost = -controller.action["Blue"].cost
        self.cost = shipped_cost if cost is None else cost
        if self.cost != shipped_cost:
            controller.reward["Blue"] += shipped_cost - self.cost
            result.reward = round(controller.reward["Blue"], 1)
        for row, host in enumerate(self._watched()):
            self._sense(controller.observation["Blue"], host, noise_draw(self.noise_key, self._steps, row))
        for seen, count in known:  # the action space lists what blue has seen, and would tell of hidden traffic
            while len(seen) > count:
                seen.popitem()
        space.update(controller.observation["Blue"].data)
        return result

    def _take_turn(self, action: Any) -> tuple[Any, float | None]:
        """Give what blue does in this step, and its cost unless that is CybORG's own."""
        controller, rulebook, cost = self.environment_controller, self._rulebook, 0.0
        if 0 < self.restore_step < rulebook.restore_steps:
            self.restore_step += 1
        else:
            is_valid = controller.test_valid_action(action, controller.agent_interfaces["Blue"])
            self.restore_step = int(is_valid and isinstance(action, actions.Restore))
            if not self.restore_step:
                return action, rulebook.decoy_cost if is_valid and hasattr(action, "candidate_decoys") else None
            self.restore, cost = action, rulebook.restore_cost
        return self.restore if self.restore_step == rulebook.restore_steps else actions.Sleep(), cost

    def _watched(self) -> list[str]:
        return list(self.environment_controller.scenario.get_agent_info("Blue").osint["Hosts"])

    def _sense(self, observation: Any, host: str, draw: int) -> None:
        """Hide the host's traffic, or make some up."""
        chance, told = (draw >> 32) * BILLIONTHS >> 32, observation.data.get(host, {})
        traffic = [process for process in told.get("Processes", ()) if "Connections" in process]
        if traffic and chance < round(self._rulebook.miss_rate * BILLIONTHS):
            _hide_traffic(observation, host)
        elif not traffic and chance < round(self._rulebook.false_alarm_rate * BILLIONTHS):
            observation.combine_obs(self._false_alarm(host, draw))
        elif traffic and self._rulebook.is_repaired:  # the table would take the traffic for a new decoy's own
            told["Processes"] = traffic

    def _false_alarm(self, host: str, draw: int) -> Any:
        """Make what the monitor reports of an exploit that has worked on one of the host's services."""
        controller, alarm = self.environment_controller, Observation()
        addresses, foothold = controller.hostname_ip_map, controller.state.sessions["Red"][0].host
        ends = {"local_address": addresses[host], "remote_address": addresses[foothold]}
        rng = random.Random(draw)
        port = rng.choice(_attacked_ports(controller.state.hosts[host]) or [_SSH_PORT])
        alarm.add_system_info(hostid=host, **controller.state.hosts[host].get_state())
        for _ in range(_SSH_CONNECTIONS if port == _SSH_PORT else 1):
            alarm.add_process(host, local_port=port, remote_port=rng.randrange(*_EPHEMERAL_PORTS), **ends)
        if port != _SSH_PORT:
            shell = {"pid": rng.randrange(1, 32768), "local_port": rng.randrange(*_EPHEMERAL_PORTS)}
            alarm.add_process(host, remote_port=_SHELL_PORT, **shell, **ends)
        return {host: alarm.data[host]}


def _attacked_ports(host: Any) -> list[int]:
    """Give the ports on which an exploit finds a real service of its kind."""
    return [
        link["local_port"]
        for process in host.processes
        for link in process.connections
        if not process.decoy_type
        and "remote_port" not in link
        and PROCESS_KINDS.get(getattr(process.process_type, "name", "").lower(), "") == EXPLOITS.get(link["local_port"])
    ]


def _hide_traffic(observation: Any, host: str) -> None:
    """Leave only what blue's own action has told of the host: a new decoy, or files."""
    told = observation.data.pop(host)
    own = {"Processes": [one for one in told["Processes"] if "Connections" not in one], "Files": told.get("Files")}
    if kept := {key: items for key, items in own.items() if items}:
        observation.data[host] = kept
