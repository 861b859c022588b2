"""What SDL has no field for. It travels as the YAML text of ``content`` items, which do reach a provisioner."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import quote, unquote

from pydantic import Field

from aces_gym.errors import InputError, suggestion
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario.model import Frozen, Green, HostValue, Image, Name, PortFilter, Reveal, Role, Verb
from aces_gym.scenario.settings import check_choice

GAME_PATH = "/aces-gym/game.yaml"
SETTINGS_PATH = "/aces-gym/settings.yaml"
OPTIONAL_PATH = "/aces-gym/optional.yaml"
PATHS = (GAME_PATH, SETTINGS_PATH, OPTIONAL_PATH)

# The node roles that say who is logged in. A host's second sensor is `sensor-2`.
SERVER, SENSOR, FOOTHOLD = "server", "sensor", "foothold"
GUARD = "guard"  # a deny rule whose name starts with this opens once red is on an enterprise host
VALUE_PARTS = ("confidentiality", "availability")

Item = TypeVar("Item")


class HostFacts(Frozen):
    name: Name
    node: Name | None = None  # if SDL can't take the name, which must be short and unlike any subnet's
    roles: tuple[Role, ...] = ()
    reveals: tuple[Reveal, ...] = ()
    watched: bool = True
    # SDL's `asset_value` has only levels, so a number stands here.
    confidentiality: HostValue | None = None
    availability: HostValue | None = None
    # With `image`, the host has its image's as well as those that SDL lists.
    services: Literal["listed", "image"] = "listed"
    accounts: Literal["listed", "image"] = "listed"


class SubnetFacts(Frozen):
    name: Name
    node: Name | None = None
    order: tuple[Name, ...] = ()
    address_bits: int = 4
    filters: tuple[PortFilter, ...] = ()  # an ACL has no ranges of ports


class BlueFacts(Frozen):
    actions: tuple[Verb, ...]
    sensor_order: tuple[Name, ...] = ()


class RedFacts(Frozen):
    knows: tuple[Reveal, ...]
    entry: Name | None
    target: Name | None


class GameFacts(Frozen):
    hosts: tuple[HostFacts, ...] = ()
    subnets: tuple[SubnetFacts, ...] = ()
    blue: BlueFacts
    green: Green | None = None
    red: RedFacts
    images: tuple[Image, ...] = ()  # those that the catalogue lacks


class OptionalFacts(Frozen):
    """The nodes that a family's member may lack. A plan has no trace of them, and raes allows no account on one."""

    hosts: tuple[str, ...] = ()
    subnets: tuple[str, ...] = ()
    accounts: dict[str, dict[str, Any]] = Field(default_factory=dict)  # as in SDL


def escape(text: str) -> str:
    """Keep SDL from reading ``${`` as a variable."""
    return text.replace("%", "%25").replace("${", "%24{")


def write_label(label: str) -> str:
    """An attacker's label as a variable's value. YAML takes some characters that don't print for line ends."""
    return "".join(one if one.isprintable() else quote(one) for one in escape(label))


def read_setting(value: Any) -> Any:
    return unquote(value) if isinstance(value, str) else value


def settings_in(file: YamlFile, known: Iterable[str]) -> dict[str, Any]:
    """The settings in a content item's text, whose names must be among those ``known``."""
    if not isinstance(file.data, dict):
        raise file.error([], "expected lines of the form 'key: value'")
    for key in file.data:
        check_choice("a setting", key, tuple(known))
    return file.data


def write_username(name: str) -> str:
    return quote(name, safe="+@") or "%"  # SDL refuses a blank name


def read_username(text: str) -> str:
    return "" if text == "%" else unquote(text)


def in_order(items: Iterable[tuple[str, Item]], order: Sequence[str], what: str) -> list[Item]:
    """The named items in the given order. Those that it leaves out follow, as they came."""
    waiting: dict[str, list[Item]] = {}
    for name, item in items:
        waiting.setdefault(name, []).append(item)
    ordered = []
    for name in order:
        if name not in waiting:
            raise InputError(f"{GAME_PATH} lists {name}, which is no {what}; {suggestion(name, waiting)}")
        if not waiting[name]:
            raise InputError(f"{GAME_PATH} lists the {what} {name} once too often")
        ordered.append(waiting[name].pop(0))
    return ordered + [item for rest in waiting.values() for item in rest]
