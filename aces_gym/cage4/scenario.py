"""What is the same in every episode: the subnets, who defends and attacks each, the mission, and what a loss costs."""

from dataclasses import dataclass
from typing import Literal, get_args

from aces_gym.scenario.settings import GameSettings, setting

RedPolicy = Literal["finite_state", "discovery", "sleep"]
RED_POLICIES: tuple[RedPolicy, ...] = get_args(RedPolicy)
MAX_STEPS = 2000  # the engine has room for all that can pile up in so many

AGENTS = tuple(f"blue_agent_{index}" for index in range(5))
ATTACKERS = tuple(f"red_agent_{index}" for index in range(6))
MESSAGE_BITS = 8

# In the order of the agents that defend them. The zones are those that have users and servers.
ZONES = (
    "restricted_zone_a_subnet",
    "operational_zone_a_subnet",
    "restricted_zone_b_subnet",
    "operational_zone_b_subnet",
    "admin_network_subnet",
    "office_network_subnet",
    "public_access_zone_subnet",
    "contractor_network_subnet",
)
RESTRICTED_A, OPERATIONAL_A, RESTRICTED_B, OPERATIONAL_B, ADMIN, OFFICE, PUBLIC, CONTRACTOR, INTERNET = range(9)
_NAMES = (*ZONES, "internet_subnet")
SUBNETS = tuple(sorted(_NAMES))  # the order in which observations and actions list them
SUBNET_POSITIONS = tuple(map(SUBNETS.index, _NAMES))  # by zone
GENERATION_ORDER = (RESTRICTED_A, OPERATIONAL_A, RESTRICTED_B, OPERATIONAL_B, CONTRACTOR, PUBLIC, ADMIN, OFFICE)

DEFENDED = ((RESTRICTED_A,), (OPERATIONAL_A,), (RESTRICTED_B,), (OPERATIONAL_B,), (ADMIN, OFFICE, PUBLIC))  # by agent
ATTACKED = ((CONTRACTOR,), *DEFENDED)  # by attacker

# Each zone has a slot for every host that an episode may draw. A host's number is its index in HOSTS.
MIN_SERVERS, MAX_SERVERS, MIN_USERS, MAX_USERS = 1, 6, 3, 10
SLOTS = MAX_SERVERS + MAX_USERS
HOSTS = tuple(
    f"{zone}_{kind}_host_{index}"
    for zone in ZONES
    for kind, count in (("server", MAX_SERVERS), ("user", MAX_USERS))
    for index in range(count)
)

# The routers form a tree, with the internet at its root.
UPLINKS = {
    RESTRICTED_A: INTERNET,
    OPERATIONAL_A: RESTRICTED_A,
    RESTRICTED_B: INTERNET,
    OPERATIONAL_B: RESTRICTED_B,
    ADMIN: PUBLIC,
    OFFICE: PUBLIC,
    PUBLIC: INTERNET,
    CONTRACTOR: INTERNET,
}
# With root on the first server of one of these zones, red learns of the first server of the other.
SERVER_LINKS = (
    (CONTRACTOR, RESTRICTED_A),
    (CONTRACTOR, RESTRICTED_B),
    (CONTRACTOR, PUBLIC),
    (RESTRICTED_A, OPERATIONAL_A),
    (RESTRICTED_B, OPERATIONAL_B),
    (PUBLIC, ADMIN),
    (PUBLIC, OFFICE),
)

PHASES = ("preplanning", "mission_a", "mission_b")
_HEADQUARTERS = (ADMIN, OFFICE, PUBLIC)
_ALWAYS = [(zone, other) for zone in _HEADQUARTERS for other in (CONTRACTOR, RESTRICTED_A, RESTRICTED_B)]
_SIDE_A = [(RESTRICTED_A, CONTRACTOR), (RESTRICTED_A, OPERATIONAL_A)]
_SIDE_B = [(RESTRICTED_B, CONTRACTOR), (RESTRICTED_B, OPERATIONAL_B)]
# By phase, the pairs of zones whose users call on each other's servers. All call on those of their own zone too.
TRAFFIC = ([*_ALWAYS, *_SIDE_A, *_SIDE_B, (RESTRICTED_A, RESTRICTED_B)], [*_ALWAYS, *_SIDE_B], [*_ALWAYS, *_SIDE_A])

PARTS = ("local_work", "access", "impact", "restore")
LOCAL_WORK, ACCESS, IMPACT, RESTORE_COST = range(len(PARTS))
# By phase and zone, what each part costs: a user's failed work or access, red's impact, and a restore.
_HEADQUARTERS_COSTS = [(1, 1, 3, 1)] * len(_HEADQUARTERS)
COSTS = (
    [(1, 3, 1, 1), (1, 1, 1, 1), (1, 3, 1, 1), (1, 1, 1, 1), *_HEADQUARTERS_COSTS, (0, 5, 5, 0)],
    [(2, 1, 3, 1), (10, 0, 10, 1), (1, 1, 1, 1), (1, 1, 1, 1), *_HEADQUARTERS_COSTS, (0, 0, 0, 0)],
    [(1, 3, 3, 1), (1, 1, 1, 1), (2, 1, 3, 1), (10, 0, 10, 1), *_HEADQUARTERS_COSTS, (0, 0, 0, 0)],
)


@dataclass(frozen=True)
class Settings(GameSettings):
    """The settings of one episode, apart from its seed.

    Args:
        red: The policy of all six attackers.
        steps: CybORG's own number. It sets the mission's phases, and the episode is one step shorter.
    """

    red: RedPolicy = setting("finite_state", choices=RED_POLICIES, noun="attacker")  # noqa: RUF009
    steps: int = setting(500, least=2, most=MAX_STEPS)

    @property
    def length(self) -> int:
        """The number of steps in an episode."""
        return self.steps - 1


def route(source: int, target: int) -> list[int]:
    """The subnets whose routers lie between a host of one zone and another host, in order."""
    up, down = _path_to_internet(source), _path_to_internet(target)
    turn = next(subnet for subnet in up if subnet in down)
    return up[: up.index(turn) + 1] + down[: down.index(turn)][::-1]


def _path_to_internet(subnet: int) -> list[int]:
    return [subnet] if subnet == INTERNET else [subnet, *_path_to_internet(UPLINKS[subnet])]


def policy_forbids(phase: int, subnet: int, other: int) -> bool:
    """The communication policy as the agents are told it. It permits more than ``TRAFFIC`` uses."""
    pair, on_mission = {subnet, other}, (None, RESTRICTED_A, RESTRICTED_B)[phase]
    if subnet == other or (on_mission in pair and pair.isdisjoint(_HEADQUARTERS)):
        return True
    return any(zone in pair and UPLINKS[zone] not in pair for zone in (OPERATIONAL_A, OPERATIONAL_B))
