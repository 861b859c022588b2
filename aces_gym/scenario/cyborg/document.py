"""From a ``Scenario`` to plain data in CybORG's form."""

from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Any

import yaml

from aces_gym.scenario.cyborg import names
from aces_gym.scenario.model import Host, Image, Process, Reveal, Scenario, Session, Subnet

_NATIVE_VERBS = {verb: native for native, verb in names.VERBS.items()}
_NATIVE_KINDS = {kind: native for native, kind in names.PROCESS_KINDS.items()} | {"other": "other"}
_ALL_FACTS = {"Interfaces": "All", "System info": "All"}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """CybORG writes into what it has read, so a shared part could change the game."""
        return True


def as_yaml(data: dict[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=120)


def fixed_host_names(scenario: Scenario) -> dict[str, str]:
    """Map each host that the attackers or green know by name to that name."""
    parts = [(scenario.red.entry, names.ENTRY), (scenario.red.target, names.TARGET)]
    if scenario.green:
        parts += zip(scenario.green.targets, names.GREEN_TARGETS, strict=True)
    return {host: name for host, name in parts if host is not None}


@dataclass
class Translation:
    """``hosts`` and ``subnets`` give CybORG's name for each, and ``image`` the keys that give a host its image."""

    scenario: Scenario
    hosts: dict[str, str]
    subnets: dict[str, str]
    image: Callable[[Image], dict[str, Any]]

    def document(self) -> dict[str, Any]:
        agents = {"Blue": self.blue(), "Green": self.green(), "Red": self.red()}
        common = {"AllowedSubnets": list(self.subnets.values()), "agent_type": names.PLACEHOLDER}
        return {
            "Agents": {side: common | agent for side, agent in agents.items() if agent},
            "Hosts": {self.hosts[host.name]: self.host(host) for host in self.scenario.hosts},
            "Subnets": {self.subnets[subnet.name]: self.subnet(subnet) for subnet in self.scenario.subnets},
        }

    def session(self, session: Session, kind: str, **more: Any) -> dict[str, Any]:
        return {"hostname": self.hosts[session.host], "username": session.user, "type": kind, **more}

    def blue(self) -> dict[str, Any]:
        blue = self.scenario.blue
        return {
            "INT": {"Hosts": {self.hosts[host.name]: dict(_ALL_FACTS) for host in self.scenario.hosts if host.watched}},
            "actions": [_NATIVE_VERBS[verb] for verb in blue.verbs],
            "adversary": "Red",
            "reward_calculator_type": names.BLUE_REWARD,
            "starting_sessions": [
                self.session(blue.server, "VelociraptorServer", name="server", artifacts=["NetworkConnections"]),
                *(self.session(sensor, "VelociraptorClient", parent="server") for sensor in blue.sensors),
            ],
        }

    def green(self) -> dict[str, Any] | None:
        green = self.scenario.green
        if green is None:
            return None
        known = {self.hosts[host]: {"Interfaces": "IP Address"} for host in green.sessions}
        known |= {self.hosts[host]: dict(_ALL_FACTS) for host in green.targets if host}
        return {
            "INT": {"Hosts": known},
            "actions": ["Sleep", "GreenPortScan"],
            "starting_sessions": [
                self.session(Session(host=host, user="GreenAgent"), "green_session") for host in green.sessions
            ],
        }

    def red(self) -> dict[str, Any]:
        return {
            "INT": {"Hosts": self.facts(self.scenario.red.knows)},
            "actions": list(names.RED_VERBS),
            "starting_sessions": [self.session(self.scenario.red.foothold, "RedAbstractSession")],
        }

    def facts(self, reveals: tuple[Reveal, ...]) -> dict[str, Any]:
        return {
            self.hosts[reveal.host]: {
                "Interfaces": "All" if reveal.subnet else "IP Address",
                **({"System info": "All"} if reveal.name else {}),
                **({"Services": [names.SERVICE]} if reveal.service else {}),
            }
            for reveal in reveals
        }

    def host(self, host: Host) -> dict[str, Any]:
        return {
            **self.image(host.image),
            "info": self.facts(host.reveals),
            "ConfidentialityValue": _value(host.confidentiality),
            "AvailabilityValue": _value(host.availability),
        }

    def subnet(self, subnet: Subnet) -> dict[str, Any]:
        rules: dict[str, Any] = dict.fromkeys(subnet.guarded_from, "None")
        rules |= {
            one.source: [{"PortRange": [first, last + 1]} for first, last in one.ranges] for one in subnet.filters
        }
        return {
            "Hosts": [self.hosts[host] for host in subnet.hosts],
            "Size": (1 << subnet.address_bits) - 5,
            "NACLs": {
                native: {"in": rules.get(source, "all")}
                for source, native in self.subnets.items()
                if source not in subnet.closed_to
            },
        }


def image_content(image: Image) -> dict[str, Any]:
    processes = [_process(process) for process in image.processes]
    processes += [{"PID": pid, "Process Name": "idle", "Username": "root"} for pid in image.idle_pids]
    services = {}
    if image.service_pid is not None:
        processes.append({"PID": image.service_pid, "Process Name": names.SERVICE, "Username": "root"})
        services[names.SERVICE] = {"active": True, "PID": image.service_pid}
    return {
        "System info": {
            "OSType": image.os,
            "OSDistribution": "unknown",
            "OSVersion": "unknown",
            "Architecture": "x64",
            "Patches": [names.SMB_PATCH] if image.smb_patched else [],
        },
        "Processes": processes,
        "Services": services,
        "User Info": [{"Username": a.name, "Bruteforceable": a.weak_password} for a in image.accounts],
    }


def _value(value: str | float) -> str | float:
    """CybORG takes a number only with our patch."""
    return value.capitalize() if isinstance(value, str) else value


def _process(process: Process) -> dict[str, Any]:
    fixed = process.fixed_address
    address = "0.0.0.0" if fixed is None else str(IPv4Network(names.ADDRESS_POOL)[fixed])
    return {
        "PID": process.pid,
        "Process Name": process.kind,
        "Process Type": _NATIVE_KINDS[process.kind],
        "Process Version": process.version,
        "Username": process.user,
        "Properties": ["rfi"] if process.file_inclusion else [],
        "Connections": [{"local_address": address, "local_port": port} for port in process.ports],
    }
