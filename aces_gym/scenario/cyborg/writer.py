"""From a ``Scenario`` to a file that CybORG runs."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from aces_gym.errors import InputError
from aces_gym.files.atomic import write_new_file
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.cyborg.document import Translation, as_yaml, fixed_host_names
from aces_gym.scenario.cyborg.image_folder import SHIPPED, ImageFolder
from aces_gym.scenario.cyborg.images import FOLDER
from aces_gym.scenario.model import Host, Image, Scenario
from aces_gym.scenario.settings import Settings

_HEADER = "# A network for CAGE Challenge 2, in CybORG's format. Its rules read meaning into host names.\n"
_AGENT_TYPES = {("red", ours): theirs for theirs, ours in names.ATTACKERS.items()} | {
    ("green", True): names.GREEN_AGENT
}
_DEFAULTS = Settings()
_STEM = 44  # letters; with the marks of two roles and a number, a name then has at most 64


def images_that_cyborg_lacks(scenario: Scenario) -> list[Image]:
    return list(dict.fromkeys(host.image for host in scenario.hosts if host.image not in SHIPPED))


def settings_that_cyborg_lacks(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings.changed().items() if (name, value) not in _AGENT_TYPES}


def write_cyborg(scenario: Scenario, settings: Settings = _DEFAULTS) -> str:
    """The text of a file for a network whose images all come with CybORG."""
    _check_values(scenario)
    if lacking := images_that_cyborg_lacks(scenario):
        raise InputError(f"CybORG lacks the image {lacking[0].name}, which needs a file of its own; give --out")
    return _text(scenario, settings, SHIPPED)


def save_cyborg(scenario: Scenario, path: Path, settings: Settings = _DEFAULTS) -> list[Path]:
    """Write a new file, and add any images that it needs to the folder beside it. Gives the images' new files."""
    _check_values(scenario)
    folder = ImageFolder(path.parent / FOLDER)
    images = folder.plan(dict.fromkeys(host.image for host in scenario.hosts))
    write_new_file(path, _text(scenario, settings, images).encode())
    try:
        return folder.save()
    except InputError:
        path.unlink()
        raise


def _check_values(scenario: Scenario) -> None:
    for host in scenario.hosts:
        for part in ("confidentiality", "availability"):
            if not isinstance(value := getattr(host, part), str):
                raise InputError(
                    f"the {part} of {host.name} is {value:g}, and a CybORG file can't hold a number; "
                    "give it none, low, medium or high (0, 0.1, 1 or 10), or convert to SDL"
                )


def _text(scenario: Scenario, settings: Settings, images: dict[Image, str]) -> str:
    hosts, subnets = host_names(scenario, {}), subnet_names(scenario, {})
    document = Translation(scenario, hosts, subnets, lambda image: {"image": images[image]}).document()
    document["Agents"]["Red"]["reward_calculator_type"] = names.RED_REWARD
    for side, value in settings.changed().items():
        if agent_type := _AGENT_TYPES.get((side, value)):
            document["Agents"][side.title()]["agent_type"] = agent_type
    for subnet, written in zip(scenario.subnets, document["Subnets"].values(), strict=True):
        if not subnet.closed_to:
            written["NACLs"] = _shortened(written["NACLs"])
    renamed = [f"#   {name} is {native}\n" for name, native in hosts.items() if names.portable(native) != name]
    return _HEADER + "".join(renamed) + as_yaml(document)


def _shortened(rules: dict[str, Any]) -> dict[str, Any]:
    """Replace the rules that allow everything by one, since a rule for every pair of subnets would fill the file."""
    return {source: rule for source, rule in rules.items() if rule["in"] != "all"} | {"all": {"in": "all"}}


def subnet_names(scenario: Scenario, preferred: dict[str, str]) -> dict[str, str]:
    return _distinct({one.name: [preferred.get(one.name, one.name.title())] for one in scenario.subnets}, {})


def host_names(scenario: Scenario, preferred: dict[str, str]) -> dict[str, str]:
    """Choose each host's name in CybORG. A ``preferred`` one is taken if CybORG reads the right roles into it."""
    fixed = fixed_host_names(scenario)
    free = [host for host in scenario.hosts if host.name not in fixed]
    native = _distinct({one.name: list(_spellings(one, preferred.get(one.name))) for one in free}, fixed)
    return {name: native[name] for name in scenario.host_names}


def _spellings(host: Host, preferred: str | None) -> Iterator[str]:
    """Yield names from which CybORG reads just the host's roles, best first. Lower case means nothing to it."""
    title = preferred or host.name.title()
    if set(names.roles(title)) == set(host.roles) and title not in (names.ENTRY, names.TARGET):
        yield title
    yield "_".join([*(names.ROLE_MARKS[role] for role in host.roles), host.name[:_STEM]])


def _distinct(spellings: dict[str, list[str]], given: dict[str, str]) -> dict[str, str]:
    """For each name the first spelling that our reader tells from the others, or else its last with a number."""
    chosen, taken = dict(given), set(map(names.portable, given.values()))
    for name, options in spellings.items():
        chosen[name] = next(option for option in _numbered(options) if names.portable(option) not in taken)
        taken.add(names.portable(chosen[name]))
    return chosen


def _numbered(options: list[str]) -> Iterator[str]:
    yield from options
    yield from (f"{options[-1][:60]}_{number}" for number in count(2))
