"""What both forms say, and in which order."""

from functools import lru_cache
from typing import Literal, NamedTuple

from aces_gym.envs.episode import Frame
from aces_gym.scenario import PortFilter, Rulebook, Scenario, Subnet
from aces_gym.scenario.diagnosis import is_immune, unreachable
from aces_gym.scenario.settings import RELEASE, Rules

Seen = Literal["not watched", "clean", "unknown", "user", "privileged"]
Real = Literal["clean", "cut off", "found", "user", "privileged"]


class HostScene(NamedTuple):
    """One host in words. An empty word means that there is nothing to say."""

    seen: Seen
    activity: str
    real: Real
    note: str  # that its service is stopped, or else its part
    decoys: int
    blue_verb: str
    red_verb: str


def subnets_in_order(scenario: Scenario) -> list[Subnet]:
    """The way that an attack goes: from red's foothold to its target."""
    red, nearest_first = scenario.red, [subnet for tier in subnet_tiers(scenario) for subnet in tier]
    return sorted(nearest_first, key=lambda net: (red.foothold.host not in net.hosts, red.target in net.hosts))


def subnet_tiers(scenario: Scenario) -> list[list[Subnet]]:
    """Those that red knows of at first, then those that their hosts reveal, and so on. Last come any others."""
    reveals = {host.name: host.reveals for host in scenario.hosts}
    tiers, rest, known = [], list(scenario.subnets), {reveal.host for reveal in scenario.red.knows}
    while rest:
        tiers.append([subnet for subnet in rest if known.intersection(subnet.hosts)] or rest)
        placed = {subnet.name for subnet in tiers[-1]}
        rest = [subnet for subnet in rest if subnet.name not in placed]
        known = {reveal.host for subnet in tiers[-1] for host in subnet.hosts for reveal in reveals[host]}
    return tiers


def part(scenario: Scenario, host: str) -> str:
    """In most networks, a host's name doesn't tell."""
    return "target" if host == scenario.red.target else "foothold" if host == scenario.red.foothold.host else ""


def firewall(scenario: Scenario, subnet: Subnet, rulebook: Rulebook, most_letters: int = 60) -> str:
    """What red's traffic meets here."""
    text = _senders(scenario, subnet) if rulebook.is_repaired else _rule_for_the_foothold(scenario, subnet)
    return text if len(text) <= most_letters else text[: most_letters - 3] + "..."


def _rule_for_the_foothold(scenario: Scenario, subnet: Subnet) -> str:
    """A red that doesn't pivot meets no other."""
    sources = {net.name for net in scenario.subnets if scenario.red.foothold.host in net.hosts}
    if sources <= set(subnet.closed_to):
        return "closed"
    if sources.intersection(subnet.guarded_from):
        return "guarded"
    return next((_ports(rule) for rule in subnet.filters if rule.source in sources), "")


def _senders(scenario: Scenario, subnet: Subnet) -> str:
    """Name the subnets that may send, or those that may not if they are fewer."""
    shut = [*subnet.closed_to, *subnet.guarded_from]
    ruled = {subnet.name, *shut, *(rule.source for rule in subnet.filters)}
    free = [net.name for net in scenario.subnets if net.name not in ruled]
    filtered = [f"from {rule.source}: {_ports(rule)}" for rule in subnet.filters]
    if not shut and not filtered:
        return ""
    if len(free) > len(shut):
        return "; ".join([f"not from {', '.join(shut)}", *filtered] if shut else [*filtered, "else open"])
    parts = [f"from {', '.join(free)}", *filtered] if free else filtered
    return "; ".join([*parts, "not from itself"] if parts and subnet.name in shut else parts) or "closed"


def _ports(rule: PortFilter) -> str:
    ranges = [str(first) if first == last else f"{first}-{last}" for first, last in rule.ranges]
    if not ranges:
        return "sweeps only"
    return f"port {ranges[0]}" if len(ranges) == 1 and ranges[0].isdigit() else f"ports {', '.join(ranges)}"


@lru_cache(maxsize=4)
def cut_off(scenario: Scenario, rules: Rules) -> frozenset[str]:
    """The hosts that red can never reach. One on which no exploit works anyway counts only if it is the target."""
    hosts = unreachable(scenario, Rulebook(rules))
    return frozenset(host.name for host in hosts if host.name == scenario.red.target or not is_immune(host))


def host_scenes(frame: Frame) -> dict[str, HostScene]:
    blue_verb, _, blue_host = (frame.blue_action or "").partition(" ")
    if frame.restore:
        blue_verb, blue_host = "restore", frame.restore.host
    out_of_reach = cut_off(frame.scenario, frame.settings.rules)
    red_verb, _, red_object = frame.truth.red_action.partition(" ")
    red_host = None if red_verb == "sweep" else red_object  # a subnet may have the name of a host
    scenes = {}
    for name, truth in frame.truth.hosts.items():
        view = frame.view.hosts.get(name)
        untouched: Real = "cut off" if name in out_of_reach else "found" if truth.red_knows else "clean"
        scenes[name] = HostScene(
            seen="not watched" if view is None else "clean" if view.compromise == "no" else view.compromise,
            activity="" if view is None or view.activity == "none" else view.activity,
            real=truth.red_access if truth.red_access != "none" else untouched,
            note="stopped" if truth.service_stopped else part(frame.scenario, name),
            decoys=truth.decoys,
            blue_verb=blue_verb if name == blue_host else "",
            red_verb=red_verb if name == red_host else "",
        )
    return scenes


def is_swept(frame: Frame, subnet: Subnet) -> bool:
    return frame.truth.red_action == f"sweep {subnet.name}"


def last_actions(frame: Frame) -> tuple[str, str]:
    """Blue's and red's."""
    return (_blue_action(frame), frame.truth.red_action) if frame.step else ("-", "-")


def _blue_action(frame: Frame) -> str:
    if not frame.restore:
        return frame.blue_action or "-"
    text = f"restore {frame.restore.host} ({frame.restore.step} of {frame.settings.restore_steps})"
    verb = (frame.blue_action or "sleep").partition(" ")[0]
    return text if frame.restore.step == 1 or verb == "sleep" else f"{text}, {verb} ignored"


def step_text(frame: Frame) -> str:
    return f"Step {frame.step} of {frame.settings.steps}"


def settings_text(frame: Frame) -> str:
    settings = frame.settings
    delay = f", delay {settings.red_delay}" if settings.red_delay else ""
    red = settings.red if len(settings.red) <= 20 else f"...{settings.red[-17:]}"  # a path ends in what tells it apart
    return f"red {red}{delay}, green {'on' if settings.green else 'off'}, {settings.rules} rules"


def sensors_text(rulebook: Rulebook) -> str:
    return _changed(rulebook, "miss_rate", "false_alarm_rate")


def costs_text(rulebook: Rulebook) -> str:
    return _changed(rulebook, "restore_steps", "restore_cost", "decoy_cost")


def _changed(rulebook: Rulebook, *names: str) -> str:
    """Those of these settings that are not at their default."""
    values = {name: getattr(rulebook, name) for name in names}
    return ", ".join(f"{name} {value:.9g}" for name, value in values.items() if value != getattr(RELEASE, name))


def score_text(frame: Frame) -> str:
    return f"Score {frame.score.total:z.1f}"


def losses_text(frame: Frame) -> str:
    _, confidentiality, availability, action_cost = frame.score
    return f"confidentiality {confidentiality:z.1f}, availability {availability:z.1f}, actions {action_cost:z.1f}"
