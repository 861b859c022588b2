"""The parts of both observations. ``docs/cage4.md`` says what each column means."""

from aces_gym.cage4.scenario import AGENTS, MESSAGE_BITS, SLOTS, SUBNETS

DECOYS = ("apache", "tomcat", "haraka", "vsftpd")
AGES = (
    "process_age",
    "connection_age",
    "shell_age",
    "probe_age",
    "decoy_age",
    "source_age",
    "analyse_age",
    "remove_age",
    "restore_age",
)
HOST_COLUMNS = (
    "exists",
    "server",
    *AGES,
    "exploit_file",
    "escalation_file",
    *DECOYS,
    "visitor_subnet",
    "visitor_host",
    "pending",
)
EXISTS, SERVER = 0, 1
PROCESS_AGE, CONNECTION_AGE, SHELL_AGE, PROBE_AGE, DECOY_AGE, SOURCE_AGE = map(HOST_COLUMNS.index, AGES[:6])
ANALYSE_AGE, REMOVE_AGE, RESTORE_AGE = map(HOST_COLUMNS.index, AGES[6:])
EXPLOIT_FILE, ESCALATION_FILE = HOST_COLUMNS.index("exploit_file"), HOST_COLUMNS.index("escalation_file")
FIRST_DECOY = HOST_COLUMNS.index(DECOYS[0])
VISITOR_SUBNET, VISITOR_HOST, PENDING = range(FIRST_DECOY + len(DECOYS), len(HOST_COLUMNS))
LONG_AGO = 255  # the age of what has never happened too, and the most that any column counts

STATUS_COLUMNS = ("phase", "phase_steps_left", "pending", "busy_steps")

# A subnet's row: which one it is, from which it is blocked, and with which the policy forbids traffic.
SUBNET_BITS = 3 * len(SUBNETS)
ZONE_BITS = SUBNET_BITS + 2 * SLOTS  # in the challenge's vector, process and connection alerts follow that row
SENDERS = len(AGENTS) - 1
INBOX_BITS = SENDERS * MESSAGE_BITS


def vector_size(zones: int) -> int:
    """The length of the challenge's vector: the phase, so many zones, and the messages."""
    return 1 + zones * ZONE_BITS + INBOX_BITS
