"""From a ``Scenario`` to the dictionary that CybORG plays."""

from ipaddress import IPv4Network
from typing import Any

from aces_gym.scenario import Host, Image, Process, Reveal, Scenario, Session, Subnet
from aces_gym.scenario.cyborg import names

_NATIVE_VERBS = {verb: native for native, verb in names.VERBS.items()}
_NATIVE_KINDS = {kind: native for native, kind in names.PROCESS_KINDS.items()} | {"other": "other"}
_ALL_FACTS = {"Interfaces": "All", "System info": "All"}


def native_host_names(scenario: Scenario) -> dict[str, str]:
    """For each host, a name from which CybORG's rules read the host's roles."""
    native = {
        host.name: "_".join([f"Host{index}", *(names.ROLE_MARKS[role] for role in host.roles)])
        for index, host in enumerate(scenario.hosts)
    }
    parts = [(scenario.red.entry, names.ENTRY), (scenario.red.target, names.TARGET)]
    if scenario.green:
        parts += zip(scenario.green.targets, names.GREEN_TARGETS, strict=True)
    return native | {host: name for host, name in parts if host is not None}


def native_scenario(scenario: Scenario) -> dict[str, Any]:
    return _Writer(scenario).document()


class _Writer:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.hosts = native_host_names(scenario)
        self.subnets = {subnet.name: f"Net{index}" for index, subnet in enumerate(scenario.subnets)}

    def document(self) -> dict[str, Any]:
        agents = {"Blue": self.blue(), "Green": self.green(), "Red": self.red()}
        common = {"AllowedSubnets": list(self.subnets.values()), "agent_type": "SleepAgent"}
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
        known: dict[str, dict[str, str]] = {self.hosts[host]: {} for host in green.sessions}
        known |= {self.hosts[host]: dict(_ALL_FACTS) for host in green.targets if host}
        return {
            "INT": {"Hosts": known},
            "actions": ["Sleep", "GreenPortScan"],
            "starting_sessions": [
                self.session(Session(host=host, user="green"), "green_session") for host in green.sessions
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
            **_image(host.image),
            "info": self.facts(host.reveals),
            "ConfidentialityValue": host.confidentiality.capitalize(),
            "AvailabilityValue": host.availability.capitalize(),
        }

    def subnet(self, subnet: Subnet) -> dict[str, Any]:
        return {
            "Hosts": [self.hosts[host] for host in subnet.hosts],
            "Size": (1 << subnet.address_bits) - 5,
            "NACLs": {
                native: {"in": "None" if source in subnet.guarded_from else "all"}
                for source, native in self.subnets.items()
                if source not in subnet.closed_to
            },
        }


def _image(image: Image) -> dict[str, Any]:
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
