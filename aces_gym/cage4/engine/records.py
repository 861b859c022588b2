"""A game's whole state, as one record of a fixed size.

Each list has room for the most that it can come to hold in ``MAX_STEPS`` steps, whatever blue does.
Small numbers are signed, since numba makes a float of a signed and an unsigned one, and it nests no array of bools.
"""

import numpy as np

from aces_gym.cage4.actions import DECOY, DURATIONS, EXPLOIT, RED_DURATIONS, REMOVE
from aces_gym.cage4.columns import HOST_COLUMNS
from aces_gym.cage4.scenario import (
    AGENTS,
    ATTACKED,
    ATTACKERS,
    MAX_SERVERS,
    MAX_STEPS,
    MAX_USERS,
    MESSAGE_BITS,
    PARTS,
    PHASES,
    SERVER_LINKS,
    SLOTS,
    SUBNETS,
    ZONES,
)
from aces_gym.engines.arrays import record

NOTHING = -1  # no process, suspect or session
HOST_COUNT, ZONE_COUNT, AGENT_COUNT, ATTACKER_COUNT = len(ZONES) * SLOTS, len(ZONES), len(AGENTS), len(ATTACKERS)
EPHEMERAL_PORTS = 10848
FIRST_PID, PIDS = 1000, 9000  # of the services that a host starts with

# A host's services are of these kinds, each at most once. A process that starts later is a decoy or red's shell.
SSHD, OT_SERVICE, APACHE, MYSQL, SMTP, APACHE_DECOY, TOMCAT_DECOY, HARAKA_DECOY, VSFTPD_DECOY, SHELL = range(10)
# A set of open ports has a bit for each that an exploit needs.
SSH_PORT, HTTP_PORT, HTTPS_PORT, SQL_PORT, SMTP_PORT = (1 << bit for bit in range(5))
SERVICE_PORTS = np.array([SSH_PORT, 0, HTTP_PORT, SQL_PORT, SMTP_PORT, HTTP_PORT, HTTPS_PORT, SMTP_PORT, HTTP_PORT])

# How far an attacker thinks it has come on a host. Beyond its own zones, it has nothing to do after an exploit.
UNKNOWN, FOUND, SCANNED, USER, ROOT, FINISHED = range(6)

_USERS, _OWN_HOSTS = ZONE_COUNT * MAX_USERS, SLOTS * max(map(len, ATTACKED))
_LINKS = 2 * len(SERVER_LINKS)
# Phishing needs a host without red, and an attacker exploits a host again only after losing it. So it has at most two
# sessions on each of its hosts, those that others won for it by a link, and one step's phishing in others' zones.
_SESSIONS = 2 * _OWN_HOSTS + _LINKS + _USERS
# It can use the sessions that it was given, and phishing gives it another only where blue has cleared a host.
_SESSION_IDS = _OWN_HOSTS + _LINKS + MAX_STEPS // DURATIONS[REMOVE]
_EXPLOITS = ATTACKER_COUNT * MAX_STEPS // RED_DURATIONS[EXPLOIT]
# An action of blue's starts a decoy, or takes longer and lets one host be phished again.
_PROCESSES = 1 + _USERS + _EXPLOITS + AGENT_COUNT * MAX_STEPS // DURATIONS[DECOY]

STREAM = record(
    ("high", "u8"),
    ("low", "u8"),
    ("increment_high", "u8"),
    ("increment_low", "u8"),
    ("has_spare", "?"),  # the upper half of the last output, which the next draw of 32 bits takes
    ("spare", "u4"),
)

HOST = record(
    ("service_count", "i1"),  # of those that are running, in the order in which they started
    ("reliability", "i1", SHELL),  # in per cent
    ("services", "i1", SHELL),
    ("starting_service_count", "i1"),
    ("starting_services", "i1", APACHE_DECOY),
    ("red_sessions", "i1", ATTACKER_COUNT),
    ("exists", "?"),
    ("service_stopped", "?"),
    ("exploit_file", "?"),
    ("escalation_file", "?"),
    ("starting_sessions", "i1"),  # blue's and green's, each with a process
    ("decoys", "i2"),
    ("newest_vsftpd", "i2"),
    ("oldest_process", "i2"),  # a linked list of those that have started since the last restore, by rising pid
    ("newest_process", "i2"),
    ("first_suspect", "i2"),  # a linked list of the pids that blue has seen start here
    ("last_suspect", "i2"),
    ("starting_pid", "i4"),  # the highest that a restore leaves
)

PROCESS = record(("pid", "i4"), ("newer", "i2"), ("kind", "i1"), ("privileged", "?"))
SUSPECT = record(("pid", "i4"), ("later", "i2"))

SESSION = record(
    ("id", "i4"),
    ("process", "i2"),
    ("host", "i1"),
    ("abstract", "?"),  # CybORG's word for one that can scan, exploit and escalate; an exploit's own shell can't
    ("listed", "?"),  # its id is among the attacker's `session_ids`
    ("scans", "i2"),  # an abstract one's row of the game's `scans`
)

ATTACKER = record(
    ("steps_left", "i1"),  # until its action takes effect
    ("verb", "i1"),
    ("target", "i1"),  # a host, or a sweep's zone
    ("sessions_changed", "?"),  # in this step
    ("has_woken", "?"),
    ("known_zones", "u1"),  # a bit for each
    ("session_id", "i4"),  # that its action names
    ("session_count", "i4"),
    ("session_id_count", "i4"),
    ("target_count", "i4"),
    ("targets", "i1", _OWN_HOSTS + _LINKS),  # the hosts that it knows and has not finished with, as it found them
    ("states", "i1", 8),  # room to list the states of those hosts
    ("stages", "i1", HOST_COUNT),
    ("swept", "i1", HOST_COUNT),  # it has swept the host's zone since it found the host, or has lost the host
    ("named", "i1", HOST_COUNT),  # it knows the host's name, and so whether it is a server
    ("sessions", SESSION, _SESSIONS),  # oldest first
    ("session_ids", "i4", _SESSION_IDS),  # of all the abstract sessions that it has ever had
)

DEFENDER = record(
    ("steps_left", "i1"),  # until its action takes effect
    ("verb", "i1"),
    ("target", "i1"),
    ("source", "i1"),
    ("home", "i1"),  # the position, among its hosts and routers, of the one on which its first session starts
)

GAME = record(
    ("stream", STREAM),
    ("red", "i1"),
    ("phase", "i1"),
    ("over", "?"),
    ("steps", "i4"),
    ("steps_taken", "i4"),
    ("phase_end", "i4"),  # the steps that are taken before the next phase begins
    ("restarts", "i8"),  # since the last reset
    ("step_loss", "i4"),
    ("part_losses", "i4", len(PARTS)),
    ("last_step_losses", "i4", len(PARTS)),  # which the challenge's evaluation leaves out
    ("process_count", "i4"),  # the used part of each pool
    ("suspect_count", "i4"),
    ("defenders", DEFENDER, AGENT_COUNT),
    ("messages", "i1", (AGENT_COUNT, MESSAGE_BITS)),
    ("blocked", "i1", (ZONE_COUNT, len(SUBNETS))),  # to a zone, from a subnet
    ("alerts", "i1", (ZONE_COUNT, 2 * SLOTS)),  # of this step, as the challenge's vector has them
    ("user_count", "i4"),
    ("users", "i1", _USERS),  # these lists of hosts are in the order of their generation
    ("workers", "i1", _USERS),  # those of the users that are awake in this step
    ("works_locally", "i1", _USERS),
    ("reachable_counts", "i1", ZONE_COUNT),
    ("reachable", "i1", (ZONE_COUNT, ZONE_COUNT * MAX_SERVERS)),  # the servers that a zone's users call in this phase
    ("member_counts", "i1", ZONE_COUNT),
    ("members", "i1", (ZONE_COUNT, SLOTS)),
    ("hosts", HOST, HOST_COUNT),
    ("losses", "i4", (len(PHASES), ZONE_COUNT, len(PARTS))),
    ("sightings", "i2", HOST_COUNT * len(HOST_COLUMNS)),  # blue's rows, with an event's step in place of its age
    ("attackers", ATTACKER, ATTACKER_COUNT),
    ("scans", "i1", (HOST_COUNT + ZONE_COUNT * ATTACKER_COUNT, HOST_COUNT)),  # the open ports that a session has seen
    ("processes", PROCESS, _PROCESSES),
    ("suspects", SUSPECT, _EXPLOITS),
    ("used_pids", "u1", PIDS // 8),  # a bit for each, as in the next
    ("used_ports", "u1", (HOST_COUNT, EPHEMERAL_PORTS // 8)),
)
