"""What the objects inside a running CybORG say of its network. Only the names come from the scenario."""

from typing import NamedTuple

from aces_gym.engines.cyborg.simulation import Simulation
from aces_gym.scenario import Scenario
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.model import Verb


class HostReading(NamedTuple):
    values: list[str]  # of confidentiality and availability
    subnets: list[str]
    os: str
    ports: list[int]
    logins: list[str]
    weak_accounts: list[str]


class NetworkReading(NamedTuple):
    hosts: dict[str, HostReading]
    denied: dict[str, list[str]]  # by subnet, those from which it lets nothing in
    verbs: list[Verb]


def read_network(simulation: Simulation, scenario: Scenario) -> NetworkReading:
    controller = simulation.controller
    state, ours = controller.state, dict(zip(simulation.hosts, scenario.host_names, strict=True))
    subnets = {native.name: one.name for native, one in zip(state.subnets.values(), scenario.subnets, strict=True)}
    sessions = [session for side in ("Blue", "Red") for session in state.sessions[side].values()]
    hosts = {}
    for native, host in state.hosts.items():
        values = controller.scenario.get_host(native)
        hosts[ours[native]] = HostReading(
            [str(values[key]).lower() for key in ("ConfidentialityValue", "AvailabilityValue")],
            sorted(subnets[state.subnets[link.subnet].name] for link in host.interfaces if link.name != "lo"),
            host.os_type.name.lower(),
            sorted({connection["local_port"] for process in host.processes for connection in process.connections}),
            sorted(session.username for session in sessions if session.host == native),
            [user.username for user in host.users if user.bruteforceable],
        )
    denied = {
        subnets[one.name]: sorted(
            name for native, name in subnets.items() if one.nacls.get(native, {}).get("in", "None") == "None"
        )
        for one in state.subnets.values()
    }
    verbs = [names.VERBS[action.__name__] for action in controller.get_action_space("Blue")["action"]]
    return NetworkReading(hosts, denied, verbs)
