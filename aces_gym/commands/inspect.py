"""`aces-gym inspect`"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from aces_gym.errors import InputError, UnsupportedError
from aces_gym.files.redaction import printable
from aces_gym.scenario import Rulebook, Scenario, Settings, diagnosis
from aces_gym.scenario.diagnosis import listed
from aces_gym.scenario.generate import is_suite, named_networks
from aces_gym.scenario.settings import SETTINGS
from aces_gym.scenario.typed import parse_setting

_SCRIPTS = ("b_line", "meander")  # every other built-in attacker plays any network


def inspect_command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A network, CybORG or SDL file, 'cage2', or a suite or one of its networks."
        ),
    ],
    rules: Annotated[
        str | None,
        typer.Option(metavar="|".join(SETTINGS["rules"].choices), help="The rule set.", show_default="the file's"),
    ] = None,
    map_file: Annotated[Path | None, typer.Option("--map", metavar="FILE", help="Draw the network as a PNG.")] = None,
) -> None:
    """Tell what red can reach on a network, which attackers can play it, and what in it has no effect."""
    from aces_gym.backend.sources import read_source

    changes: dict[str, Any] = {} if rules is None else {"rules": _rule_set(rules)}
    if map_file and map_file.suffix.lower() != ".png":
        raise InputError(f"--map takes a name that ends in .png, not {map_file}")
    if is_suite(source) and "/" not in source:
        networks = named_networks(source)
        if map_file:
            raise InputError(f"--map draws one network, such as {source}/0")
        _show(_suite_lines(source, networks, Settings(**changes).rulebook))
        return
    scenario, stated, _ = read_source(source)
    settings = scenario.check_settings(replace(stated, **changes))
    _show(_network_lines(source, scenario, settings))
    if map_file:
        _write_map(scenario, settings.rulebook, map_file)
        _show(["", f"Wrote {map_file}"])


def _rule_set(text: str) -> str:
    try:
        return str(parse_setting("rules", text))
    except ValueError as error:
        raise InputError(f"--rules: {error}") from None


def _network_lines(name: str, scenario: Scenario, settings: Settings) -> Iterator[str]:
    rulebook = settings.rulebook
    in_force = {"red": settings.red, "steps": settings.steps, "rules": settings.rules} | settings.changed()
    yield f"{name}: {_count(len(scenario.hosts), 'host')} in {_count(len(scenario.subnets), 'subnet')}"
    yield f"  subnets   {listed(f'{subnet.name} ({len(subnet.hosts)})' for subnet in scenario.subnets)}"
    yield f"  foothold  {scenario.red.foothold.host}"
    yield f"  target    {scenario.red.target or 'none'}"
    yield f"  settings  {', '.join(f'{key} {str(value).lower()}' for key, value in in_force.items())}"
    yield f"  engine    {_engine(scenario)}"
    yield from _section("Reach", _reach(scenario, rulebook) or ["red can take every host"])
    yield from _section("Attackers", _attackers(scenario, rulebook))
    yield from _section("Without effect", diagnosis.without_effect(scenario, rulebook) or ["nothing"])


def _engine(scenario: Scenario) -> str:
    """Making the fast engine's tables compiles no code."""
    from aces_gym.engines.fast.runtime.tables import compile_networks

    try:
        compile_networks([scenario])
    except UnsupportedError as error:
        return f"cyborg, which is far slower: {error}"
    return "fast"


def _reach(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    immune: dict[str, list[str]] = {}
    for host in diagnosis.unreachable(scenario, rulebook):
        if diagnosis.is_immune(host) and host.name != scenario.red.target:  # of which `out_of_reach` tells
            immune.setdefault(host.image.name, []).append(host.name)
    return diagnosis.out_of_reach(scenario, rulebook) + [
        f"red can never take {listed(names)}: no exploit works on the image {image}" for image, names in immune.items()
    ]


def _attackers(scenario: Scenario, rulebook: Rulebook) -> Iterator[str]:
    from aces_gym.agents.loading import built_in

    for script in _SCRIPTS:
        can_play, fault = diagnosis.script_verdict(scenario, rulebook, script)
        if not can_play:
            yield f"{script} can't play: it lacks {fault}"
        elif fault:
            yield f"{script} can play, but may crash: it lacks {fault}"
        elif script == "b_line" and (obstacles := diagnosis.b_line_obstacles(scenario, rulebook)):
            yield f"{script} can play, but gets no further if its route leads to {listed(obstacles)}"
        else:
            yield f"{script} can play"
    yield f"{listed(name for name in built_in('red') if name not in _SCRIPTS)} can play any network"


def _suite_lines(name: str, networks: dict[str, Scenario], rulebook: Rulebook) -> Iterator[str]:
    hosts, subnets = zip(*((len(one.hosts), len(one.subnets)) for one in networks.values()), strict=True)
    yield f"{name}: {_count(len(networks), 'network')}"
    yield f"  hosts     {min(hosts)} to {max(hosts)}"
    yield f"  subnets   {min(subnets)} to {max(subnets)}"
    yield f"  settings  rules {rulebook.rules}"
    yield f"  engine    {listed(dict.fromkeys(map(_engine, networks.values())))}"
    yield from _section("Reach", _suite_reach(networks, rulebook))
    yield from _section("Attackers", _suite_attackers(networks, rulebook))
    idle = sum(bool(diagnosis.without_effect(one, rulebook)) for one in networks.values())
    yield from _section(
        "Without effect", [f"some rules or values, on {_count(idle, 'network')}" if idle else "nothing"]
    )
    yield ""
    yield f"For the causes, inspect one network, such as {name}/0"


def _suite_reach(networks: dict[str, Scenario], rulebook: Rulebook) -> Iterator[str]:
    cut_off, no_target, immune = Counter[str](), [], 0
    for name, scenario in networks.items():
        missed = diagnosis.unreachable(scenario, rulebook)
        cut_off.update(name for host in missed if not diagnosis.is_immune(host))
        immune += any(map(diagnosis.is_immune, missed))
        if any(host.name == scenario.red.target for host in missed):
            no_target.append(name)
    yield f"red can reach the target on {_count(len(networks) - len(no_target), 'network')}"
    if no_target:
        yield f"it can't on {listed(no_target)}"
    if cut_off:
        most = listed(f"{name} ({count})" for name, count in cut_off.most_common(5))
        yield f"on {_count(len(cut_off), 'network')} it can never reach some hosts; the most on {most}"
    if immune:
        yield f"on {_count(immune, 'network')} there is a host on which no exploit works"


def _suite_attackers(networks: dict[str, Scenario], rulebook: Rulebook) -> Iterator[str]:
    for script in _SCRIPTS:
        verdicts = {name: diagnosis.script_verdict(one, rulebook, script) for name, one in networks.items()}
        refused = [name for name, verdict in verdicts.items() if not verdict.can_play]
        yield f"{script} can play {_count(len(networks) - len(refused), 'network')}"
        if refused:
            yield f"{script} can't play {listed(refused)}"
        if faulty := [name for name, verdict in verdicts.items() if verdict.can_play and verdict.fault]:
            yield f"{script} may crash on {listed(faulty)}"


def _write_map(scenario: Scenario, rulebook: Rulebook, path: Path) -> None:
    from PIL import Image

    from aces_gym.envs.render import draw_network
    from aces_gym.files.atomic import atomic_writer

    with atomic_writer(path) as file:
        Image.fromarray(draw_network(scenario, rulebook)).save(file, "PNG")


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)]


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(printable(line))
