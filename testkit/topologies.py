"""Random edits of CAGE-2, for comparing the engines on networks that nobody has looked at."""

import random
from typing import Any, get_args

from aces_gym.scenario import CAGE2, CATALOGUE, Scenario
from aces_gym.scenario.model import ProcessKind, Value

PORTS = {"ssh": 22, "smb": 139, "smtp": 25, "ftp": 21, "web": 80, "rdp": 3389, "sql": 3390, "other": 443}
PORT_RANGES = ((21, 21), (22, 22), (23, 79), (80, 139), (443, 445), (3389, 3389), (3390, 4000))
USERS = ("root", "SYSTEM", "www", "ubuntu")
Draft = dict[str, Any]


def random_scenario(rng: random.Random, extra_hosts: int | None = None) -> Scenario:
    draft = CAGE2.model_dump(mode="json")
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        add_subnet(draft, rng)
    for _ in range(rng.choice([0, 0, 1, 2, 5, 12]) if extra_hosts is None else extra_hosts):
        add_host(draft, rng)
    for edit in rng.choices(EDITS, k=rng.randrange(1, 10)):
        edit(draft, rng)
    for subnet in draft["subnets"]:
        subnet["address_bits"] = max(rng.choice([4, 4, 4, 5, 7]), (len(subnet["hosts"]) + 1).bit_length())
    return Scenario.model_validate(draft)


def layered_scenario(rng: random.Random) -> Scenario:
    """A chain of subnets behind random firewalls, each of which mostly admits the one before."""
    names = [f"zone{depth}" for depth in range(rng.randint(2, 5))]
    members = [[f"{zone}_{number}" for number in range(rng.randint(1, 4))] for zone in names]
    foothold, target = members[0][0], members[-1][-1]
    hosts, subnets = [], []
    for depth, zone in enumerate(names):
        rules: Draft = {"closed_to": [], "guarded_from": [], "filters": []}
        for source in names if depth else ():
            if source != zone:
                add_rule(rules, source, rng, is_on_the_way=source == names[depth - 1])
        subnets.append({"name": zone, "hosts": members[depth], **rules})
        for name in members[depth]:
            image = CATALOGUE["op_server"].model_dump(mode="json") if name == target else random_image(name, rng)
            leads = rng.sample([one for later in members[depth + 1 :][:2] for one in later] or [foothold], 1)
            reveals = [random_reveal(lead, rng) for lead in leads if lead != name]
            hosts.append(
                {
                    "name": name,
                    "image": image,
                    "confidentiality": random_value(rng),
                    "availability": random_value(rng),
                    "roles": ["operational"] if name == target else ["enterprise"] if depth else [],
                    "reveals": [*reveals, {"host": name, "subnet": True, "service": True}],
                }
            )
    sessions = [{"host": host["name"], "user": "ubuntu"} for host in hosts]
    return Scenario.model_validate(
        {
            "hosts": hosts,
            "subnets": subnets,
            "blue": {"verbs": CAGE2.blue.verbs, "server": sessions[0], "sensors": sessions},
            "green": {"sessions": [foothold], "targets": [*members[0], *[None] * 7][:8]},
            "red": {
                "foothold": {"host": foothold, "user": "root"},
                "knows": [{"host": foothold, "subnet": True, "name": True}],
                "entry": foothold,
                "target": target,
            },
        }
    )


def with_port_rules(scenario: Scenario, rng: random.Random) -> Scenario:
    """The same with some of its firewall rules drawn anew, and some values that are numbers."""
    draft = scenario.model_dump(mode="json")
    for subnet in rng.sample(draft["subnets"], 2):
        subnet |= {"closed_to": [], "guarded_from": [], "filters": []}
        for source in draft["subnets"]:
            add_rule(subnet, source["name"], rng, is_on_the_way=True)
    for host in rng.sample(draft["hosts"], 3):
        host["confidentiality"], host["availability"] = random_value(rng), random_value(rng)
    return Scenario.model_validate(draft)


def add_rule(subnet: Draft, source: str, rng: random.Random, is_on_the_way: bool) -> None:
    kind = rng.choices(
        ["open", "filters", "guarded_from", "closed_to"], [8, 10, 1, 1] if is_on_the_way else [1, 3, 2, 8]
    )[0]
    if kind == "filters":
        ranges = [ports for ports in PORT_RANGES if rng.random() < (0.75 if is_on_the_way else 0.3)]
        subnet[kind].append({"source": source, "ranges": ranges})
    elif kind != "open":
        subnet[kind].append(source)


def random_value(rng: random.Random) -> Any:
    return rng.choice([*get_args(Value), 0.3, 2.5, rng.randrange(10_001) / 10])


def with_bound_addresses(scenario: Scenario, seed: int, rng: random.Random) -> Scenario:
    """Bind some processes to addresses that this seed gives to hosts. By chance, one episode in 5,000 has that."""
    stream, addresses = random.Random(seed), []
    block_bits = max(subnet.address_bits for subnet in scenario.subnets)
    blocks = stream.sample(range(1 << (16 - block_bits)), len(scenario.subnets))
    for block, subnet in zip(blocks, scenario.subnets, strict=True):
        part = stream.randrange(1 << (block_bits - subnet.address_bits))
        first = (block << block_bits) + (part << subnet.address_bits) + 1
        addresses += stream.sample(range(first, first + (1 << subnet.address_bits) - 2), len(subnet.hosts))
    draft = scenario.model_dump(mode="json")
    for host in rng.sample(draft["hosts"], 4):
        host["image"]["name"] = f"bound_{host['name']}"
        address = rng.choice(addresses)
        for process in host["image"]["processes"]:
            process["fixed_address"] = address
    return Scenario.model_validate(draft)


def random_image(name: str, rng: random.Random) -> Draft:
    if rng.random() < 0.5:
        return rng.choice(list(CATALOGUE.values())).model_dump(mode="json")
    processes = []
    for index, kind in enumerate(rng.choices(get_args(ProcessKind), k=rng.randrange(7))):
        ports = [PORTS[kind] if rng.random() < 0.8 else rng.choice(list(PORTS.values()))]
        processes.append(
            {
                "pid": 100 + index,
                "user": rng.choice(USERS),
                "kind": kind,
                "ports": ports + rng.choices([443, 445, 50000], k=rng.choice([0, 0, 1])),
                "file_inclusion": rng.random() < 0.7,
                "version": "haraka 2.7.0",
            }
        )
    return {
        "name": f"image_{name}",
        "os": rng.choice(["linux", "windows"]),
        "processes": processes,
        "accounts": [{"name": user, "weak_password": rng.random() < 0.4} for user in rng.sample(USERS, 3)],
        "idle_pids": rng.sample(range(200, 33000), rng.choice([0, 0, 0, 60])),
        "service_pid": rng.choice([None, 99]),
        "smb_patched": rng.random() < 0.3,
    }


def random_reveal(host: str, rng: random.Random) -> Draft:
    return {"host": host, "subnet": rng.random() < 0.4, "name": rng.random() < 0.1, "service": rng.random() < 0.3}


def add_subnet(draft: Draft, rng: random.Random) -> None:
    draft["subnets"].insert(rng.randrange(4), {"name": f"net{len(draft['subnets'])}", "hosts": []})


def add_host(draft: Draft, rng: random.Random) -> None:
    name = f"extra{len(draft['hosts'])}"
    leads_to = rng.choice(["enterprise0", "enterprise1", "enterprise2"])
    host = {
        "name": name,
        "image": random_image(name, rng),
        "roles": rng.choice(
            [[], [], [], ["enterprise"], ["enterprise_like"], ["operational"], ["enterprise", "operational"]]
        ),
        "reveals": [{"host": leads_to}, {"host": name, "subnet": True}],
        "watched": rng.random() < 0.9,
    }
    draft["hosts"].insert(rng.randrange(len(draft["hosts"]) + 1), host)
    members = rng.choice(draft["subnets"])["hosts"]
    members.insert(len(members) if rng.random() < 0.8 else 0, name)
    for _ in range(rng.choice([0, 1, 1, 1, 1, 2]) if host["watched"] else 0):
        draft["blue"]["sensors"].insert(rng.randrange(5), {"host": name, "user": rng.choice(USERS)})


def drop_host(draft: Draft, rng: random.Random) -> None:
    kept = {"defender", "user0", draft["red"]["foothold"]["host"]}
    name = rng.choice([host["name"] for host in draft["hosts"] if host["name"] not in kept])
    draft["hosts"] = [host for host in draft["hosts"] if host["name"] != name]
    for owner, key in [(draft["blue"], "sensors"), (draft["red"], "knows"), *((h, "reveals") for h in draft["hosts"])]:
        owner[key] = [item for item in owner[key] if item["host"] != name]
    for owner, key in [(draft["green"], "sessions"), *((subnet, "hosts") for subnet in draft["subnets"])]:
        owner[key] = [host for host in owner[key] if host != name]
    draft["green"]["targets"] = [None if host == name else host for host in draft["green"]["targets"]]
    if draft["red"]["target"] == name:
        draft["red"]["target"] = None


def reimage(draft: Draft, rng: random.Random) -> None:
    host = rng.choice(draft["hosts"])
    host["image"] = random_image(host["name"], rng)


def revalue(draft: Draft, rng: random.Random) -> None:
    for host in rng.sample(draft["hosts"], 4):
        host["confidentiality"], host["availability"] = rng.choices(get_args(Value), k=2)


def rewire(draft: Draft, rng: random.Random) -> None:
    host, other = rng.choices(draft["hosts"], k=2)
    kept = [reveal for reveal in host["reveals"] if reveal["host"] != other["name"] and rng.random() < 0.9]
    host["reveals"] = [random_reveal(other["name"], rng), *kept]


def reorder(draft: Draft, rng: random.Random) -> None:
    lists = [draft["hosts"], draft["subnets"], draft["blue"]["verbs"], draft["blue"]["sensors"]]
    rng.shuffle(rng.choice([*lists, rng.choice(draft["subnets"])["hosts"]]))


def change_firewall(draft: Draft, rng: random.Random) -> None:
    subnet = rng.choice(draft["subnets"])
    subnet["guarded_from"], subnet["closed_to"] = rng.choice([([], []), ([], []), (["user"], []), ([], ["user"])])


def change_blue(draft: Draft, rng: random.Random) -> None:
    rng.choice(draft["blue"]["sensors"])["user"] = rng.choice(USERS)
    items = draft["blue"][rng.choice(["sensors", "verbs"])]
    items.pop(rng.randrange(len(items)))


def change_red(draft: Draft, rng: random.Random) -> None:
    red, host = draft["red"], rng.choice(draft["hosts"])["name"]
    red["knows"] = [reveal for reveal in red["knows"] if reveal["host"] != host] + [random_reveal(host, rng)]
    if rng.random() < 0.4:
        red["foothold"] = {"host": host, "user": rng.choice(["root", "SYSTEM"])}


EDITS = (drop_host, reimage, reimage, reimage, revalue, rewire, reorder, change_firewall, change_blue, change_red)
