"""``observation="hosts"``, worked out from one agent's raw CybORG observations, with none of the engine's code."""

import re
from ipaddress import IPv4Network

import numpy as np

EVENTS = ("process", "connection", "shell", "probe", "decoy", "source", "analyse", "remove", "restore")
DECOY_PORTS = {"apache": 80, "tomcat": 443, "haraka": 25, "vsftpd": 80}
FILES = {"cmd.sh": "exploit_file", "escalate.sh": "escalation_file"}
COLUMNS = (
    "exists",
    "server",
    *(f"{event}_age" for event in EVENTS),
    *FILES.values(),
    *DECOY_PORTS,
    "visitor_subnet",
    "visitor_host",
    "pending",
)
VERBS = ("Sleep", "Monitor", "Analyse", "Remove", "Restore", "DeployDecoy", "AllowTrafficZone", "BlockTrafficZone")


class Told:
    """It is given the agent's host names and action labels, its raw observations, and the actions that it chose."""

    def __init__(self, hosts, labels, first):
        self.rows = {name: dict.fromkeys(COLUMNS, 0) for name in hosts if "router" not in name}
        self.times, self.step, self.pending, self.busy_steps = {}, 0, None, 0
        self.own = {first[name]["Interface"][0]["ip_address"]: name for name in self.rows if name in first}
        blocks = dict(pair for label in labels for pair in re.findall(r"(\w+) \(([\d./]+)\)", label))
        self.subnets = [IPv4Network(blocks[name]) for name in sorted(blocks)]
        for name in self.own.values():
            self.rows[name].update(exists=1, server="server" in name)

    def update(self, given, raw):
        self.step += 1
        if raw["success"].name != "IN_PROGRESS":
            self.pending, self.busy_steps = None, 0
            self._finish(raw["action"], raw)
        elif self.pending is None:
            self.pending, self.busy_steps = given, given.duration - 1
        else:
            self.busy_steps -= 1
        for name, report in raw.items():
            for process in report.get("Processes", []) if isinstance(report, dict) else []:
                self._see(name, process)

    def table(self):
        for name, row in self.rows.items():
            row.update({f"{event}_age": self.step - self.times.get((name, event), -255) for event in EVENTS})
            row["pending"] = self.verb() if self.pending and self.pending.hostname == name else 0
        return np.minimum([list(row.values()) for row in self.rows.values()], 255).astype(np.uint8)

    def verb(self):
        return VERBS.index(self.pending.name) if self.pending else 0

    def _finish(self, action, raw):
        if not hasattr(action, "hostname"):
            return
        row, report = self.rows[action.hostname], raw.get(action.hostname, {})
        self.times[action.hostname, action.name.lower()] = self.step
        if action.name == "Analyse":
            found = {file["File Name"] for file in report.get("Files", [])}
            row.update({column: name in found for name, column in FILES.items()})
        elif action.name == "Restore":
            row.update(dict.fromkeys([*FILES.values(), *DECOY_PORTS], 0))

    def _see(self, name, process):
        if "service_name" in process:
            self.rows[name][process["service_name"].removesuffix("2")] += 1
        elif "PID" in process:
            self.times[name, "process"] = self.times[name, "shell"] = self.step
        elif "remote_address" not in process["Connections"][0]:
            self.times[name, "process"] = self.step
        else:
            self._see_connection(name, **process["Connections"][0])

    def _see_connection(self, name, remote_address, local_port=None, remote_port=None, **_):
        self.times[name, "connection"] = self.step
        source = self.own.get(remote_address)
        if source and (local_port or remote_port == 22):
            self.times[source, "source"] = self.step
        if local_port:
            row = self.rows[name]
            self.times[name, "probe"] = self.step
            row["visitor_subnet"] = 1 + [remote_address in block for block in self.subnets].index(True)
            row["visitor_host"] = 1 + list(self.rows).index(source) if source else 0
            if any(row[decoy] and port == local_port for decoy, port in DECOY_PORTS.items()):
                self.times[name, "decoy"] = self.step
