"""A defender's shortlist: the hosts that look most suspect, and then those on which a decoy may matter next."""

from aces_gym.engines.arrays import Record, Records, record
from aces_gym.engines.jit import rule, span
from aces_gym.envs.features.shortlist.common import RECENT_PLACES, columns, compiled, fill, recency, saturating, show
from aces_gym.envs.features.shortlist.facts import NOTHING, PLACES
from aces_gym.scenario.observation import BITS_PER_HOST

VERBS = ("analyse", "remove", "restore", "decoy")
ANALYSE, REMOVE, RESTORE, DECOY = range(len(VERBS))
_FRESH_PLACES = 2  # for hosts that have shown no activity yet
_CLEAN, _USER, _UNKNOWN, _PRIVILEGED = range(4)  # the two bits of known compromise, as a number

EPISODE = record(
    *((name, "i4") for name in ("now", "active_step", "exploit_step", "news_step", "restore_step")),
    *((name, "i4") for name in ("sightings", "exploits", "restores", "hosts_seen", "hosts_breached")),
    *((name, "i4") for name in ("entrances_breached", "repeats")),
    ("green", "?"),  # red touches one host a step, so two at once mean ordinary users
)
HOST = record(
    *((f"{event}_step", "i4") for event in ("active", "earlier", "exploit", "onward")),
    *((f"{verb}_step", "i4") for verb in ("analyse", "remove", "restore", "decoy")),
    *((name, "i2") for name in ("sightings", "doubts", "restores", "decoys", "decoys_at_first", "decoys_at_last")),
    *((name, "f4") for name in ("rank", "exposure", "upstream", "subnet_heat")),
    ("compromise", "i1"),
    *((name, "?") for name in ("breached", "listed", "upstream_open", "subnet_open")),
)
ROW = columns(
    *("scan", "exploit", "just_active", "just_exploited", "active_recency", "earlier_recency", "exploit_recency"),
    *("user", "unknown", "privileged", "seen", "breached", "sightings", "doubts", "onward"),
    *("analyse_recency", "remove_recency", "restore_recency", "restores"),
    *("can_decoy", "decoyed", "decoys", "decoyed_at_first", "decoys_at_first", "decoys_at_last"),
    *("upstream", "upstream_open", "subnet_heat", "subnet_open"),
    with_facts=True,
)
WHOLE = columns(
    *("start_recency", "early", "active", "exploit", "active_recency", "exploit_recency", "news_recency"),
    *("restore_recency", "activity_rate", "exploit_rate", "restore_rate", "repeat_rate", "green"),
    *("hosts_seen", "hosts_breached", "entrances_seen", "entrances_breached", "several_entrances", "exposed"),
    *("entrance_size", "bare_ahead", "bare_behind"),
)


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
        facts, episode, slots = all_facts[networks[game]], episodes[game], all_hosts.shape[1]
        count = slots
        while not facts[count - 1]["present"]:
            count -= 1
        hosts, can_decoy = all_hosts[game, :count], masks[game, 1 + DECOY * slots :]
        episode["now"] += 1
        if actions[game]:
            _note_action(episode, hosts[(actions[game] - 1) % slots], (actions[game] - 1) // slots)
        _note_observation(episode, hosts, facts, bits[game])
        _spread_heat(episode["now"], hosts, facts)
        for slot in range(count):
            hosts[slot]["listed"], hosts[slot]["rank"] = False, _suspicion(episode["now"], hosts[slot], facts[slot])
        taken = fill(places[game], 0, RECENT_PLACES, hosts)
        for slot in range(count):
            host = hosts[slot]
            is_free = can_decoy[slot] and host["compromise"] in (_CLEAN, _UNKNOWN)
            host["exposure"] = is_free * _exposure(host, hosts[facts[slot]["subnet"]], facts[slot])
            host["rank"] = host["exposure"] * (host["sightings"] == 0)
        taken = fill(places[game], taken, taken + _FRESH_PLACES, hosts)
        for slot in range(count):
            hosts[slot]["rank"] = hosts[slot]["exposure"]
        may_idle = True
        for place in range(fill(places[game], taken, PLACES, hosts)):
            slot, own = places[game, place], allowed[game]
            host, subnet = hosts[slot], hosts[facts[slot]["subnet"]]
            _write_row(rows[game, place], episode["now"], host, subnet, can_decoy[slot])
            show(rows[game, place], facts[slot], masks[game], slot, own, place)
            # What can't do anything is masked, so that spare steps go to decoys, whose gain comes too late to learn.
            own[1 + ANALYSE * PLACES + place] &= _may_hide_a_shell(host)
            own[1 + REMOVE * PLACES + place] &= host["exploit_step"] >= max(
                host["remove_step"], host["restore_step"], 1
            )
            own[1 + DECOY * PLACES + place] &= host["exposure"] > 0
            may_idle &= host["sightings"] > 0 or host["exposure"] == 0
        _write_whole(wholes[game], episode, hosts, facts)
        allowed[game, 0] = may_idle


@rule
def _note_action(episode: Record, host: Record, verb: int) -> None:
    now = episode["now"]
    if verb == DECOY:
        host["decoy_step"] = now
        host["decoys"] += 1
    elif verb == ANALYSE:
        host["analyse_step"], host["doubts"] = now, 0
    elif verb == REMOVE:
        host["remove_step"] = now
    else:
        host["restore_step"] = episode["restore_step"] = now
        host["doubts"] = host["decoys"] = 0
        host["restores"] += 1
        episode["restores"] += 1


@rule
def _note_observation(episode: Record, hosts: Records, facts: Records, bits: Records) -> None:
    for slot in range(len(hosts)):
        host, at = hosts[slot], BITS_PER_HOST * facts[slot]["row"]
        if at >= 0:
            host["compromise"] = 2 * bits[at + 2] + bits[at + 3]
            if bits[at]:
                _note_activity(episode, host, bits[at + 1] != 0)
            if host["compromise"] != _CLEAN and not host["breached"]:
                host["breached"] = True
                episode["hosts_breached"] += 1
                episode["entrances_breached"] += facts[slot]["entrance"] or facts[slot]["foothold"]


@rule
def _note_activity(episode: Record, host: Record, is_exploit: bool) -> None:
    now = episode["now"]
    episode["green"] |= episode["active_step"] == now
    episode["repeats"] += host["active_step"] == max(now - 1, 1)
    if host["sightings"] == 0:
        host["decoys_at_first"], episode["news_step"] = host["decoys"], now
        episode["hosts_seen"] += 1
    elif not is_exploit:
        host["doubts"] += 1  # some exploits pass as scans
    if is_exploit:
        host["exploit_step"] = episode["exploit_step"] = now
        episode["exploits"] += 1
    host["earlier_step"], host["decoys_at_last"] = host["active_step"], host["decoys"]
    host["active_step"] = episode["active_step"] = now
    host["sightings"] += 1
    episode["sightings"] += 1


@rule
def _spread_heat(now: int, hosts: Records, facts: Records) -> None:
    """How lately red was on each host, on one that leads to it, or near its subnet. A subnet's is on its first host."""
    for slot in range(len(hosts)):
        host = hosts[slot]
        host["upstream"] = host["subnet_heat"] = 0
        host["upstream_open"] = host["subnet_open"] = False
    for slot in range(len(hosts)):
        host = hosts[slot]
        if host["sightings"] or host["breached"]:
            heat = max(recency(now, host["active_step"]), 0.4 if host["breached"] else 0.1)
            subnet = hosts[facts[slot]["subnet"]]
            subnet["subnet_heat"] = max(subnet["subnet_heat"], heat)
            subnet["subnet_open"] |= host["breached"]
            for lead in facts[slot]["leads"]:
                if lead != NOTHING:
                    ahead, subnet = hosts[lead], hosts[facts[lead]["subnet"]]
                    ahead["upstream"] = max(ahead["upstream"], heat)
                    ahead["upstream_open"] |= host["compromise"] != _CLEAN
                    subnet["subnet_heat"] = max(subnet["subnet_heat"], heat / 2)
                    if ahead["sightings"] == 1 and ahead["active_step"] == now:  # perhaps red found it here
                        host["onward_step"] = now


@rule
def _suspicion(now: int, host: Record, facts: Record) -> float:
    if facts["foothold"] or not (host["sightings"] or host["breached"]):  # no defender can take the foothold back
        return 0.0
    unclean = 0.6 if host["compromise"] != _CLEAN else 0.2 if host["doubts"] else 0.02
    lately = recency(now, max(host["active_step"], host["restore_step"]))
    return lately + facts["stake"] * (unclean + 0.1 * host["breached"])


@rule
def _may_hide_a_shell(host: Record) -> bool:
    """Since it was last analysed or restored, there was traffic, or a decoy that can have explained some away."""
    checked = max(host["analyse_step"], host["restore_step"])
    return host["sightings"] > 0 and max(host["active_step"], host["decoy_step"]) >= checked


@rule
def _exposure(host: Record, subnet: Record, facts: Record) -> float:
    if facts["foothold"]:
        return 0.0
    nearness = 0.1 * facts["from_foothold"] + facts["traffic"] + 3 * host["upstream"] + 0.5 * subnet["subnet_heat"]
    return (0.3 + facts["stake"]) * nearness / (1 + 0.3 * host["decoys"] + 2 * (host["sightings"] > 0))


@rule
def _write_row(row: Record, now: int, host: Record, subnet: Record, can_decoy: bool) -> None:
    active, exploit, compromise = host["active_step"], host["exploit_step"], host["compromise"]
    row["scan"], row["exploit"] = active == now and exploit != now, exploit == now
    row["just_active"] = max(now - 1, 1) in (active, host["earlier_step"])
    row["just_exploited"] = exploit == max(now - 1, 1)
    row["active_recency"], row["exploit_recency"] = recency(now, active), recency(now, exploit)
    row["earlier_recency"] = recency(now, host["earlier_step"])
    row["user"], row["unknown"] = compromise == _USER, compromise == _UNKNOWN
    row["privileged"] = compromise == _PRIVILEGED
    row["seen"], row["breached"], row["sightings"] = active > 0, host["breached"], saturating(host["sightings"], 3)
    row["doubts"] = saturating(host["doubts"], 1)
    row["onward"] = host["onward_step"] > max(host["analyse_step"], host["restore_step"])
    row["analyse_recency"] = recency(now, host["analyse_step"])
    row["remove_recency"] = recency(now, host["remove_step"])
    row["restore_recency"], row["restores"] = recency(now, host["restore_step"]), saturating(host["restores"], 1)
    row["can_decoy"], row["decoyed"], row["decoys"] = can_decoy, host["decoys"] > 0, host["decoys"] / 4
    row["decoyed_at_first"], row["decoys_at_first"] = host["decoys_at_first"] > 0, host["decoys_at_first"] / 4
    row["decoys_at_last"] = host["decoys_at_last"] / 4
    row["upstream"], row["upstream_open"] = host["upstream"], host["upstream_open"]
    row["subnet_heat"], row["subnet_open"] = subnet["subnet_heat"], subnet["subnet_open"]


@rule
def _write_whole(whole: Record, episode: Record, hosts: Records, facts: Records) -> None:
    now, entrances, entrances_seen, exposed, ahead, behind = episode["now"], 0, 0, 0.0, 0.0, 0.0
    for slot in range(len(hosts)):
        entrances += facts[slot]["entrance"]
        entrances_seen += facts[slot]["entrance"] and hosts[slot]["sightings"] > 0
        exposed += facts[slot]["stake"] * (hosts[slot]["compromise"] != _CLEAN)
        if hosts[slot]["sightings"]:
            behind += facts[slot]["stake"] / (1 + hosts[slot]["decoys_at_first"])
        else:
            ahead += facts[slot]["stake"] * facts[slot]["from_foothold"] / (1 + hosts[slot]["decoys"])
    whole["bare_ahead"], whole["bare_behind"] = saturating(ahead, 2), saturating(behind, 4)
    whole["start_recency"], whole["early"] = 1 / now, max(1 - now / 20, 0)
    whole["active"], whole["exploit"] = episode["active_step"] == now, episode["exploit_step"] == now
    whole["active_recency"] = recency(now, episode["active_step"])
    whole["exploit_recency"] = recency(now, episode["exploit_step"])
    whole["news_recency"] = recency(now, episode["news_step"])
    whole["restore_recency"] = recency(now, episode["restore_step"])
    whole["activity_rate"], whole["repeat_rate"] = episode["sightings"] / (2 * now), episode["repeats"] / now
    whole["exploit_rate"], whole["restore_rate"] = episode["exploits"] / now, episode["restores"] / now
    whole["green"], whole["exposed"] = episode["green"], saturating(exposed, 1)
    whole["hosts_seen"] = saturating(episode["hosts_seen"], 5)
    whole["hosts_breached"] = saturating(episode["hosts_breached"], 3)
    whole["entrances_seen"], whole["entrance_size"] = entrances_seen / max(entrances, 1), saturating(entrances, 4)
    whole["entrances_breached"] = episode["entrances_breached"] / (entrances + 1)
    whole["several_entrances"] = episode["entrances_breached"] > 1


LOOK = compiled(look, EPISODE, HOST, ROW, WHOLE)
