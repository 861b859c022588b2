"""What a trained policy is shown of ``observation="hosts"``, and what it may do. Stored policies depend on it."""

from aces_gym.cage4.scenario import AGENTS, DEFENDED, PHASES, SLOTS

PLACES = {"shortlist": SLOTS, "hosts": SLOTS * max(map(len, DEFENDED))}  # by observation: the rows for hosts
VERBS = ("analyse", "remove", "restore", "decoy")  # a choice is sleep, or else each of these on each place

# Each of these has a recency, which falls from 1 in the event's step to 0 for what is long ago or has never happened.
EVENTS = ("shell", "probe", "decoy", "source", "analyse", "remove", "restore")
# Each of these pairs has a flag: the first event has happened since the second last did.
ORDERS = (
    ("shell", "restore"),
    ("shell", "remove"),
    ("shell", "analyse"),
    ("source", "restore"),
    ("probe", "restore"),
    ("remove", "analyse"),
)
HOST_FEATURES = (
    "exists",
    "server",
    "first_server",  # of its zone: the only host that another zone's attacker can reach
    "exploit_file",
    "escalation_file",
    "has_decoy",
    "decoys",  # in eighths, up to 1
    "unchecked",  # the steps since the last analyse or restore, in 64ths, up to 1
    *(f"{event}_recency" for event in EVENTS),
    *(f"{event}_since_{other}" for event, other in ORDERS),
)
WHOLE_FEATURES = (
    "busy",
    "phase_left",  # its steps, in 128ths
    "phase_ending",  # the same as a recency
    "impact_cost",  # in the agent's zones in this phase, in tenths
    "next_impact_cost",  # the same in the next phase, or 0
    "servers",  # that the agent has, in 16ths
    "users",
    "latest_probe",  # the greatest recency among its hosts
    *PHASES,
    *AGENTS,
)
