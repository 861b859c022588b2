"""From the resources of a provisioning plan to a game. The network is the challenge's, so any other is refused."""

from typing import NamedTuple

from aces_gym.backend.base.declarations import check_fields
from aces_gym.backend.base.resources import Payload, Resources, short_name
from aces_gym.backend.game import settings_path
from aces_gym.backend.sdl.content import settings_in
from aces_gym.cage4.aces.document import NAME
from aces_gym.cage4.aces.nodes import GROUPS, SWITCH_LINKS, SWITCHES
from aces_gym.cage4.scenario import Settings
from aces_gym.errors import InputError, suggestion
from aces_gym.files.yaml_file import YamlFile

_PATH = settings_path(NAME)
# Each node's type, count and links.
_NODES = {name: ("switch", 1, links) for name, links in SWITCH_LINKS.items()} | {
    name: ("compute", len(group.hosts), [SWITCHES[group.zone]]) for name, group in GROUPS.items()
}


class World(NamedTuple):
    settings: Settings
    prefix: str  # of every node's name: an import's namespace and a dot, or nothing


def read_world(resources: Resources) -> World:
    settings = _settings([payload for kind, payload in resources.values() if kind == "content-placement"])
    for address, (kind, _) in resources.items():
        if kind not in ("network", "node", "content-placement"):
            raise InputError(f"{address}: the game has no {kind}")
    nodes = {payload["name"]: payload["spec"] for kind, payload in resources.values() if kind != "content-placement"}
    first = min(nodes, default="")
    prefix = first.removesuffix(short_name(first))
    for name, spec in sorted(nodes.items()):
        _check_node(name, spec, prefix)
    if missing := [name for name in _NODES if prefix + name not in nodes]:
        raise InputError(f"nodes: {prefix}{missing[0]} is missing, and the game always has it")
    return World(settings, prefix)


def _settings(items: list[Payload]) -> Settings:
    files = [item for item in items if item["spec"]["path"] == _PATH]
    if not files:
        raise InputError(
            f"content: no file has the path {_PATH}, so this is no file for {NAME}; "
            f"start from the output of `aces-gym convert {NAME}`"
        )
    for item in items:
        check_fields(f"content.{item['name']}", item["spec"], {"type", "target", "path", "text"})
        if item is not files[0]:
            raise InputError(f"content.{item['name']}: the game reads one {_PATH} only")
    return Settings(**settings_in(YamlFile(_PATH, (files[0]["spec"]["text"] or "").encode()), Settings.declared()))


def _check_node(name: str, spec: Payload, prefix: str) -> None:
    known = [prefix + node for node in _NODES]
    if name not in known:
        raise InputError(f"nodes.{name}: the game has no such node; {suggestion(name, known)}")
    kind, count, links = _NODES[name.removeprefix(prefix)]
    infrastructure, links = spec["infrastructure"], [prefix + link for link in links]
    check_fields(f"nodes.{name}", spec["node"], {"type"})
    check_fields(f"infrastructure.{name}", infrastructure, {"count", "links"})
    for field, given, played in (
        (f"nodes.{name}.type", spec["node"]["type"], kind),
        (f"infrastructure.{name}.count", infrastructure.get("count", 1), count),
        (f"infrastructure.{name}.links", list(infrastructure.get("links", ())), links),
    ):
        if given != played:
            raise InputError(f"{field}: the game's network is fixed, and has {played} here, not {given}")
