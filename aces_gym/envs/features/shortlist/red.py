"""An attacker's shortlist: the hosts on which it has acted last, and then the most promising that it knows."""

from aces_gym.engines.arrays import Record, Records, record
from aces_gym.engines.jit import rule, span
from aces_gym.envs.features.shortlist.common import RECENT_PLACES, columns, compiled, fill, recency, saturating, show
from aces_gym.envs.features.shortlist.facts import PLACES
from aces_gym.scenario.observation import PORTS, RED_HOST, RED_SUBNET, RED_TURN

VERBS = ("sweep", "scan", "exploit", "escalate", "impact")
SWEEP, SCAN, EXPLOIT, ESCALATE, IMPACT = range(len(VERBS))
_TURN_BITS, _HOST_BITS, _SUBNET_BITS, _PORT_COUNT = map(len, (RED_TURN, RED_HOST, RED_SUBNET, PORTS))
_SUCCEEDED, _WAITING = map(RED_TURN.index, ("succeeded", "waiting"))
_ADDRESS, _SCANNED, _ANSWERED, _FIRST_PORT = map(RED_HOST.index, ("address", "scanned", "answered", "found_21"))
_SHELL, _PRIVILEGED, _SERVICE, _IMPACTED = map(RED_HOST.index, ("shell", "privileged", "service_found", "impacted"))
_KNOWN, _SWEPT = map(RED_SUBNET.index, ("subnet", "swept"))

EPISODE = record(("now", "i4"), ("losses", "i4"))
HOST = record(
    *((f"{event}_step", "i4") for event in ("acted", "scan", "breach")),
    *((name, "i2") for name in ("failures", "breaches", "losses")),  # the first two since its last scan
    ("rank", "f4"),
    *((name, "?") for name in ("searched", "listed")),
)
ROW = columns(
    *("scanned", "answered", "shell", "privileged", "service", "impacted", "searched", "unswept", "decoyed", "decoys"),
    *("last", "succeeded", "failed", "acted_recency", "scan_recency", "breach_recency"),
    *("failures", "breaches", "losses"),
    with_facts=True,
)
WHOLE = columns("start_recency", "has_key", "held", "loss_rate", *(name for name in RED_TURN if name != "invalid"))


def look(
    first: int,
    last: int,
    all_facts: Records,
    networks: Records,
    bits: Records,
    masks: Records,
    is_due: Records,
    episodes: Records,
    all_hosts: Records,
    places: Records,
    actions: Records,
    rows: Records,
    wholes: Records,
    allowed: Records,
) -> None:
    """Note the last actions and what followed, and write the new lists. The last three arrays must be zeros."""
    for game in span(first, last):
        if not is_due[game]:
            continue
        facts, episode, hosts, slots = all_facts[networks[game]], episodes[game], all_hosts[game], all_hosts.shape[1]
        seen, whole, held = bits[game, _TURN_BITS:], wholes[game], 0.0
        succeeded, subnets = bits[game, _SUCCEEDED] != 0, seen[_HOST_BITS * slots :]
        episode["now"] += 1
        if actions[game]:
            _note_action(episode, hosts[(actions[game] - 1) % slots], (actions[game] - 1) // slots, succeeded)
        for slot in range(slots):
            hosts[slot]["listed"], hosts[slot]["rank"] = False, recency(episode["now"], hosts[slot]["acted_step"])
            if seen[_HOST_BITS * slot + _SHELL]:
                held += facts[slot]["stake"]
                whole["has_key"] = max(whole["has_key"], facts[slot]["enterprise"])
        taken = fill(places[game], 0, RECENT_PLACES, hosts)
        for slot in range(slots):
            hosts[slot]["rank"] = _promise(hosts[slot], facts[slot], seen[_HOST_BITS * slot :], _unswept(subnets, slot))
        for place in range(fill(places[game], taken, PLACES, hosts)):
            slot, row = places[game, place], rows[game, place]
            _write_row(row, episode["now"], hosts[slot], facts[slot], seen[_HOST_BITS * slot :], succeeded)
            row["unswept"] = _unswept(subnets, slot)
            show(row, facts[slot], masks[game], slot, allowed[game], place)
        whole["start_recency"], whole["held"] = 1 / episode["now"], saturating(held, 2)
        whole["loss_rate"] = episode["losses"] / episode["now"]
        whole["sweep"], whole["scan"], whole["exploit"] = bits[game, SWEEP], bits[game, SCAN], bits[game, EXPLOIT]
        whole["escalate"], whole["impact"] = bits[game, ESCALATE], bits[game, IMPACT]
        whole["succeeded"], whole["waiting"], allowed[game, 0] = succeeded, bits[game, _WAITING], True


@rule
def _note_action(episode: Record, host: Record, verb: int, succeeded: bool) -> None:
    host["acted_step"] = now = episode["now"]
    if verb == SCAN:
        host["scan_step"], host["failures"], host["breaches"] = now, 0, 0
    elif verb == EXPLOIT and succeeded:
        host["breach_step"] = now
        host["breaches"] += 1
    elif verb == EXPLOIT:
        host["failures"] += 1
    elif verb == ESCALATE and succeeded:
        host["searched"] = True
    elif verb == ESCALATE:
        host["losses"] += 1
        episode["losses"] += 1


@rule
def _unswept(subnets: Records, slot: int) -> bool:
    return subnets[_SUBNET_BITS * slot + _KNOWN] > subnets[_SUBNET_BITS * slot + _SWEPT]


@rule
def _promise(host: Record, facts: Record, seen: Records, unswept: bool) -> float:
    if not seen[_ADDRESS]:
        return 0.0
    is_done = seen[_PRIVILEGED] and not unswept and not facts["target"]
    return (facts["stake"] + 2 * facts["to_target"]) / (1 + 0.1 * host["failures"] + 3 * is_done)


@rule
def _write_row(row: Record, now: int, host: Record, facts: Record, seen: Records, succeeded: bool) -> None:
    decoys, is_last = -facts["ports"], host["acted_step"] == now
    for port in range(_PORT_COUNT):
        decoys += seen[_FIRST_PORT + port]
    row["scanned"], row["answered"], row["searched"] = seen[_SCANNED], seen[_ANSWERED], host["searched"]
    row["shell"], row["privileged"] = seen[_SHELL], seen[_PRIVILEGED]
    row["service"], row["impacted"] = seen[_SERVICE], seen[_IMPACTED]
    row["decoyed"], row["decoys"] = decoys > 0, max(decoys, 0) / 4
    row["last"], row["succeeded"], row["failed"] = is_last, is_last and succeeded, is_last and not succeeded
    row["acted_recency"], row["scan_recency"] = recency(now, host["acted_step"]), recency(now, host["scan_step"])
    row["breach_recency"], row["losses"] = recency(now, host["breach_step"]), saturating(host["losses"], 2)
    row["failures"], row["breaches"] = saturating(host["failures"], 2), saturating(host["breaches"], 2)


LOOK = compiled(look, EPISODE, HOST, ROW, WHOLE)
