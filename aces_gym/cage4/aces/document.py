"""CAGE-4 as an SDL document."""

from collections.abc import Iterable

from aces_gym.backend.base.declarations import step_effect
from aces_gym.backend.base.resources import Payload
from aces_gym.backend.base.simulator import MESSAGE, NODE_REFERENCE
from aces_gym.backend.game import settings_path
from aces_gym.backend.sdl import parts
from aces_gym.cage4.aces.nodes import GROUPS, SWITCH_LINKS, SWITCHES, groups_in
from aces_gym.cage4.actions import ALLOW, BLOCK, DURATIONS, HOST_VERBS, VERBS
from aces_gym.cage4.scenario import AGENTS, DEFENDED, MESSAGE_BITS, OPERATIONAL_A, OPERATIONAL_B, Settings

NAME = "cage4"
MESSAGES = 2**MESSAGE_BITS
# Each action's arguments that are nodes.
NODE_ARGUMENTS = (
    dict.fromkeys(VERBS, ())
    | {VERBS[verb]: ("host",) for verb in HOST_VERBS}
    | {VERBS[verb]: ("zone", "source") for verb in (ALLOW, BLOCK)}
)

_PROCEDURES = {
    "sleep": "Do nothing.",
    "monitor": "Collect the sensors' reports, as happens after every step anyway.",
    "analyse": "Look for red's files on a host.",
    "remove": "Stop the processes that were seen to start on a host, unless they are root's.",
    "restore": "End red's sessions on a host and mend its services, at a cost of 1.",
    "decoy": "Start a false service on a host.",
    "allow": "Let traffic from the source into the zone.",
    "block": "Keep traffic from the source out of the zone.",
}
_MESSAGE = {
    "value_type": "integer",
    "minimum": 0,
    "maximum": MESSAGES - 1,
    "default": 0,
    "normalization": "identity",
    "omission": "use_default",
    "default_disclosure_ref": "disclosure.none",
    **parts.DISCLOSURES,
}
_WORKFLOW = {
    "description": "The objective is decided after the episode's last step.",
    "start": "play",
    "steps": {
        "play": {"type": "objective", "objective": parts.USUAL_OBJECTIVE, "on_success": "done", "on_failure": "done"},
        "done": {"type": "end"},
    },
}


def sdl_document(settings: Settings, prefix: str) -> Payload:
    """The document as plain data. Its other sections refer to the network's nodes with this ``prefix``."""
    declared, goals = Settings.declared(), goal_sections(prefix)
    text = "".join(f"{name}: ${{{name}}}\n" for name in declared)
    return {
        "name": NAME,
        "variables": {name: parts.variable(name, one, getattr(settings, name)) for name, one in declared.items()},
        "nodes": {name: {"type": "switch"} for name in SWITCHES} | {name: {"type": "compute"} for name in GROUPS},
        "infrastructure": {
            **{name: {"links": links} if links else {"count": 1} for name, links in SWITCH_LINKS.items()},
            **{name: {"count": len(group.hosts), "links": [SWITCHES[group.zone]]} for name, group in GROUPS.items()},
        },
        "content": {
            "settings": {
                "type": "file",
                "target": prefix + next(iter(GROUPS)),
                "path": settings_path(NAME),
                "text": text,
            }
        },
        "entities": goals.pop("entities"),
        "agents": _agents(),
        "action_contracts": _contracts(prefix),
        "observation_boundaries": {
            f"{agent}-view": _boundary(zones, prefix) for agent, zones in zip(AGENTS, DEFENDED, strict=True)
        },
        **goals,
    }


def goal_sections(prefix: str) -> Payload:
    """The team's one objective, on the hosts that have the operational service."""
    subjects = _references(groups_in([OPERATIONAL_A, OPERATIONAL_B]), prefix)
    return parts.service_objective(subjects, None) | {"workflows": {"episode": _WORKFLOW}}


def _agents() -> Payload:
    shared = {"affiliations": ["defenders"], "actions": list(VERBS)}
    return {
        **{agent: shared | {"observation_boundaries": [f"{agent}-view"]} for agent in AGENTS},
        "red": {"role": "red", "description": "Six attackers, of the kind that red names. The backend plays them."},
        "green": {"role": "green", "description": "Ordinary users. The backend plays them."},
    }


def _contracts(prefix: str) -> Payload:
    defended = [zone for zones in DEFENDED for zone in zones]
    hosts, zones = _references(groups_in(defended), prefix), _references((SWITCHES[one] for one in defended), prefix)
    arguments = {
        "host": parts.node_argument(hosts),
        "zone": parts.node_argument(zones),
        "source": parts.node_argument(_references(SWITCHES, prefix)),
        MESSAGE: _MESSAGE,
    }
    shared, contracts = parts.contract_terms("CAGE Challenge 4", waits=True), {}
    for verb, steps in zip(VERBS, DURATIONS, strict=True):
        names = NODE_ARGUMENTS[verb]
        targets = hosts if "host" in names else _references(SWITCHES if names else (), prefix)
        contracts[verb] = {
            "procedure_basis": _procedure(verb, steps),
            "arguments": {name: arguments[name] for name in (*names, MESSAGE)},
            "effects": [step_effect(targets)],
            **shared,
        }
    return contracts


def _procedure(verb: str, steps: int) -> str:
    delay = f" It takes {steps} steps, in which further actions have no effect on the network." if steps > 1 else ""
    return _PROCEDURES[verb] + delay


def _boundary(zones: tuple[int, ...], prefix: str) -> Payload:
    return {
        "projection_basis": "What its own sensors and actions have shown, its firewall, the phase and the messages.",
        "observable_refs": _references([*(SWITCHES[zone] for zone in zones), *groups_in(zones)], prefix),
        "redaction_policy": "Nothing else: no true state, no move of red's or of another defender's, no score.",
        "latency_profile": "same step",
    }


def _references(nodes: Iterable[str], prefix: str) -> list[str]:
    return [NODE_REFERENCE + prefix + node for node in nodes]
