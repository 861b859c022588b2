"""The shape of CybORG's files. A key that would change the game in a way that we don't model is refused."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, field_validator

from aces_gym.errors import nearest, suggestion
from aces_gym.files.yaml_file import Model, Place, YamlFile
from aces_gym.scenario.cyborg.names import BLUE_REWARD, GREEN_AGENT, PLACEHOLDER, SERVICE, VERBS, portable
from aces_gym.scenario.model import MAX_PORT, Value

Level = Annotated[Value, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]
OrEmpty = BeforeValidator(lambda value: [] if value is None else value)
Inbound = Literal["all", "None"] | tuple[int | range, ...]
_AGENTS = ("Blue", "Green", "Red")
_OFFICIAL_SLIPS = ("artfacts",)  # in CybORG's own Scenario1.yaml, and so in the files that began as copies of it
_MISSPELLING = 0.75  # how alike a key must be to one that is not there


def read(file: YamlFile, model: type[Model]) -> Model:
    """The file as ``model``, without the keys that CybORG never reads."""
    ignored: dict[tuple[type, str], list[Place]] = {}
    for place, owner, unused in file.unknown_keys(model):
        if not issubclass(owner, Section):
            continue
        key = str(place[-1])
        if key in owner.unsupported:
            raise file.error(place, "CybORG reads this key, but it is not supported here")
        # CybORG ignores a misspelt key too, and then plays another game than its author meant.
        if key not in _OFFICIAL_SLIPS and (meant := nearest(key, unused, _MISSPELLING)):
            raise file.error(place, f"unknown key; did you mean {meant!r}?")
        ignored.setdefault((owner, key), []).append(place)
    agents = file.data.get("Agents") if model is ScenarioFile and isinstance(file.data, dict) else None
    if isinstance(agents, dict) and "Red" in agents and (others := [key for key in agents if key not in _AGENTS]):
        cause = "unknown key; a game has one attacker, Red, beside Blue and Green, and no further agent takes turns"
        if not nearest(others[0], set(_AGENTS) - agents.keys()):
            raise file.error(("Agents", others[0]), cause)
    content = file.validate(model)
    for first, *more in ignored.values():
        elsewhere = f", here and in {len(more)} more places" if more else ""
        file.warn(first, f"CybORG's simulation never reads this key, so it is ignored{elsewhere}")
    return content


def _known_verb(name: Any) -> Any:
    if not isinstance(name, str) or name not in VERBS:
        raise ValueError(f"blue has no action {name!r}; {suggestion(name, VERBS)}")
    return name


def _inbound(rules: Any) -> Inbound:
    listed = rules if isinstance(rules, list) else [rules]
    if "all" in listed:
        return "all"
    if "None" in listed:
        return "None"
    if not isinstance(rules, list) or not all(isinstance(rule, dict) and "PortRange" in rule for rule in rules):
        raise ValueError("give all, None, or a list of rules such as {PortRange: [22, 23]}")
    return tuple(_ports(rule["PortRange"]) for rule in rules)  # CybORG reads no other key of a rule


def _ports(given: Any) -> int | range:
    is_pair = isinstance(given, list) and len(given) == 2
    ends = given if is_pair else [given]
    if not all(type(end) is int and 0 <= end <= MAX_PORT + 1 for end in ends) or given == MAX_PORT + 1:
        raise ValueError(f"a PortRange is a port and the one after the last, such as [22, 23], not {given!r:.60}")
    return range(*ends) if is_pair else int(given)


class Section(BaseModel):
    """Its fields and ``unsupported`` are all the keys that CybORG reads there."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    unsupported: ClassVar[tuple[str, ...]] = ()


class Facts(Section):
    unsupported = ("Processes", "Sessions", "Files")
    interfaces: Literal["All", "IP Address"] = Field(alias="Interfaces")
    system: Any = Field(None, alias="System info")
    users: Any = Field(None, alias="User info")
    services: list[str] | Literal["All"] = Field([], alias="Services")

    @field_validator("services")
    @classmethod
    def _spelt_right(cls, services: list[str] | str) -> list[str] | str:
        for name in services:
            if name != SERVICE and portable(name) == portable(SERVICE):
                raise ValueError(f"{name} reveals nothing; did you mean {SERVICE!r}?")
        return services

    @property
    def has_name(self) -> bool:
        return "system" in self.model_fields_set


class Knowledge(Section):
    hosts: dict[str, Facts] = Field({}, alias="Hosts")


class SessionEntry(Section):
    hostname: str
    username: str
    type: str
    name: str | None = None
    parent: str | None = None
    artifacts: list[str] = []
    num_children_sessions: Any = None


class Agent(Section):
    allowed_subnets: list[str] = Field([], alias="AllowedSubnets")
    knowledge: Knowledge = Field(Knowledge.model_validate({}), alias="INT")
    actions: list[str]
    agent_type: str | None = None
    reward_calculator_type: str | None = None
    adversary: str | None = None
    starting_sessions: Annotated[list[SessionEntry], OrEmpty] = []
    wrappers: Annotated[list[Literal["None"]], OrEmpty] = []


class BlueAgent(Agent):
    actions: list[Annotated[str, BeforeValidator(_known_verb)]]
    reward_calculator_type: Literal[BLUE_REWARD]  # type: ignore[valid-type]
    adversary: Literal["Red"]


class GreenAgent(Agent):
    actions: list[Literal["Sleep", "GreenPingSweep", "GreenPortScan", "GreenConnection"]]  # type: ignore[assignment]
    agent_type: Literal[PLACEHOLDER, GREEN_AGENT] | None = None  # type: ignore[valid-type]


class Agents(BaseModel):
    model_config = ConfigDict(extra="forbid")  # every key here is an agent that takes turns
    blue: BlueAgent = Field(alias="Blue")
    green: GreenAgent | None = Field(None, alias="Green")
    red: Agent = Field(alias="Red")


class Host(Section):
    # CybORG merges a host with its image, so it reads the keys of each in the other too.
    unsupported = ("System info", "Processes", "User Info", "Services")
    image: str
    info: dict[str, Facts] | None = None
    confidentiality: Level = Field("low", alias="ConfidentialityValue")
    availability: Level = Field("low", alias="AvailabilityValue")
    cloud: Any = Field(None, alias="AWS_Info")


class Rule(Section):
    inbound: Annotated[Inbound, PlainValidator(_inbound)] = Field(alias="in")
    out: Any = None  # CybORG never reads it


class Subnet(Section):
    hosts: Annotated[list[str], OrEmpty] = Field(alias="Hosts")
    rules: dict[str, Rule] = Field({}, alias="NACLs")
    size: int = Field(alias="Size", ge=0, le=65531)


class ScenarioFile(Section):
    agents: Agents = Field(alias="Agents")
    hosts: dict[str, Host] = Field(alias="Hosts")
    subnets: dict[str, Subnet] = Field(alias="Subnets")


class Connection(BaseModel):  # the challenge's own images have more keys here, which CybORG never reads
    local_port: int = Field(ge=0, le=MAX_PORT)
    local_address: str


class Process(Section):
    name: str = Field(alias="Process Name")
    pid: int = Field(alias="PID", ge=0)
    user: str = Field(alias="Username")
    connections: Annotated[list[Connection], OrEmpty] = Field([], alias="Connections")
    type: str | None = Field(None, alias="Process Type")
    version: str | None = Field(None, alias="Process Version")
    properties: list[str] | str | None = Field(None, alias="Properties")
    parent: Any = Field(None, alias="PPID")
    path: Any = Field(None, alias="Path")


class User(Section):
    name: str = Field(alias="Username")
    weak_password: bool = Field(False, alias="Bruteforceable")
    password: Any = Field(None, alias="Password")
    groups: Any = Field(None, alias="Groups")
    uid: Any = Field(None, alias="UID")


class System(Section):
    os: str = Field(alias="OSType")
    distribution: Any = Field(None, alias="OSDistribution")
    version: Any = Field(None, alias="OSVersion")
    kernel: Any = Field(None, alias="OSKernelVersion")
    architecture: Any = Field(None, alias="Architecture")
    hostname: Any = Field(None, alias="Hostname")
    patches: list[str] = Field([], alias="Patches")


class Service(Section):
    active: Literal[True]
    pid: int = Field(alias="PID")


class Image(Section):
    unsupported = ("info", "ConfidentialityValue", "AvailabilityValue")
    system: System = Field(alias="System info")
    processes: Annotated[list[Process], OrEmpty] = Field(alias="Processes")
    users: Annotated[list[User], OrEmpty] = Field(alias="User Info")
    services: dict[str, Service] | None = Field(None, alias="Services")


class ImageFile(Section):
    image: Image = Field(alias="Test_Host")
