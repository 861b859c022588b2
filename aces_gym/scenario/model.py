"""The scenario: everything about a network that changes how the game plays, and nothing else.

Order is content. The order of hosts gives the order of observations and actions, and with the order of subnets and
sessions it decides which random draw goes where.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, cast
from weakref import WeakValueDictionary

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from aces_gym.errors import InputError
from aces_gym.files.validation import described
from aces_gym.scenario.settings import TENTHS, Settings, check_choice, check_points

MAX_HOSTS = 512
MAX_PORT = 65535
POOL_BITS = 16  # every episode draws its addresses from one pool of this size
PRIVILEGED_USERS = ("root", "SYSTEM")

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]
Port = Annotated[int, Field(ge=0, le=MAX_PORT)]
Value = Literal["none", "low", "medium", "high"]
LOSS_TENTHS: dict[Value, int] = {"none": 0, "low": 1, "medium": 10, "high": 100}  # of a point, in each step
ProcessKind = Literal["ssh", "smb", "smtp", "ftp", "web", "rdp", "sql", "other"]
Role = Literal["enterprise", "enterprise_like", "operational"]
Verb = Literal[
    "sleep",
    "monitor",
    "analyse",
    "remove",
    "decoy_apache",
    "decoy_femitter",
    "decoy_haraka",
    "decoy_smss",
    "decoy_sshd",
    "decoy_svchost",
    "decoy_tomcat",
    "decoy_vsftpd",
    "restore",
    "misinform",
]

# The roles that the host in each of green's eight slots must have.
GREEN_SLOT_ROLES: tuple[tuple[Role, ...], ...] = ((),) * 5 + (("enterprise",),) * 3


def checked_value(value: Any) -> Value | float:
    """Check a host's value. A number that equals a named level is that level, so that it has one digest."""
    if isinstance(value, str):
        check_choice("a value that is no number", value, tuple(LOSS_TENTHS))
        return cast(Value, value)
    points = check_points("a host's value", value)
    return next((level for level, tenths in LOSS_TENTHS.items() if tenths == loss_tenths(points)), points)


def loss_tenths(value: Value | float) -> int:
    """Give what a host of this value costs in a step, in tenths of a point."""
    return LOSS_TENTHS[value] if isinstance(value, str) else round(value * TENTHS)


HostValue = Annotated[Value | float, BeforeValidator(checked_value)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Process(Frozen):
    """A process that listens on ports. An exploit needs both its port and its kind of process."""

    pid: int = Field(ge=0)
    user: str
    ports: tuple[Port, ...] = Field(min_length=1)
    kind: ProcessKind = "other"
    file_inclusion: bool = False  # a web server falls only if it has this flaw
    version: str | None = None  # of a mail server
    # Where in the address pool the process is bound, if not to all addresses. Meander's list of addresses changes
    # order in the rare episode that gives this very address to a host.
    fixed_address: int | None = Field(default=None, ge=0, lt=1 << POOL_BITS)


class Account(Frozen):
    name: str
    weak_password: bool = False


class Image(Frozen):
    """What a host runs when the episode starts, and again after a restore."""

    name: Name
    os: Literal["linux", "windows"]
    processes: tuple[Process, ...] = ()
    accounts: tuple[Account, ...] = ()
    idle_pids: tuple[Annotated[int, Field(ge=0)], ...] = ()  # processes that only keep a new one from their pid
    service_pid: int | None = Field(default=None, ge=0)  # the operational service, which red's impact stops
    smb_patched: bool = False

    @model_validator(mode="after")
    def _service_has_its_own_pid(self) -> Self:
        if self.service_pid in (*self.idle_pids, *(process.pid for process in self.processes)):
            raise ValueError(f"the operational service shares pid {self.service_pid} with another process")
        return self


class Reveal(Frozen):
    """What red learns about one host: its address, and whatever else is set."""

    host: Name
    subnet: bool = False
    name: bool = False
    service: bool = False


class Host(Frozen):
    """One host. Its ``roles``:

    - ``enterprise``: a red session here opens guarded subnets, and B_line heads for such a host.
    - ``operational``: after a failed exploit, Meander retakes the ones that it holds.
    - ``enterprise_like``: Meander retakes these and the enterprise hosts if it holds no operational one.
    """

    name: Name
    image: Image
    confidentiality: HostValue = "low"  # a level, or the points that it costs in a step
    availability: HostValue = "low"
    roles: tuple[Role, ...] = ()
    reveals: tuple[Reveal, ...] = ()  # to a red agent that escalates here
    watched: bool = True  # if not, blue's observation leaves it out and an action on it only costs 0.1


class PortFilter(Frozen):
    """From the subnet ``source``, only sweeps and these ports get in. A range has its first and its last port."""

    source: Name
    ranges: tuple[tuple[Port, Port], ...] = ()

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        if any(first > last for first, last in self.ranges) or any(a[1] >= b[0] for a, b in pairwise(self.ranges)):
            raise ValueError("the ranges of ports must ascend, and must not overlap")
        return self


class Subnet(Frozen):
    """Hosts that one sweep finds, in this order. It is open to every subnet that it doesn't list."""

    name: Name
    hosts: tuple[Name, ...]
    address_bits: int = Field(default=4, ge=4, le=POOL_BITS)
    guarded_from: tuple[Name, ...] = ()  # shut until red is on an enterprise host; under repaired rules, for good
    closed_to: tuple[Name, ...] = ()
    filters: tuple[PortFilter, ...] = ()


class Session(Frozen):
    host: Name
    user: str


class Blue(Frozen):
    """The defender. It sees activity on hosts with a sensor, and can act on those and on its server's host."""

    verbs: tuple[Verb, ...] = Field(min_length=1)
    server: Session
    sensors: tuple[Session, ...]


class Green(Frozen):
    """Ordinary users. When they scan, they draw one of eight slots; an empty slot means no scan."""

    sessions: tuple[Name, ...]
    targets: tuple[Name | None, ...] = Field(min_length=len(GREEN_SLOT_ROLES), max_length=len(GREEN_SLOT_ROLES))


class Red(Frozen):
    """The attacker. No restore takes its foothold, from which all its traffic comes unless the rules are repaired."""

    foothold: Session
    knows: tuple[Reveal, ...]
    entry: Name | None  # B_line begins by sweeping this host's subnet
    target: Name | None  # both attackers end by stopping this host's operational service


@dataclass(frozen=True)
class Wording:
    """What a file said beside the network's content, which is why all wordings count as equal."""

    hosts: dict[str, str] = field(default_factory=dict, compare=False)  # the file's name for each
    subnets: dict[str, str] = field(default_factory=dict, compare=False)
    images: dict[Image, dict[str, Any]] = field(default_factory=dict, compare=False)  # the content of their files
    red_actions: tuple[str, ...] = field(default=(), compare=False)
    settings: Settings | None = field(default=None, compare=False)  # its file's, if they are of our own rules


class Scenario(Frozen):
    """A network: its ``hosts`` and ``subnets``, and where ``blue``, ``green`` and ``red`` start and what they have."""

    hosts: tuple[Host, ...] = Field(min_length=1, max_length=MAX_HOSTS)
    subnets: tuple[Subnet, ...] = Field(min_length=1, max_length=MAX_HOSTS)
    blue: Blue
    green: Green | None
    red: Red
    _wording: Wording = PrivateAttr(Wording())

    @property
    def wording(self) -> Wording:
        """What its file said beside the content."""
        return self._wording

    @property
    def default_settings(self) -> Settings:
        """Those of its file, if they go beyond the challenge's. They hold unless others are given."""
        return self._wording.settings or Settings()

    def worded(self, wording: Wording) -> Self:
        """Make a copy with this ``wording``."""
        copy = self.model_copy()
        copy._wording = wording
        return copy

    @property
    def host_names(self) -> tuple[str, ...]:
        """In the order of ``hosts``."""
        return tuple(host.name for host in self.hosts)

    @property
    def digest(self) -> str:
        """SHA-256 of the content. A field at its default counts as absent, so a later release can add fields."""
        content = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    def check_settings(self, settings: Settings) -> Settings:
        """Give back the ``settings``, or raise InputError if they can't be played here."""
        if settings.green and not (self.green and any(self.green.targets)):
            raise InputError("green is on, but this scenario has no green agent that can scan a host")
        if settings.restore_steps > 1 and "sleep" not in self.blue.verbs:
            raise InputError("blue must be able to sleep while a restore takes several steps, and here it can't")
        return settings

    def validated(self) -> "Scenario":
        """``model_copy`` skips validation, and the engines rely on it."""
        if _VALID.get(id(self)) is self:
            return self
        try:
            return known_valid(Scenario.model_validate(self.model_dump(warnings=False)).worded(self._wording))
        except ValidationError as error:
            raise InputError(f"the scenario is invalid: {described(error)}") from None

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        self._check_names()
        self._check_subnets()
        self._check_participants()
        self._check_roles()
        return self

    def _check_names(self) -> None:
        _check_unique("host", self.host_names)
        _check_unique("subnet", (subnet.name for subnet in self.subnets))
        _check_unique("blue action", self.blue.verbs)
        images: dict[str, Image] = {}
        for host in self.hosts:
            if images.setdefault(host.image.name, host.image) != host.image:
                raise ValueError(f"two different images are named {host.image.name}; rename the one that was edited")
        green = (*self.green.sessions, *self.green.targets) if self.green else ()
        mentions: dict[str, Iterable[str | None]] = {
            "blue": [session.host for session in (self.blue.server, *self.blue.sensors)],
            "green": green,
            "red": [self.red.foothold.host, self.red.entry, self.red.target, *(r.host for r in self.red.knows)],
            **{f"subnet {subnet.name}": subnet.hosts for subnet in self.subnets},
            **{f"host {host.name}": [reveal.host for reveal in host.reveals] for host in self.hosts},
        }
        hosts = {None, *self.host_names}
        for owner, names in mentions.items():
            for name in names:
                if name not in hosts:
                    raise ValueError(f"{owner} names the host {name}, which does not exist")
        for reveals in (self.red.knows, *(host.reveals for host in self.hosts)):
            _check_unique("revealed host", (reveal.host for reveal in reveals))

    def _check_subnets(self) -> None:
        names = {subnet.name for subnet in self.subnets}
        for subnet in self.subnets:
            _check_unique(f"subnet {subnet.name}'s host", subnet.hosts)
            sources = [*subnet.guarded_from, *subnet.closed_to, *(one.source for one in subnet.filters)]
            _check_unique(f"subnet {subnet.name}'s rule for", sources)
            if unknown := sorted(set(sources) - names):
                raise ValueError(f"subnet {subnet.name} has a rule for {unknown[0]}, which is no subnet")
            if len(subnet.hosts) > (1 << subnet.address_bits) - 2:
                raise ValueError(f"subnet {subnet.name} has more hosts than addresses; raise its address_bits")
        if len(self.subnets) << max(subnet.address_bits for subnet in self.subnets) > 1 << POOL_BITS:
            raise ValueError(f"the subnets need more than the {1 << POOL_BITS:,} addresses that there are")
        if stray := sorted(set(self.host_names).difference(*(subnet.hosts for subnet in self.subnets))):
            raise ValueError(f"host {stray[0]} is in no subnet")

    def _check_participants(self) -> None:
        unwatched = {host.name for host in self.hosts if not host.watched}
        for session in (self.blue.server, *self.blue.sensors):
            if session.host in unwatched:
                raise ValueError(f"blue has a session on {session.host} but does not watch that host")
        if self.red.foothold.host not in [reveal.host for reveal in self.red.knows]:
            raise ValueError(f"red must know its foothold, {self.red.foothold.host}")
        if self.green and any(self.green.targets) and not self.green.sessions:
            raise ValueError("green has targets but no session to scan them from")

    def _check_roles(self) -> None:
        """The simulator ties these parts to each other, so no other combination can be played."""
        roles = {host.name: host.roles for host in self.hosts}
        for name, held in roles.items():
            _check_unique(f"host {name}'s role", held)
            if {"enterprise", "enterprise_like"} <= set(held):
                raise ValueError(f"host {name} can't be both enterprise and enterprise_like")
        slots: list[str | None] = list(self.green.targets if self.green else [None] * len(GREEN_SLOT_ROLES))
        if slots[0] not in (None, self.red.entry):
            raise ValueError("green's first target must be red's entry host, or empty")
        slots[0] = self.red.entry
        _check_unique("green or red target", filter(None, [*slots, self.red.target]))
        for host, needed in [*zip(slots, GREEN_SLOT_ROLES, strict=True), (self.red.target, ("operational",))]:
            if host is not None and roles[host] != needed:
                raise ValueError(f"as an entry or target, host {host} must have exactly the roles {list(needed)}")


_VALID = WeakValueDictionary[int, Scenario]()


def known_valid(scenario: Scenario) -> Scenario:
    """For one whose every part came from a constructor. Validating a suite again would take seconds and 300 MB."""
    _VALID[id(scenario)] = scenario
    return scenario


def _check_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} {name} is given {count} times")
