"""The bits of each side's observation. Saved models depend on every one and its place."""

from typing import Literal

# Blue's: for each watched host, two bits of activity and then two of known compromise.
BITS_PER_HOST = 4
Activity = Literal["none", "scan", "exploit"]
Compromise = Literal["no", "unknown", "user", "privileged"]
ACTIVITY: dict[Activity, tuple[int, int]] = {"none": (0, 0), "scan": (1, 0), "exploit": (1, 1)}
COMPROMISE: dict[Compromise, tuple[int, int]] = {"no": (0, 0), "unknown": (1, 0), "user": (0, 1), "privileged": (1, 1)}

# Red's: RED_TURN, then RED_HOST for each host, and then RED_SUBNET for each subnet.
PORTS = (21, 22, 25, 80, 139, 443, 3389, 3390)  # that red has an exploit for
RED_TURN = (
    "sweep",  # the verb of red's last action; none for sleep
    "scan",
    "exploit",
    "escalate",
    "impact",
    "succeeded",
    "invalid",  # red did not know what that action named
    "waiting",  # its next action counts as sleep, because of red_delay
)
RED_HOST = (
    "address",  # known, so red may scan and exploit
    "name",  # known, so red may escalate and impact
    "scanned",
    "answered",  # the latest scan found an open port
    *(f"found_{port}" for port in PORTS),  # an exploit chooses among these
    "shell",  # as far as red knows
    "privileged",
    "service_found",  # an escalation has shown the operational service here
    "impacted",  # since red last got in
    "last_host",  # the last action named it
)
RED_SUBNET = ("subnet", "swept", "last_subnet")  # known, so red may sweep; swept with success; last named


def red_size(hosts: int, subnets: int) -> int:
    return len(RED_TURN) + len(RED_HOST) * hosts + len(RED_SUBNET) * subnets
