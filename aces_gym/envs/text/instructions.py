"""What a model is told before it plays. It comes from the scenario alone, and leaves out red's routes."""

from typing import Any, get_args

from aces_gym.envs.game import Game
from aces_gym.scenario import Host, PortFilter, Scenario
from aces_gym.scenario.actions import HOSTLESS_VERBS, INVALID_COST
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.model import PRIVILEGED_USERS, Verb, loss_tenths
from aces_gym.scenario.observation import Activity, Compromise

TOOL_NAME = "act"

_COMPROMISE: dict[Compromise, str] = {
    "no": "",
    "user": " (an exploit was seen, and the attacker may have escalated since)",
    "privileged": " (malware was found)",
    "unknown": " (you have tried remove)",
}
_EFFECTS = {
    "sleep": "do nothing",
    "monitor": "the same as sleep, since the network is monitored after every step anyway",
    "analyse": "look for malware on the host; if there is any, its compromise shows as privileged",
    "remove": "stop the intruding processes seen on the host; this fails against privileged access",
    "restore": "reset the host, which evicts the attacker, restarts its service and deletes its decoys; loses 1",
    "misinform": "start a decoy that is chosen at random",
}

_BRIEFING = """\
You defend a simulated company network. In each step you take one action, and then the attacker takes one. \
Your score is minus the sum of your losses over the episode, so lose as little as you can.

The attacker sweeps a subnet to find its hosts, scans a host's ports, exploits a service to get access, escalates \
to privileged access, and can then stop the host's operational service, if it has one. It starts with {access} \
access to {foothold}, which you can't take away.

## Network
A host's loss is what you lose in every step in which the attacker has privileged access to it.
{network}

## Observations
After each step you are told about the hosts that show anything. Not every exploit is seen, some look like scans, \
and ordinary users may scan too.
- activity, in the last step only: {activity}.
- compromise, as far as you know: {compromise}.

## Actions
{actions}

## Your reply
Choose exactly one action, with a host's name in place of <host>. You may reason first. End with one line of this form:
Action: <one of the actions above>"""

_DECOY_NOTE = """
A decoy is a false service, on which an exploit fails. Each host above lists the decoys that it takes; \
most of them start only while their port is free."""


def briefing(game: Game) -> str:
    """The rules, the network and the form of a reply."""
    scenario, verbs = game.scenario, game.scenario.blue.verbs
    hosts = {host.name: _host_line(scenario, host) for host in scenario.hosts}
    network = []
    for subnet in scenario.subnets:
        rules = [f"closed to {name}" for name in subnet.closed_to]
        rules += [f"closed to {name} until the attacker is on an enterprise host" for name in subnet.guarded_from]
        rules += map(_filter_rule, subnet.filters)
        network.append(f"Subnet {subnet.name}{' (' + '; '.join(rules) + ')' if rules else ''}:")
        network += [hosts[name] for name in subnet.hosts]
    actions = "\n".join(f"- {_form(verb)}: {_effect(verb)}." for verb in verbs)
    return _BRIEFING.format(
        access="privileged" if scenario.red.foothold.user in PRIVILEGED_USERS else "user",
        foothold=scenario.red.foothold.host,
        network="\n".join(network),
        activity=_either(*get_args(Activity)),
        compromise=_either(*(name + meaning for name, meaning in _COMPROMISE.items())),
        actions=actions + (_DECOY_NOTE if DECOYS.keys() & verbs else ""),
    )


def tool_schema(game: Game) -> dict[str, Any]:
    """One function tool, as the Chat Completions API takes it. ``parse_action`` reads a call's arguments."""
    return {
        "type": "function",
        "function": {
            "name": TOOL_NAME,
            "description": "Take this step's action. Call it exactly once.",
            "parameters": {
                "type": "object",
                "properties": {
                    "action": {"type": "string", "enum": list(game.scenario.blue.verbs)},
                    "host": {
                        "type": "string",
                        "enum": list(game.scenario.host_names),
                        "description": f"Leave it out for {' and '.join(HOSTLESS_VERBS)}; every other action needs it.",
                    },
                },
                "required": ["action"],
                "additionalProperties": False,
            },
        },
    }


def _either(*names: str) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"


def _form(verb: str) -> str:
    return verb if verb in HOSTLESS_VERBS else f"{verb} <host>"


def _effect(verb: Verb) -> str:
    return _EFFECTS.get(verb) or f"start a decoy on port {DECOYS[verb].port}"


def _filter_rule(rule: PortFilter) -> str:
    ports = ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in rule.ranges)
    return f"open to {rule.source} only for sweeps" + (f" and on ports {ports}" if ports else "")


def _host_line(scenario: Scenario, host: Host) -> str:
    ports = sorted({port for process in host.image.processes for port in process.ports})
    loss, outage = loss_tenths(host.confidentiality) / 10, loss_tenths(host.availability) / 10
    facts = [host.image.os, f"ports {', '.join(map(str, ports)) or 'none'}", f"loss {loss:g}"]
    if host.image.service_pid is not None:
        facts.append(f"runs an operational service, and every step in which that is stopped loses {outage:g}")
    if "enterprise" in host.roles:
        facts.append("enterprise host")
    has_sensor = any(sensor.host == host.name for sensor in scenario.blue.sensors)
    if not host.watched:
        facts.append(f"you can't see it, and an action on it only loses {INVALID_COST / 10:g}")
    elif not has_sensor and host.name != scenario.blue.server.host:
        facts.append("you see no activity on it, and no action works on it")
    else:
        if not has_sensor:
            facts.append("you see no activity on it")
        if decoys := [verb for verb in scenario.blue.verbs if verb in DECOYS and DECOYS[verb].fits(host.image)]:
            facts.append(f"takes {', '.join(decoys)}")
    return f"- {host.name}: {'; '.join(facts)}"
