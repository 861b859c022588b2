"""What both forms say, and in which order."""

from typing import Literal, NamedTuple

from aces_gym.envs.episode import Frame
from aces_gym.scenario import Scenario, Subnet

Seen = Literal["not watched", "clean", "unknown", "user", "privileged"]
Real = Literal["clean", "found", "user", "privileged"]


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


def firewall(scenario: Scenario, subnet: Subnet) -> str:
    """What red's traffic meets here. All of it comes from the foothold."""
    sources = {net.name for net in scenario.subnets if scenario.red.foothold.host in net.hosts}
    if sources <= set(subnet.closed_to):
        return "closed"
    if sources.intersection(subnet.guarded_from):
        return "guarded"
    return "filtered" if any(one.source in sources for one in subnet.filters) else ""


def host_scenes(frame: Frame) -> dict[str, HostScene]:
    blue_verb, _, blue_host = (frame.blue_action or "").partition(" ")
    red_verb, _, red_object = frame.truth.red_action.partition(" ")
    red_host = None if red_verb == "sweep" else red_object  # a subnet may have the name of a host
    scenes = {}
    for name, truth in frame.truth.hosts.items():
        view = frame.view.hosts.get(name)
        scenes[name] = HostScene(
            seen="not watched" if view is None else "clean" if view.compromise == "no" else view.compromise,
            activity="" if view is None or view.activity == "none" else view.activity,
            real=truth.red_access if truth.red_access != "none" else "found" if truth.red_knows else "clean",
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
    return (frame.blue_action or "-", frame.truth.red_action) if frame.step else ("-", "-")


def step_text(frame: Frame) -> str:
    return f"Step {frame.step} of {frame.settings.steps}"


def settings_text(frame: Frame) -> str:
    settings = frame.settings
    delay = f", delay {settings.red_delay}" if settings.red_delay else ""
    red = settings.red if len(settings.red) <= 20 else f"...{settings.red[-17:]}"  # a path ends in what tells it apart
    return f"red {red}{delay}, green {'on' if settings.green else 'off'}, {settings.rules} rules"


def score_text(frame: Frame) -> str:
    return f"Score {frame.score.total:z.1f}"


def losses_text(frame: Frame) -> str:
    _, confidentiality, availability, action_cost = frame.score
    return f"confidentiality {confidentiality:z.1f}, availability {availability:z.1f}, actions {action_cost:z.1f}"
