"""A scenario as code for CybORG knows it: with the names and details that change no game, but show in observations."""

import copy
from typing import Any

from aces_gym.scenario.cyborg import names
from aces_gym.scenario.cyborg.document import Translation, image_content
from aces_gym.scenario.cyborg.writer import host_names, subnet_names
from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import Image, Scenario

# In the order of the challenge's file, which gives a wrapper its numbers for them.
_RED_ACTIONS = (
    *("Sleep", "DiscoverRemoteSystems", "DiscoverNetworkServices", "ExploitRemoteService"),
    *("BlueKeep", "EternalBlue", "FTPDirectoryTraversal", "HarakaRCE", "HTTPRFI", "HTTPSRFI", "SQLInjection"),
    *("PrivilegeEscalate", "Impact", "SSHBruteForce"),
)
_SYSTEMS = {
    "linux": ("UBUNTU", "U18_04_3"),
    "windows": ("WINDOWS_SVR_2008", "W6_1_7601"),
    "kali_box": ("KALI", "K2019_4"),
}
_PASSWORDS = {"pi": "raspberry", "vagrant": "vagrant"}
_LINUX_IDS = {"root": 0, "www-data": 33, "ubuntu": 1000, "ec2-user": 1000, "pi": 1001, "GreenAgent": 1001}
_ADMINISTRATORS = {"Administrator": 500, "vagrant": 1000}
# By the pid in the catalogue: a process's name, its folder and its parent's pid.
_PROCESSES: dict[str, dict[int, tuple[str, str | None, int]]] = {
    "linux": {
        **dict.fromkeys((718, 879, 1091), ("sshd", "/usr/sbin", 1)),
        **dict.fromkeys((435, 516), ("dhclient", "/sbin", 1)),
        634: ("systemd-networkd", "/lib/systemd", 1),
        656: ("systemd-resolved", "/lib/systemd", 1),
        832: ("msfrpcd", None, 1),
        1043: (names.SERVICE, "/root", 1),
        1100: ("apache2", "/usr/sbin", 1),
        1101: ("mysql", "/etc/init.d", 1),
        1102: ("smtp", "/usr/sbin", 1),
    },
    "windows": {
        **dict.fromkeys((832, 4400), ("svchost.exe", None, 4)),
        4: ("smss.exe", None, 372),
        3344: ("femitter.exe", r"C:\Program Files\Femitter", 5566),
        3368: ("sshd.exe", r"C:\Program Files\OpenSSH\usr\sbin", 5956),
        3404: ("tomcat8.exe", None, 4),
    },
}


def as_written(scenario: Scenario) -> dict[str, Any]:
    """The dictionary that CybORG plays. What the scenario's file doesn't give is as in the challenge."""
    file = scenario.wording

    def image(one: Image) -> dict[str, Any]:
        return _as_read(file.images[one]) if one in file.images else _described(one)

    hosts, subnets = host_names(scenario, file.hosts), subnet_names(scenario, file.subnets)
    document = Translation(scenario, hosts, subnets, image).document()
    agents = document["Agents"]
    for facts in agents["Blue"]["INT"]["Hosts"].values():
        facts["User info"] = "All"
    agents["Red"]["actions"] = list(file.red_actions or _RED_ACTIONS)
    agents["Red"]["reward_calculator_type"] = names.RED_REWARD
    return document


def _as_read(content: dict[str, Any]) -> dict[str, Any]:
    """Copy an image file's content, with a port in quotes as the number that the reader makes of it."""
    content = {key: copy.deepcopy(content.get(key)) for key in ("System info", "Processes", "Services", "User Info")}
    for process in content["Processes"] or ():
        for connection in process.get("Connections") or ():
            connection["local_port"] = int(connection["local_port"])
    return content


def _described(image: Image) -> dict[str, Any]:
    content, is_shipped = image_content(image), CATALOGUE.get(image.name) == image
    distribution, version = _SYSTEMS[image.name if is_shipped and image.name in _SYSTEMS else image.os]
    content["System info"] |= {"OSDistribution": distribution, "OSVersion": version}
    for user in content["User Info"]:
        name = user["Username"]
        user["Password"] = _PASSWORDS.get(name)
        if image.os == "linux" and name in _LINUX_IDS:
            user |= {"UID": _LINUX_IDS[name], "Groups": [{"Group Name": name, "GID": _LINUX_IDS[name]}]}
        elif name in _ADMINISTRATORS:
            uid = f"S-1-5-21-1983491181-1743339912-3520046837-{_ADMINISTRATORS[name]}"
            user |= {"UID": uid, "Groups": [{"Group Name": "ADMINISTRATORS", "GID": 0}]}
    content["Processes"].sort(key=lambda process: process["PID"] not in image.idle_pids or "Connections" in process)
    if not is_shipped:
        return content
    for process in content["Processes"]:
        if process["PID"] not in image.idle_pids:
            process["Process Name"], process["Path"], process["PPID"] = _PROCESSES[image.os][process["PID"]]
        if process.get("Process Type") == "other":
            process["Process Type"] = None
        if process["Process Name"] == "systemd-resolved":
            for connection in process["Connections"]:
                connection["local_address"] = "127.0.0.53"
    return content
