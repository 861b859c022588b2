"""The engine's records. Their sizes don't depend on the scenario, so one compilation serves every topology."""

from typing import NamedTuple

import numpy as np

from aces_gym.engines.arrays import Record, Records, record
from aces_gym.engines.protocol import SETTING_CODES, STATUS_FIELDS
from aces_gym.scenario import decoys, exploits
from aces_gym.scenario.observation import ACTIVITY, COMPROMISE
from aces_gym.scenario.settings import SETTINGS

MAX_HOSTS = 256
MAX_SUBNETS = 64
MAX_PORTS = 64  # on one image
MAX_STARTING_PIDS = 700  # on one host; with two new processes a step, pids then never run out
MAX_SESSIONS = 4096
NOTHING = -1  # no host, subnet, process or pid

PIDS = 32768
FIRST_EPHEMERAL_PORT, EPHEMERAL_PORTS = 49152, 10848
STREAM_WORDS = 624
LANES = 16  # streams that are seeded together
B_LINE_STAGES = 15

# What a session lets red do. Root on Windows, or SYSTEM on Linux, can't be removed but costs nothing.
NO_ACCESS, USER, PRIVILEGED, ADMINISTRATOR = range(4)

# In the order of CybORG's table. A set of open ports has a bit for each.
EXPLOITS = SMB, RDP, HTTP, HTTPS, SSH, SQL, SMTP, FTP = range(8)
EXPLOIT_PORTS = np.array(list(exploits.EXPLOITS))

# A process on a host is one of these decoys, a red shell or a session that was there from the start.
DECOYS = APACHE, FEMITTER, HARAKA, SMSS, SSHD, SVCHOST, TOMCAT, VSFTPD = range(8)
SHELL, STARTING_SESSION = 8, 9
DECOY_EXPLOITS = np.array([EXPLOIT_PORTS.tolist().index(decoy.port) for decoy in decoys.DECOYS.values()])
DECOY_NEEDS = np.array([EXPLOIT_PORTS.tolist().index(decoy.needs_free) for decoy in decoys.DECOYS.values()])
LEADERBOARD, REPAIRED = map(SETTINGS["rules"].code, ("leaderboard", "repaired"))

WAIT, INVALID, ANALYSE, REMOVE, RESTORE, DECOY = range(6)


def _word(bits: tuple[int, int]) -> int:
    return int(np.array(bits, np.int8).view(np.int16)[0])


# A row of blue's table is the four bytes of the observation itself.
ROW = np.dtype([("activity", "i2"), ("compromise", "i2")])
QUIET, SCANNED, EXPLOITED = map(_word, ACTIVITY.values())
CLEAN, UNKNOWN, USER_LEVEL, PRIVILEGED_LEVEL = map(_word, COMPROMISE.values())


# Fixed by the networks, and shared by all games. Each kind of record has one array, in which a network has its part.
# An unsigned index saves numba's test for a negative one.

SPAN = record(("first", "u4"), ("count", "i4"))  # of the array that its field's comment names, or else of `lists`
REVEAL = record(("host", "i2"), ("subnet", "?"), ("name", "?"), ("service", "?"))
ACTION = record(("verb", "i1"), ("decoy", "i1"), ("host", "i2"))

IMAGE = record(
    ("smb_patched", "?"),
    ("open_ports", "u1"),
    ("possible_decoys", "u1"),
    ("exposed", "u1", len(EXPLOITS)),  # whether the exploit finds its kind of process
    ("yields", "i1", len(EXPLOITS)),  # the access that it then gives
    ("service_pid", "i4"),
    ("fixed_address", "i4"),
    ("port_count", "i2"),
    ("ports", "u2", MAX_PORTS),
    ("pids", "u1", PIDS // 8),  # a bit for each, without the service's
)

HOST_FACTS = record(
    ("image", "u4"),
    ("row", "i2"),  # in blue's table
    ("subnet", "i2"),
    ("confidentiality", "i2"),  # in tenths of a point
    ("availability", "i2"),
    ("monitored", "?"),
    ("enterprise", "?"),
    ("enterprise_like", "?"),  # true of an enterprise host too
    ("operational", "?"),
    ("reveals_own_subnet", "?"),
    ("reveals_target", "?"),
    ("b_line_pivot", "i2"),  # where B_line turns after escalating here
    ("blue_sessions", SPAN),  # whether each is privileged
    ("reveals", SPAN),  # reveals
)

SUBNET_FACTS = record(
    ("open_to", "i8"),  # each of these three has a bit for each subnet that red's traffic may come from
    ("guarded_from", "i8"),
    ("filtered_from", "i8"),
    ("port_ranges", SPAN),  # port_ranges
    ("address_bits", "i2"),
    ("hosts", SPAN),
)

PORT_RANGE = record(("source", "i2"), ("first", "u2"), ("last", "u2"))  # that a filter admits

NETWORK = record(
    ("hosts", SPAN),  # facts
    ("subnets", SPAN),  # subnets
    ("actions", SPAN),  # actions
    ("foothold", "i2"),
    ("foothold_access", "i1"),
    ("entry", "i2"),  # NOTHING unless red knows its subnet from the start
    ("target", "i2"),
    ("green_targets", "i2", 8),
    ("block_bits", "i2"),
    ("meander_subnets", SPAN),  # in the order of their first hosts
    ("session_hosts", SPAN),  # of all three sides, in the order in which they get their pids
    ("red_knows", SPAN),  # reveals
)

# One for each game.

# The outputs end in zeros, so that a draw can look ahead.
STREAM = record(("position", "i8"), ("outputs", "u4", STREAM_WORDS + 4), ("words", "u4", STREAM_WORDS))

STATE = record(
    *STATUS_FIELDS,
    ("settings", SETTING_CODES),
    ("confidentiality_rate", "i4"),  # what each step costs now
    ("availability_rate", "i4"),
    ("process_count", "i4"),  # the used part of each pool
    ("suspect_count", "i4"),
    ("enterprise_sessions", "i4"),
    ("noise_key", "u8"),  # 0 until a step needs it
    ("sources", "i8"),  # the subnets that red's traffic comes from. This and the next two have a bit for each
    ("known_subnets", "i8"),
    ("swept_subnets", "i8"),
    ("knows_service", "?"),
    ("red_choice", "i2"),  # a free red's action for this step
    ("red_invalid", "?"),
    ("scan_found_ports", "?"),
    ("stage", "i1"),  # B_line's
    ("planned_stages", "i1"),
    ("plan", "i2", B_LINE_STAGES),  # the subnet or host of each stage
    ("stream", STREAM),
)

HOST = record(
    ("newest_process", "i4"),
    ("starting_process", "i4"),  # the newest that a restore keeps
    ("first_suspect", "i4"),
    ("last_suspect", "i4"),
    ("red_sessions", "i2"),
    ("access", "i1"),  # PRIVILEGED or ADMINISTRATOR if any red session is; else NO_ACCESS
    ("has_malware", "?"),
    ("restored", "?"),
    ("service_stopped", "?"),
    ("haraka_decoy_outdated", "?"),
    ("used_ephemeral_ports", "?"),
    ("decoy_ports", "u1"),
    # This step's traffic, as far as blue's table tells it apart.
    ("distinct_ports", "i1"),  # counted up to three
    ("reverse_shell_seen", "?"),
    ("decoy_placed", "?"),
    ("connections", "i4"),
    ("first_ports", "u2", 2),
    ("decoy_count", "i2"),
    ("decoys", "i2", len(DECOYS)),  # how many of each
    ("decoy_service_pids", "i2", len(DECOYS)),  # of the first of each kind since the last restore; else 0
    ("address", "i4"),
)

# What red knows of a host, and the notes on it of Meander or a free red.
NOTES = record(
    ("address_known", "?"),
    ("name_known", "?"),
    ("open_ports", "u1"),
    ("scanned", "?"),
    ("exploited", "?"),
    ("escalated", "?"),
    ("answered", "?"),  # this and the next two are a free red's, and the rest Meander's
    ("service_seen", "?"),
    ("impacted", "?"),
    ("ever_exploited", "?"),
    ("listed", "?"),
    ("listed_here", "u1"),  # the host that has this position in Meander's list of addresses
)

PROCESS = record(("older", "i4"), ("pid", "i2"), ("kind", "i1"), ("privileged", "?"))
SUSPECT = record(("later", "i4"), ("pid", "i2"))
PORT_BITS = record(("words", "i8", -(-EPHEMERAL_PORTS // 64)))

SEEDING = record(
    ("games", "i8", LANES),
    ("seeds", "u8", LANES),
    ("keys", "u4", (2, LANES)),
    ("words", "u4", (STREAM_WORDS, LANES)),
)

# One for each part of a batch that a thread can take. Holds nothing from one call to the next.
SCRATCH = record(
    ("addresses", "u1", MAX_HOSTS),
    ("names", "u1", MAX_HOSTS),
    ("blocks", "i4", MAX_SUBNETS),
    ("offsets", "i4", MAX_HOSTS),
    ("pool", "i4", 21 + 4 * MAX_HOSTS),
    ("lanes", SEEDING),
)


class Tables(NamedTuple):
    """All of an engine's networks."""

    networks: Records
    facts: Records  # of hosts
    subnets: Records
    images: Records
    reveals: Records
    port_ranges: Records
    actions: Records
    lists: Records  # of small numbers


class GameRecords(NamedTuple):
    """One game, as the rules see it. An array by host or by subnet may be longer than its network needs."""

    network: Record
    facts: Records
    subnets: Records
    images: Records
    reveals: Records
    port_ranges: Records
    lists: Records
    state: Record
    hosts: Records
    notes: Records
    ephemeral_ports: Records
    processes: Records  # a linked list for each host, newest first
    suspects: Records  # a linked list for each host of the pids that blue has seen, oldest first
    table: Records
    scratch: Record


class BatchArrays(NamedTuple):
    """The arrays behind all of an engine's games. All but the first two have a row for each game."""

    tables: Tables
    scratch: Records
    settings: Records
    states: Records
    hosts: Records
    notes: Records
    ephemeral_ports: Records
    processes: Records
    suspects: Records
    table: Records
