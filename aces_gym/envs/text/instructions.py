"""What a model is told before it plays. It comes from the scenario and the rulebook, and leaves out red's routes."""

from typing import Any, get_args

from aces_gym.envs.game import Game
from aces_gym.scenario import Host, PortFilter, Rulebook, Scenario, Subnet
from aces_gym.scenario.actions import HOSTLESS_VERBS, INVALID_COST
from aces_gym.scenario.decoys import DECOYS, decoys_under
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
    "restore": "reset the host, which evicts the attacker, restarts its service and deletes its decoys",
    "misinform": "start a decoy that is chosen at random",
}

_BRIEFING = """\
You defend a simulated company network. In each step you take one action, and then the attacker takes one. \
Your score is minus the sum of your losses over the episode, so lose as little as you can.

The attacker sweeps a subnet to find its hosts, scans a host's ports, exploits a service to get access, escalates \
to privileged access, and can then stop the host's operational service, if it has one. It starts with {access} \
access to {foothold}, which you can't take away.{pivoting}

## Network
A host's loss is what you lose in every step in which the attacker has privileged access to it.
{network}

## Observations
After each step you are told about the hosts that show anything. Not every exploit is seen, some look like scans, \
and ordinary users may scan too.{noise}
- activity, in the last step only: {activity}.
- compromise, as far as you know: {compromise}.

## Actions
{actions}

## Your reply
Choose exactly one action, with a host's name in place of <host>. You may reason first. End with one line of this form:
Action: <one of the actions above>"""

_DECOY_NOTE = """
A decoy is a false service, on which an exploit fails. Each host above lists the decoys that it takes; \
{condition}."""

_PIVOTING = """ It can send from every subnet in which it has access to a host, so a firewall stops only what none of \
those subnets may send. If it loses its last host in a subnet, it can't send from there any more. A subnet is open to \
all that its line below doesn't name."""

_SLOW_RESTORE = """. It takes {steps} steps, and the host is reset only in the last of them. You choose it in the \
first; whatever you choose in the others is ignored, and loses nothing"""


def briefing(game: Game) -> str:
    """Write the rules of this ``game``, its network and the form of a reply."""
    scenario, verbs, rulebook = game.scenario, game.scenario.blue.verbs, game.rulebook
    hosts = {host.name: _host_line(scenario, host, rulebook) for host in scenario.hosts}
    network = []
    for subnet in scenario.subnets:
        rules = _firewall_rules(subnet, rulebook)
        network.append(f"Subnet {subnet.name}{' (' + '; '.join(rules) + ')' if rules else ''}:")
        network += [hosts[name] for name in subnet.hosts]
    actions = "\n".join(f"- {_form(verb)}: {_effect(verb, rulebook)}{_cost(verb, rulebook)}." for verb in verbs)
    if DECOYS.keys() & verbs:
        each, most = "each starts only while its port is free", "most of them start only while their port is free"
        actions += _DECOY_NOTE.format(condition=each if rulebook.is_repaired else most)
    return _BRIEFING.format(
        access="privileged" if scenario.red.foothold.user in PRIVILEGED_USERS else "user",
        foothold=scenario.red.foothold.host,
        network="\n".join(network),
        activity=_either(*get_args(Activity)),
        compromise=_either(*(name + meaning for name, meaning in _COMPROMISE.items())),
        actions=actions,
        pivoting=_PIVOTING if rulebook.is_repaired else "",
        noise=_noise(rulebook),
    )


def tool_schema(game: Game) -> dict[str, Any]:
    """Describe the actions of ``game`` as one tool for the Chat Completions API. ``parse_action`` reads its calls."""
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


def _effect(verb: Verb, rulebook: Rulebook) -> str:
    return _EFFECTS.get(verb) or f"start a decoy on port {decoys_under(rulebook)[verb].port}"


def _cost(verb: Verb, rulebook: Rulebook) -> str:
    if verb == "restore":
        delay = _SLOW_RESTORE.format(steps=rulebook.restore_steps) if rulebook.restore_steps > 1 else ""
        return f"; loses {rulebook.restore_cost:g}{delay}"
    if rulebook.decoy_cost and (verb in DECOYS or verb == "misinform"):
        return f"; loses {rulebook.decoy_cost:g}, even if it doesn't start"
    return ""


def _noise(rulebook: Rulebook) -> str:
    text = ""
    if rulebook.miss_rate:
        text += f" In each step, a host's activity has a {_percent(rulebook.miss_rate)} chance of not being shown."
    if rulebook.false_alarm_rate:
        text += (
            f" In each step, a quiet host has a {_percent(rulebook.false_alarm_rate)} chance of a false alarm,"
            " which looks just like an exploit."
        )
    return text


def _percent(rate: float) -> str:
    return f"{100 * rate:.7f}".rstrip("0").removesuffix(".") + "%"


def _firewall_rules(subnet: Subnet, rulebook: Rulebook) -> list[str]:
    until = "" if rulebook.is_repaired else " until the attacker is on an enterprise host"
    return [
        *(f"closed to {name}" for name in subnet.closed_to),
        *(f"closed to {name}{until}" for name in subnet.guarded_from),
        *map(_filter_rule, subnet.filters),
    ]


def _filter_rule(rule: PortFilter) -> str:
    ports = ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in rule.ranges)
    return f"open to {rule.source} only for sweeps" + (f" and on ports {ports}" if ports else "")


def _host_line(scenario: Scenario, host: Host, rulebook: Rulebook) -> str:
    ports = sorted({port for process in host.image.processes for port in process.ports})
    loss, outage = loss_tenths(host.confidentiality) / 10, loss_tenths(host.availability) / 10
    facts = [host.image.os, f"ports {', '.join(map(str, ports)) or 'none'}", f"loss {loss:g}"]
    if host.image.service_pid is not None:
        facts.append(f"runs an operational service, and every step in which that is stopped loses {outage:g}")
    if "enterprise" in host.roles and not rulebook.is_repaired:  # only a guard cares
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
