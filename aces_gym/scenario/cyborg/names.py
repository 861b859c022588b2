"""CybORG's names for things, and the meaning that its rules read into a host's name."""

import re

from aces_gym.scenario.model import ProcessKind, Role, Verb

ENTRY = "User0"
TARGET = "Op_Server0"
GREEN_TARGETS = (ENTRY, "User1", "User2", "User3", "User4", "Enterprise0", "Enterprise1", "Enterprise2")
ROLE_MARKS: dict[Role, str] = {"enterprise": "Enterprise", "enterprise_like": "Ent", "operational": "Op"}
SERVICE = "OTService"
SMB_PATCH = "ms17-010"
ADDRESS_POOL = "10.0.0.0/16"
BLUE_REWARD = "HybridAvailabilityConfidentiality"
RED_REWARD = "HybridImpactPwn"
ATTACKERS = {"B_lineAgent": "b_line", "RedMeanderAgent": "meander"}
GREEN_AGENT = "GreenAgent"
PLACEHOLDER = "SleepAgent"  # the challenge's file has it for every side, and a program then chooses the agents
# The catalogue's images, as CybORG's own index spells them.
IMAGES = (
    "Gateway",
    "Internal",
    "Kali_Box",
    "OP_Server",
    "Velociraptor_Server",
    "linux_decoy_host",
    "linux_user_host1",
    "linux_user_host2",
    "windows_user_host1",
    "windows_user_host2",
)

VERBS: dict[str, Verb] = {
    "Sleep": "sleep",
    "Monitor": "monitor",
    "Analyse": "analyse",
    "Remove": "remove",
    "DecoyApache": "decoy_apache",
    "DecoyFemitter": "decoy_femitter",
    "DecoyHarakaSMPT": "decoy_haraka",
    "DecoySmss": "decoy_smss",
    "DecoySSHD": "decoy_sshd",
    "DecoySvchost": "decoy_svchost",
    "DecoyTomcat": "decoy_tomcat",
    "DecoyVsftpd": "decoy_vsftpd",
    "Restore": "restore",
    "Misinform": "misinform",
}
RED_VERBS = {
    "Sleep": "sleep",
    "DiscoverRemoteSystems": "sweep",
    "DiscoverNetworkServices": "scan",
    "ExploitRemoteService": "exploit",
    "PrivilegeEscalate": "escalate",
    "Impact": "impact",
}
# Red may list these, as in the challenge's file, but the attackers reach them only through ExploitRemoteService.
EXPLOITS = (
    "BlueKeep",
    "EternalBlue",
    "FTPDirectoryTraversal",
    "HarakaRCE",
    "HTTPRFI",
    "HTTPSRFI",
    "RemoteCodeExecutionOnSMTP",
    "SQLInjection",
    "SSHBruteForce",
)
# Every spelling of a process type that an exploit looks for.
PROCESS_KINDS: dict[str, ProcessKind] = {
    "ssh": "ssh",
    "sshd": "ssh",
    "sshd.exe": "ssh",
    "smb": "smb",
    "smtp": "smtp",
    "femitter": "ftp",
    "http": "web",
    "https": "web",
    "webserver": "web",
    "rdp": "rdp",
    "mysql": "sql",
}


def portable(native: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "_", native.lower()).strip("_-")


def roles(native: str) -> tuple[Role, ...]:
    found = [role for role, mark in ROLE_MARKS.items() if mark in native]
    return tuple(role for role in found if role != "enterprise_like" or "enterprise" not in found)
