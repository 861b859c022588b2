"""Scenario families for the compiler's tests and benchmarks, as SDL documents."""


def _host(os="linux"):
    return {"type": "compute", "os": os, "resources": {"ram": "1 GiB", "cpu": 1}}


def enum(*values):
    return {"kind": "enum", "values": list(values)}


def interval(lower, upper, numeric_type="integer", **closed):
    return {"kind": "numeric-interval", "numeric_type": numeric_type, "lower": lower, "upper": upper, **closed}


def with_parameters(document, **parameters):
    """Add one variable and one parameter point per keyword: name=(variable type, domain)."""
    for name, (kind, domain) in parameters.items():
        document.setdefault("variables", {})[name] = {"type": kind}
        document.setdefault("variation_points", {})[name] = {
            "kind": "parameter",
            "target": {"kind": "variable", "variable": name},
            "domain": domain,
        }
    return document


RED = ("string", enum("meander", "b-line", "sleep"))
STEPS = ("integer", enum(30, 50, 100))


def tiny(**parameters):
    return with_parameters({"name": "tiny", "nodes": {"box": _host()}}, **parameters)


def thirteen_hosts(**parameters):
    """Three subnets and 13 hosts, each with two services, an account and a file."""
    subnets = {
        "user": ["user0", "user1", "user2", "user3", "user4"],
        "enterprise": ["enterprise0", "enterprise1", "enterprise2", "defender"],
        "operational": ["op-server0", "op-host0", "op-host1", "op-host2"],
    }
    doc = {"name": "thirteen-hosts", "nodes": {}, "infrastructure": {}, "accounts": {}, "content": {}}
    for number, (subnet, hosts) in enumerate(subnets.items()):
        net = f"{subnet}-net"
        doc["nodes"][net] = {"type": "switch"}
        doc["infrastructure"][net] = {
            "count": 1,
            "properties": {"cidr": f"10.0.{number}.0/24", "gateway": f"10.0.{number}.1"},
        }
        for index, host in enumerate(hosts):
            doc["nodes"][host] = {
                **_host("windows" if index % 2 else "linux"),
                "services": [{"port": 22, "name": "ssh"}, {"port": 80, "name": "http"}],
            }
            doc["infrastructure"][host] = {"count": 1, "links": [net]}
            doc["accounts"][f"{host}-admin"] = {"username": "admin", "node": host}
            doc["content"][f"{host}-note"] = {"type": "file", "target": host, "path": "/srv/note"}
    return with_parameters(doc, **parameters)


def structured(*points, constrained=False):
    """A family offering every non-parameter point kind; `points` names those to keep."""

    def members(*names):
        return {name: {"reference": name} for name in names}

    def slot(kind, owner, name):
        return {"kind": kind, "owner": owner, "slot": name}

    offered = {
        "drop-host": {
            "kind": "alternative",
            "target": slot("reference", "drop", "content.target"),
            "alternatives": members("west", "east"),
        },
        "login-host": {
            "kind": "alternative",
            "target": slot("reference", "login", "accounts.node"),
            "alternatives": members("west", "east"),
        },
        "drop-ref": {
            "kind": "governed-reference",
            "target": slot("reference", "drop", "content.target"),
            "domain": {"kind": "governed-reference", "authority": "lab", "allowed_refs": ["west", "east"]},
        },
        "login-ref": {
            "kind": "governed-reference",
            "target": slot("reference", "login", "accounts.node"),
            "domain": {"kind": "governed-reference", "authority": "lab", "allowed_refs": ["west", "east"]},
        },
        "tools": {
            "kind": "subset",
            "target": slot("collection", "east", "nodes.features"),
            "members": members("scanner", "logger", "decoy"),
            "minimum": 1,
            "maximum": 2,
        },
        "acts": {
            "kind": "order",
            "target": slot("collection", "plot", "stories.scripts"),
            "members": members("recon", "breach", "loot"),
            "precedence": [{"before": "recon", "after": "loot"}],
        },
        "start": {
            "kind": "logical-timing",
            "target": slot("logical-timing", "recon", "scripts.start_time"),
            "domain": enum(0, 5, 10),
            "unit": "seconds",
        },
        "spare": {
            "kind": "alternative",
            "target": slot("structural", "spare", "nodes.presence"),
            "alternatives": {
                "absent": {"kind": "node-presence", "present": False},
                "present": {"kind": "node-presence", "present": True},
            },
        },
    }
    if constrained:  # a drop on the east host needs the login there too
        offered["drop-host"]["alternatives"]["east"]["requires"] = [{"point": "login-host", "members": ["east"]}]
        offered["drop-host"]["alternatives"]["west"]["excludes"] = [{"point": "tools", "members": ["decoy"]}]
    return {
        "name": "structured",
        "nodes": {"east": _host(), "west": _host(), "spare": _host()},
        "features": {name: {"type": "service"} for name in ("scanner", "logger", "decoy")},
        "content": {"drop": {"type": "file", "target": "east", "path": "/srv/drop"}},
        "accounts": {"login": {"username": "operator", "node": "east"}},
        "events": {"tick": {}},
        "scripts": {
            name: {"start_time": 0, "end_time": 60, "speed": 1, "events": {"tick": 30}}
            for name in ("recon", "breach", "loot")
        },
        "stories": {"plot": {"scripts": ["recon", "breach", "loot"]}},
        "variation_points": {name: offered[name] for name in points},
    }


def with_system(*systems):
    """A family whose one parameter is substituted into the scenario, as the host's operating system."""
    document = tiny(system=("string", enum(*systems)))
    document["nodes"]["box"]["os"] = "${system}"
    return document
