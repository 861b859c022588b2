"""What would make a network another game than its author meant: hosts out of reach, and parts without effect."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from aces_gym.errors import InputError
from aces_gym.scenario.exploits import EXPLOITS, falls
from aces_gym.scenario.model import Host, Scenario, Subnet, loss_tenths
from aces_gym.scenario.reach import Reach, admitted, reach
from aces_gym.scenario.settings import Rulebook

_MOST_NAMES = 8  # in one sentence
_MOST_NETWORKS = 3  # that are described one by one


class Verdict(NamedTuple):
    """Whether a script can play a network. One that can, with a ``fault``, crashes in some episodes."""

    can_play: bool
    fault: str = ""


def out_of_reach(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    """Say which hosts red can never reach, and why. Those on which no exploit works anyway are left out."""
    found, by_cause = reach(scenario, rulebook.is_repaired), dict[str, list[str]]()
    pivoting = reach(scenario, pivots=True)
    for host in scenario.hosts:
        is_target = host.name == scenario.red.target
        if host.name not in found.held and (is_target or not is_immune(host)):
            cause = _cause(scenario, host, found)
            if host.name in pivoting.held:
                cause += ". With rules: repaired, red would get there by pivoting"
            by_cause.setdefault(cause, []).append(f"{host.name} (the target)" if is_target else host.name)
    lines = [f"red can never reach {listed(names)}: {cause}" for cause, names in by_cause.items()]
    if scenario.red.target is None:
        lines.insert(0, "the network has no target; in a CybORG file, that is the host named Op_Server0")
    return lines


def notices(networks: Sequence[tuple[str, Scenario, Rulebook]]) -> list[str]:
    """Give ``out_of_reach`` for each named network, or a count if there are many."""
    found = {(name, rulebook.rules): out_of_reach(scenario, rulebook) for name, scenario, rulebook in networks}
    affected = {key: lines for key, lines in found.items() if lines}
    if len(names := list(dict.fromkeys(name for name, _ in affected))) <= _MOST_NETWORKS:
        return [f"{name}, {rules} rules: {line}" for (name, rules), lines in affected.items() for line in lines]
    grave = dict.fromkeys(name for (name, _), lines in affected.items() if any(map(_is_about_the_target, lines)))
    lines = [f"on {len(names):,} networks red can never reach some hosts; `aces-gym inspect` says which, and why"]
    return lines + ([f"red can reach no target on {listed(grave)}"] if grave else [])


def is_immune(host: Host) -> bool:
    """Tell whether no exploit works on it, wherever it stands."""
    return not falls(host.image, set(EXPLOITS))


def script_verdict(scenario: Scenario, rulebook: Rulebook, script: str) -> Verdict:
    """Judge one of CybORG's attackers. Any other name can play, as far as the network tells."""
    if script not in ("b_line", "meander"):
        return Verdict(True)
    if scenario.red.target is None:
        return Verdict(False, "a target; in a CybORG file, that is the host named Op_Server0")
    found = reach(scenario, rulebook.is_repaired)
    if script == "b_line":
        return _b_line_verdict(scenario, found)
    if scenario.red.target not in found.known and found.known <= found.held and not _resists(scenario):
        return Verdict(False, f"a way to learn of the target, {scenario.red.target}; it crashes once it holds all else")
    return Verdict(True)


def check_script(scenario: Scenario, rulebook: Rulebook, script: str, name: str = "this network") -> None:
    """Raise InputError if the script can't play the network."""
    if not (verdict := script_verdict(scenario, rulebook, script)).can_play:
        raise InputError(f"{script} can't play {name}: it lacks {verdict.fault}. The attacker pathfinder plays any")


def without_effect(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    """Say which rules and values can't change any episode."""
    found = reach(scenario, rulebook.is_repaired)
    lines = [line for subnet in scenario.subnets for line in _idle_rules(subnet, found, rulebook)]
    held = [host for host in scenario.hosts if host.name in found.held]
    tells_service = any(
        reveal.service and _host(scenario, reveal.host).image.service_pid is not None
        for host in held
        for reveal in host.reveals
    )
    above_default = [host for host in scenario.hosts if loss_tenths(host.availability) > loss_tenths("low")]
    idle = {
        "the values of {}: red can never take them": [
            host for host in scenario.hosts if host.name not in found.held and loss_tenths(host.confidentiality)
        ],
        "the availability of {}: only an operational service can be stopped": [
            host for host in above_default if host.image.service_pid is None
        ],
        "the availability of {}: no host that red can take shows it the service": [
            host for host in held if host.image.service_pid is not None and not tells_service
        ],
        "what {} reveal: red can never take them": [
            host
            for host in scenario.hosts
            if host.name not in found.held and any(reveal.host != host.name for reveal in host.reveals)
        ],
    }
    lines += [text.format(listed(host.name for host in hosts)) for text, hosts in idle.items() if hosts]
    if rulebook.decoy_cost and not any(verb.startswith(("decoy", "misinform")) for verb in scenario.blue.verbs):
        lines.append("decoy_cost: blue has no decoys")
    if (rulebook.restore_steps, rulebook.restore_cost) != (1, 1) and "restore" not in scenario.blue.verbs:
        lines.append("restore_steps and restore_cost: blue can't restore")
    return lines


def listed(names: Iterable[str]) -> str:
    """Join a few names, and count the rest."""
    *first, last = names
    if len(first) >= _MOST_NAMES:
        first, last = first[: _MOST_NAMES - 1], f"{len(first) - _MOST_NAMES + 2:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def _is_about_the_target(line: str) -> bool:
    return "(the target)" in line or "has no target" in line


def _host(scenario: Scenario, name: str) -> Host:
    return scenario.hosts[scenario.host_names.index(name)]


def _home(scenario: Scenario, name: str) -> Subnet:
    return next(subnet for subnet in scenario.subnets if name in subnet.hosts)


def _ports_into(subnet: Subnet, found: Reach) -> set[int] | None:
    """Give the ports that are open to any of red's sources, or None if not even a sweep gets in."""
    rules = [ports for source in found.sources if (ports := admitted(subnet, source, found.opens_guards)) is not None]
    return set[int]().union(*rules) if rules else None


def _cause(scenario: Scenario, host: Host, found: Reach) -> str:
    subnet, sources = _home(scenario, host.name), listed(sorted(found.sources))
    if is_immune(host):
        return f"no exploit works on the image {host.image.name}"
    if (ports := _ports_into(subnet, found)) is None:
        return f"red's traffic comes only from {sources}, and subnet {subnet.name} admits none of it"
    if not falls(host.image, ports):
        return f"no exploit works through the ports on which subnet {subnet.name} admits traffic from {sources}"
    return f"no host that red can take reveals its address, or subnet {subnet.name}"


def _resists(scenario: Scenario) -> bool:
    """Meander attacks its own foothold too, and never runs out of moves if that fails."""
    return is_immune(_host(scenario, scenario.red.foothold.host))


def _b_line_verdict(scenario: Scenario, found: Reach) -> Verdict:
    entry = scenario.red.entry
    if entry is None or not any(reveal.host == entry and reveal.subnet for reveal in scenario.red.knows):
        return Verdict(False, "a first subnet to sweep; in a CybORG file, red must know that of the host named User0")
    if not (neighbours := [name for name in _home(scenario, entry).hosts if name != entry]):
        return Verdict(False, f"a second host in the subnet of {entry}")
    faults = [_route_fault(scenario, _host(scenario, name), found) for name in neighbours if name in found.held]
    return Verdict(not all(faults) or not faults, next(filter(None, faults), ""))


def _route_fault(scenario: Scenario, neighbour: Host, found: Reach) -> str:
    """Follow B_line from the first host that it takes. Give what it lacks on the way, if anything."""
    revealed = {reveal.host for reveal in neighbour.reveals}
    told = [neighbour, *(host for host in scenario.hosts if host.name in revealed)]
    pivot = next((host for host in told if "enterprise" in host.roles), None)
    if pivot is None or pivot.name not in revealed:
        return f"a server that {neighbour.name} reveals; in a CybORG file, its name must have Enterprise in it"
    subnet = _home(scenario, pivot.name)
    if _ports_into(subnet, found) is None:
        return f"a way into subnet {subnet.name}, where {neighbour.name} sends it"
    if pivot.name not in found.held:  # it then tries for good, and doesn't crash
        return ""
    if not any(reveal.host == pivot.name and reveal.subnet for reveal in pivot.reveals):
        return f"the subnet of {pivot.name} among what that host reveals"
    if len(subnet.hosts) < 3:
        return f"a third host in subnet {subnet.name}, which it always attacks next"
    third = _host(scenario, subnet.hosts[2])
    if third.name in found.held and scenario.red.target not in [reveal.host for reveal in third.reveals]:
        return f"the target among what {third.name}, the third host of subnet {subnet.name}, reveals"
    return ""


def _idle_rules(subnet: Subnet, found: Reach, rulebook: Rulebook) -> Iterator[str]:
    ruled = [*subnet.closed_to, *subnet.guarded_from, *(rule.source for rule in subnet.filters)]
    if idle := [source for source in ruled if source not in found.sources]:
        why = "red never gets there" if rulebook.is_repaired else f"under {rulebook.rules} rules, red never pivots"
        yield f"the rule of subnet {subnet.name} for {listed(idle)}: {why}"
