"""What would make a network another game than its author meant: hosts out of reach, and parts without effect."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from aces_gym.errors import InputError
from aces_gym.scenario.exploits import EXPLOITS, falls
from aces_gym.scenario.model import MAX_PORT, Host, Scenario, Subnet, loss_tenths
from aces_gym.scenario.reach import Reach, admitted, reach
from aces_gym.scenario.settings import Rulebook

_MOST_NAMES = 8  # in one sentence
_MOST_NETWORKS = 3  # that are described one by one


class Verdict(NamedTuple):
    """Whether a script can play a network. One that can, with a ``fault``, crashes in some episodes."""

    can_play: bool
    fault: str = ""


class _Route(NamedTuple):
    """Why B_line doesn't get to the target from one first host, if it doesn't."""

    fault: str = ""  # what it lacks, and crashes for
    obstacle: str = ""  # the host that it can't take


def out_of_reach(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    """Say which hosts red can never reach, and why. Those on which no exploit works anyway are left out."""
    found, by_cause = reach(scenario, rulebook.is_repaired), dict[str, list[str]]()
    target = scenario.red.target
    missed = [host for host in unreachable(scenario, rulebook) if host.name == target or not is_immune(host)]
    by_pivoting = reach(scenario, pivots=True).held if missed and not rulebook.is_repaired else set()
    for host in sorted(missed, key=lambda host: host.name != target):  # a long list of names is cut short
        cause = _cause(scenario, host, found)
        if host.name in by_pivoting:
            cause += ". With rules: repaired, red would get there by pivoting"
        by_cause.setdefault(cause, []).append(f"{host.name} (the target)" if host.name == target else host.name)
    lines = [f"red can never reach {listed(names)}: {cause}" for cause, names in by_cause.items()]
    if target is None:
        lines.insert(0, "the network has no target; in a CybORG file, that is the host named Op_Server0")
    return lines


def unreachable(scenario: Scenario, rulebook: Rulebook) -> list[Host]:
    """Give every host on which red can never get a session, whatever the cause."""
    held = reach(scenario, rulebook.is_repaired).held
    return [host for host in scenario.hosts if host.name not in held]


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
    return _b_line_verdict(scenario, rulebook) if script == "b_line" else _meander_verdict(scenario, rulebook)


def b_line_obstacles(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    """Give the hosts that a B_line which can play attacks in vain for good. It never tries another route."""
    routes = [_route(scenario, rulebook, first) for first in _neighbours(scenario)]
    return list(dict.fromkeys(route.obstacle for route in routes if route.obstacle))


def check_script(scenario: Scenario, rulebook: Rulebook, script: str, name: str = "this network") -> None:
    """Raise InputError if the script can't play the network."""
    if not (verdict := script_verdict(scenario, rulebook, script)).can_play:
        raise InputError(f"{script} can't play {name}: it lacks {verdict.fault}. The attacker pathfinder plays any")


def without_effect(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    """Say which rules and values can't change any episode."""
    found = reach(scenario, rulebook.is_repaired)
    lines = [line for subnet in scenario.subnets for line in _idle_rules(scenario, subnet, found, rulebook)]
    held = [host for host in scenario.hosts if host.name in found.held]
    missed = [host for host in scenario.hosts if host.name not in found.held]
    tells_service = any(
        reveal.service and _host(scenario, reveal.host).image.service_pid is not None
        for host in held
        for reveal in host.reveals
    )
    above_default = [host for host in scenario.hosts if loss_tenths(host.availability) > loss_tenths("low")]
    idle = {
        "the values of {}: out of red's reach": [host for host in missed if _has_value(host)],
        "the availability of {}: only an operational service can be stopped": [
            host for host in above_default if host.image.service_pid is None
        ],
        "the availability of {}: no host that red can take shows it the service": [
            host for host in held if host.image.service_pid is not None and not tells_service
        ],
        "the reveals of {}: out of red's reach": [
            host for host in missed if any(reveal.host != host.name for reveal in host.reveals)
        ],
        "the choice of {} as the target: it runs no operational service": [
            host for host in held if host.name == scenario.red.target and host.image.service_pid is None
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
    return next(host for host in scenario.hosts if host.name == name)


def _has_value(host: Host) -> bool:
    can_be_stopped = host.image.service_pid is not None
    return loss_tenths(host.confidentiality) > 0 or (can_be_stopped and loss_tenths(host.availability) > 0)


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


def _holding(scenario: Scenario, rulebook: Rulebook, hosts: Sequence[Host]) -> Reach:
    """Give red's position when it holds only its foothold and these hosts."""
    foothold = _host(scenario, scenario.red.foothold.host)
    held = {host.name for host in (foothold, *hosts)}
    senders = held if rulebook.is_repaired else {foothold.name}
    sources = {subnet.name for subnet in scenario.subnets if senders.intersection(subnet.hosts)}
    opens_guards = not rulebook.is_repaired and any("enterprise" in host.roles for host in (foothold, *hosts))
    return Reach(held, held, sources, opens_guards)


def _can_exploit(scenario: Scenario, host: Host, position: Reach) -> bool:
    homes = [subnet for subnet in scenario.subnets if host.name in subnet.hosts]
    return falls(host.image, set[int]().union(*(_ports_into(subnet, position) or () for subnet in homes)))


def _answers_a_scan(scenario: Scenario, host: Host, position: Reach) -> bool:
    """Any port will do, even one for which red has no exploit."""
    ports = [port for process in host.image.processes for port in process.ports]
    for subnet in (subnet for subnet in scenario.subnets if host.name in subnet.hosts):
        filters = {rule.source: rule.ranges for rule in subnet.filters}
        for source in position.sources:
            if admitted(subnet, source, position.opens_guards) is not None:
                ranges = filters.get(source, ((0, MAX_PORT),))
                if any(first <= port <= last for port in ports for first, last in ranges):
                    return True
    return False


def _meander_verdict(scenario: Scenario, rulebook: Rulebook) -> Verdict:
    """It crashes when it has exploited every host that it knows, its foothold included, and none is the target."""
    found, target = reach(scenario, rulebook.is_repaired), scenario.red.target
    foothold = _host(scenario, scenario.red.foothold.host)
    named = [reveal.host for reveal in scenario.red.knows if reveal.name and reveal.host != foothold.name]
    if named and target != foothold.name:
        return Verdict(False, f"a start without the name of {named[0]}; it tries to escalate there for good")
    if target not in found.known and found.known <= found.held and _can_exploit(scenario, foothold, found):
        return Verdict(False, f"a way to learn of the target, {target}; it crashes once it holds all else")
    if foothold.roles:  # after a failed exploit it gives up such hosts, and expects to have exploited them
        return Verdict(True, f"a foothold without a role; {foothold.name} is {' and '.join(foothold.roles)}")
    return Verdict(True)


def _neighbours(scenario: Scenario) -> list[Host]:
    """B_line draws the first host to attack from these."""
    entry = scenario.red.entry
    return [_host(scenario, name) for name in _home(scenario, entry).hosts if name != entry] if entry else []


def _b_line_verdict(scenario: Scenario, rulebook: Rulebook) -> Verdict:
    entry = scenario.red.entry
    if entry is None or not any(reveal.host == entry and reveal.subnet for reveal in scenario.red.knows):
        return Verdict(False, "a first subnet to sweep; in a CybORG file, red must know that of the host named User0")
    if not (neighbours := _neighbours(scenario)):
        return Verdict(False, f"a second host in the subnet of {entry}")
    routes = {first.name: _route(scenario, rulebook, first) for first in neighbours}
    faults = [route.fault for first, route in routes.items() if route.obstacle != first]
    return Verdict(not all(faults) or not faults, next(filter(None, faults), ""))


def _route(scenario: Scenario, rulebook: Rulebook, first: Host) -> _Route:
    """Follow B_line's script: the first host, a server that it reveals, the third host beside that, and the target."""
    if not _can_exploit(scenario, first, _holding(scenario, rulebook, [])):
        return _Route(obstacle=first.name)
    revealed = {reveal.host for reveal in first.reveals}
    told = [first, *(host for host in scenario.hosts if host.name in revealed)]
    server = next((host for host in told if "enterprise" in host.roles), None)
    if server is None or server.name not in revealed:
        return _Route(f"an enterprise host that {first.name} reveals")
    if stop := _stop_at(scenario, server, _holding(scenario, rulebook, [first])):
        return stop
    subnet = _home(scenario, server.name)
    if not any(reveal.host == server.name and reveal.subnet for reveal in server.reveals):
        return _Route(f"the subnet of {server.name} among what that host reveals")
    if len(subnet.hosts) < 3:
        return _Route(f"a third host in subnet {subnet.name}, which it always attacks next")
    third = _host(scenario, subnet.hosts[2])
    if stop := _stop_at(scenario, third, _holding(scenario, rulebook, [first, server])):
        return stop
    target = next((reveal.host for reveal in third.reveals if reveal.host == scenario.red.target), None)
    if target is None:
        return _Route(f"the target among what {third.name}, the third host of subnet {subnet.name}, reveals")
    position = _holding(scenario, rulebook, [first, server, third])
    return _Route() if _can_exploit(scenario, _host(scenario, target), position) else _Route(obstacle=target)


def _stop_at(scenario: Scenario, host: Host, position: Reach) -> _Route | None:
    if not _answers_a_scan(scenario, host, position):
        return _Route(f"a port of {host.name} that is open to {listed(sorted(position.sources))}")
    return None if _can_exploit(scenario, host, position) else _Route(obstacle=host.name)


def _idle_rules(scenario: Scenario, subnet: Subnet, found: Reach, rulebook: Rulebook) -> Iterator[str]:
    ruled = [*subnet.closed_to, *subnet.guarded_from, *(rule.source for rule in subnet.filters)]
    if idle := [source for source in ruled if source not in found.sources]:
        why = "red never gets there" if rulebook.is_repaired else f"under {rulebook.rules} rules, red never pivots"
        yield f"the rule of subnet {subnet.name} for {listed(idle)}: {why}"
    home = _home(scenario, scenario.red.foothold.host).name
    if home not in ruled and home != subnet.name and (idle := [source for source in ruled if source in found.sources]):
        yield f"the rule of subnet {subnet.name} for {listed(idle)}: it admits everything from {home}, where red starts"
