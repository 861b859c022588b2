"""Seeded random families and designs, sound and faulty, for comparing our compiler with the reference."""

import itertools
import math
import random

from raes import SDLError

from testkit.compiler import designs, families
from testkit.compiler.building import build

# Values that are equal in Python, that canonical JSON writes oddly, or that look like a template or a plan's text.
NUMBERS = [1, 1.0, 0, 0.0, -0.0, 2, 0.5, 100, 30, -1, 1e-7, 0.00001, 1e16, 1e20, 2.5e21, 2**53 - 1, 0.1 + 0.2]
INTEGERS = [0, 1, -1, 5, 30, 50, 100, 2**53 - 1]
TEXTS = [
    *("1", "1.0", "true", "null", "a", "a b", "A", "tab\t", 'a"b\\', "\u00e9", "e\u0301", "\uff5e", "\U0001f600"),
    *("%s", "%(entry)b", "100%", "%%", "{0}", "{{row}}", "$row", '"entry_digest":"', "replicate-000001", "${p0}"),
]
SYSTEMS = ["linux", "windows"]
CONDITIONS = ["a", "b", "a-b", "a_b", "z9", "10", "9"]
STRUCTURAL = ["drop-host", "login-host", "drop-ref", "login-ref", "tools", "acts", "start", "spare"]
MAX_TRIALS = 12


def random_request(seed):
    """Draws again when raes will not even load the documents, so each seed gives a request."""
    for attempt in itertools.count():
        try:
            return _request(random.Random(f"{seed}/{attempt}"))
        except (SDLError, ValueError):
            if attempt > 100:
                raise


def _request(rng):
    kind = rng.choice(["fixed", "enumerate", "product", "stratified", "sample", "sample", "factorial", "factorial"])
    document = _family(rng, scalars_only=kind == "factorial" and rng.random() < 0.9)
    participant = rng.random() < 0.25
    design = (
        _factorial(rng, document, participant) if kind == "factorial" else _policies(rng, document, kind, participant)
    )
    if rng.random() < 0.25:
        design["run_plan"].update(designs.SHUFFLED)
    if rng.random() < 0.1:
        design["run_plan"]["replacement_policy"] = {"max_replacements": 2, "replace_on": ["failed"]}
    limits = {}
    if rng.random() < 0.1:
        name = rng.choice(
            ["max_coordinates", "max_domain_values_per_point", "max_product_outputs", "max_bindings_per_entry"]
        )
        limits[name] = rng.randint(1, 4)
    return build(
        document,
        design,
        limits=limits,
        linux_only_host=next(iter(document["nodes"])) if rng.random() < 0.2 else None,
        offers=rng.random() > 0.03,
        participant=participant,
        processor=rng.random() < 0.2,
    )


def _family(rng, scalars_only):
    if scalars_only:
        document = families.structured("start") if rng.random() < 0.15 else families.tiny()
    elif rng.random() < 0.15:
        document = families.structured("drop-host", "login-host", "tools", constrained=True)
    elif rng.random() < 0.4:
        document = families.structured(*rng.sample(STRUCTURAL, rng.randint(1, 3)))
    else:
        document = families.tiny()
    host = next(iter(document["nodes"].values()))
    for number in range(rng.randint(0 if "content" in document else 1, 3)):
        name = f"p{number}"
        variable_type, domain = _parameter(rng)
        if rng.random() < 0.15:
            variable_type, domain = "string", families.enum(*SYSTEMS)
            host["os"] = f"${{{name}}}"
        elif rng.random() < 0.15:
            host["description"] = f"uses ${{{name}}}"
        elif variable_type == "integer" and rng.random() < 0.3:
            host["resources"]["cpu"] = f"${{{name}}}"
        families.with_parameters(document, **{name: (variable_type, domain)})
    if "p0" in document.get("variables", {}) and rng.random() < 0.08:
        document["variation_points"]["twin"] = document["variation_points"]["p0"]
    return document


def _parameter(rng):
    def some(values):
        return families.enum(*rng.sample(values, rng.randint(1, 3)))

    low = rng.choice([-2, 0, 1, 98])
    ends = {"lower_closed": rng.random() < 0.7, "upper_closed": rng.random() < 0.7}
    return rng.choice(
        [
            ("number", some(NUMBERS)),
            ("number", families.enum(*rng.sample([1, 1.0, 0.5], 3))),
            ("integer", some(INTEGERS)),
            ("integer", families.interval(low, low + rng.choice([2, 3, 3, 129, 300]), **ends)),
            ("string", some(TEXTS)),
            ("string", some(TEXTS)),
            ("string", {"kind": "exact", "value": rng.choice(TEXTS)}),
            ("boolean", {"kind": "boolean"}),
            ("boolean", rng.choice([{"kind": "boolean", "value": True}, families.enum(True, False)])),
        ]
    )


def _outcomes(rng, point):
    """Every outcome of a finite point, and a few, not all valid, of a subset or order point."""
    if point["kind"] == "alternative":
        return [designs.member(name) for name in point["alternatives"]]
    if point["kind"] == "subset":
        return [designs.subset(*rng.sample(list(point["members"]), rng.choice([1, 1, 2, 2, 2, 3]))) for _ in range(3)]
    if point["kind"] == "order":
        orders = [["recon", "breach", "loot"], ["breach", "recon", "loot"], rng.sample(list(point["members"]), 3)]
        return [{"kind": "order", "member_ids": order} for order in orders]
    domain = point["domain"]
    if domain["kind"] == "governed-reference":
        return [{"kind": "reference", "reference_id": name} for name in domain["allowed_refs"]]
    if domain["kind"] == "numeric-interval":
        values = range(domain["lower"] + (not domain["lower_closed"]), domain["upper"] + domain["upper_closed"])
    else:
        values = domain.get("values") or ([domain["value"]] if "value" in domain else [False, True])
    return [designs.literal(value) for value in values]


def _policies(rng, document, kind, participant):
    outcomes = {name: _outcomes(rng, point) for name, point in document["variation_points"].items()}
    points = rng.sample(list(outcomes), len(outcomes))
    conditions = rng.sample(CONDITIONS, rng.randint(1, 3))
    replicates = rng.randint(1, 3)
    varied = points[: {"fixed": 0, "product": rng.randint(2, 3)}.get(kind, 1)]
    policies = [designs.fixed(name, rng.choice(outcomes[name])) for name in points if name not in varied]

    if kind == "stratified":
        strata = {condition: rng.choice(outcomes[varied[0]]) for condition in conditions}
        policies.append(designs.stratified(varied[0], strata, replicates))
    elif kind == "sample":
        policies.append(designs.sample(varied[0], len(conditions) * replicates))
    elif varied:
        leaves = [designs.every(name, len(outcomes[name])) for name in varied]
        trials = math.prod(leaf["output_bound"] for leaf in leaves) * rng.choice([1] * 15 + [2])
        if trials > MAX_TRIALS:
            raise ValueError("too slow for the reference")
        conditions = conditions if trials % len(conditions) == 0 else conditions[:1]
        replicates = trials // len(conditions)
        policies += leaves + _products(rng, leaves + policies[: rng.randint(0, 1)])
    _maybe_spoil(rng, policies, outcomes)

    if kind != "stratified" and not participant and rng.random() < 0.5:
        return designs.runs(len(conditions) * replicates, *policies)
    design = designs.arms(conditions, replicates, *policies)
    bindable = [each for each in policies if each["kind"] in ("fixed", "sample") and each["point_ref"].startswith("p")]
    if participant:
        _describe(design, {condition: _participant_bindings(rng) for condition in conditions})
    elif bindable and rng.random() < 0.5:
        policy = rng.choice(bindable)
        policy["binding_descriptor_refs"] = [f"{condition}-0" for condition in conditions]
        likely = [policy["outcome"]] * 20 if "outcome" in policy else []
        values = {condition: rng.choice(likely + outcomes[policy["point_ref"]]) for condition in conditions}
        _describe(design, {name: [_binding(document, policy["point_ref"], value)] for name, value in values.items()})
    return design


def _products(rng, children):
    if len(children) < 2:
        return []
    if len(children) == 2 or rng.random() < 0.5:
        return [designs.product("cross", *children)]
    inner = designs.product(rng.choice(["a-inner", "z-inner"]), *children[1:])
    return [inner, designs.product("outer", children[0], inner)]


def _maybe_spoil(rng, policies, outcomes):
    fault, point = rng.randrange(40), rng.choice(list(outcomes))
    if fault == 0:
        policies.pop(0)
    elif fault == 1:
        policies.append({**designs.fixed(point, rng.choice(outcomes[point])), "policy_id": "again"})
    elif fault == 2:
        policies.append({**designs.every(point, len(outcomes[point])), "policy_id": "second-root"})
    elif fault == 3:
        policies.append(designs.fixed(point, designs.literal(rng.choice([1, 1.0, True]))))


def _describe(design, bindings_by_condition):
    descriptors = [
        {
            "binding_id": f"{condition}-{number}",
            "source_factor_id": "arm",
            "source_factor_level_id": condition,
            "source_condition_id": condition,
            **binding,
        }
        for condition, bindings in bindings_by_condition.items()
        for number, binding in enumerate(bindings)
    ]
    design.update(binding_semantics="explicit-required", binding_descriptors={"descriptors": descriptors})


def _binding(document, point, outcome):
    value = outcome.get("value", "east")
    binding = designs.scenario_binding(
        document["name"], point, value, "scripts.recon.start_time" if point == "start" else None
    )
    declared = document.get("variables", {}).get(point)
    return {**binding, "value_type": declared["type"]} if declared else binding


def _participant_bindings(rng):
    secret = {"kind": "secret-reference", "reference_id": "vault.blue"}
    bindings = [
        designs.participant_binding(rng.choice(["policy.mode", "mode"]), "string", designs.literal(rng.choice(TEXTS))),
        designs.participant_binding("credentials.api", "string", secret),
        designs.participant_binding("temperature", "number", designs.literal(rng.choice([0.25, 1, 1.0, 0.7]))),
    ]
    return bindings[: rng.choice([1, *[2, 3] * 8])]


def _factorial(rng, document, participant):
    levels = {}
    for name, point in document["variation_points"].items():
        outcomes = _outcomes(rng, point)
        chosen = rng.sample(outcomes, rng.randint(1, min(3, len(outcomes))))
        if rng.random() < 0.06:
            chosen.append(rng.choice([chosen[0], designs.literal(rng.choice([7, 7.0, "other"]))]))
        if rng.random() > 0.02:
            levels[name] = {f"level-{number}": [_binding(document, name, each)] for number, each in enumerate(chosen)}
    if participant:
        levels["blue"] = {f"agent-{number}": _participant_bindings(rng) for number in range(rng.randint(1, 2))}
    replicates = rng.randint(1, 2)
    if math.prod(map(len, levels.values())) * replicates > MAX_TRIALS:
        raise ValueError("too slow for the reference")
    return designs.factorial(levels, replicates)
