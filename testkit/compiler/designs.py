"""Selection policies and experiment designs for the compiler's tests and benchmarks, as JSON documents."""

import hashlib

from raes_contracts import contracts as c

from testkit.compiler.documents import fixture

SDL_OWNER = {
    "contract_id": "sdl-authoring-input-v1",
    "contract_version": "1",
    "validator_id": "raes-selected-scenario",
    "validator_version": "1",
}
BLUE = "participants.blue"


def literal(value):
    return {"kind": "literal", "value": value}


def member(name):
    return {"kind": "member", "member_id": name}


def subset(*names):
    return {"kind": "subset", "member_ids": list(names)}


def fixed(point, outcome, **extra):
    return {
        "kind": "fixed",
        "policy_id": f"fix-{point}",
        "purpose": "fixed-configuration",
        "point_ref": point,
        "outcome": outcome,
        "output_bound": 1,
        **extra,
    }


def every(point, count, **extra):
    return {
        "kind": "enumerate",
        "policy_id": f"all-{point}",
        "purpose": "nuisance-variation",
        "point_ref": point,
        "output_bound": count,
        **extra,
    }


def product(name, *children):
    size = 1
    for child in children:
        size *= child["output_bound"]
    return {
        "kind": "product",
        "policy_id": name,
        "purpose": "nuisance-variation",
        "policy_refs": [child["policy_id"] for child in children],
        "output_bound": size,
    }


def crossed(*children):
    return [*children, product("cross", *children)]


def sample(point, count):
    return {
        "kind": "sample",
        "policy_id": f"draw-{point}",
        "purpose": "nuisance-variation",
        "point_ref": point,
        "algorithm_profile": "uniform-index-v1",
        "distribution": "uniform",
        "replacement": "with-replacement",
        "sample_count": count,
        "output_bound": count,
        "stochastic_control_ref": "root",
    }


def stratified(point, outcomes, replicates):
    """`outcomes` maps condition id (also the level of factor "arm") to an outcome."""
    return {
        "kind": "stratified",
        "policy_id": f"strata-{point}",
        "purpose": "controlled-factor",
        "point_ref": point,
        "balance": "equal",
        "outcomes": outcomes,
        "strata": {
            arm: {
                "stratum_id": arm,
                "outcome_ref": arm,
                "factor_id": "arm",
                "factor_level_id": arm,
                "condition_id": arm,
                "output_count": replicates,
            }
            for arm in outcomes
        },
        "output_bound": replicates * len(outcomes),
    }


def control(role="randomization", entropy=None):
    seed = {"kind": "public-seed", "encoding": "hex-fixed-width", "value": hashlib.sha256(b"cases").hexdigest()}
    return {
        "control_id": "root",
        "role": role,
        "executable_binding": {
            "profile_ref": {
                "ref_kind": "profile",
                "ref_id": "blake3-xof-v1",
                "ref_version": "random-stream-profile/v1",
            },
            "namespace": "reference-cases",
            "root_entropy": entropy or seed,
        },
    }


def run_plan_of(policies, **fields):
    plan = {"selection_policies": {policy["policy_id"]: policy for policy in policies}}
    if any(policy["kind"] == "sample" for policy in policies):
        plan["stochastic_controls"] = [control()]
    return {**plan, **fields}


def runs(count, *policies, **run_plan):
    """Design without conditions."""
    return {"run_plan": run_plan_of(policies, target_run_count=count, **run_plan)}


def arms(names, replicates, *policies, **run_plan):
    """Design with one condition per name."""
    allocation = {
        "allocation_unit": "run",
        "allocation_method": "balanced",
        "replication_policy": "independent",
        "compared_conditions": list(names),
        "target_runs_per_condition": replicates,
        "condition_assignments": {
            name: {
                "condition_id": name,
                "factor_levels": {"arm": name},
                "required_refs": [{"ref_kind": "profile", "ref_id": f"arm.{name}"}],
            }
            for name in names
        },
    }
    return {
        "factors": {"arm": {"name": "Arm", "factor_kind": "treatment", "levels": list(names)}},
        "run_plan": run_plan_of(policies, allocation=allocation, **run_plan),
    }


def _value_type(value):
    return {bool: "boolean", int: "integer", float: "number", str: "string"}[type(value)]


def scenario_binding(family_name, point, value, target_id=None):
    return {
        "target": {
            "plane": "scenario",
            "scenario_family_id": family_name,
            "variation_point_id": point,
            "target_id": target_id or f"variables.{point}",
        },
        "value_type": _value_type(value),
        "value": literal(value),
        "owner": SDL_OWNER,
    }


def participant_manifest():
    return c.ParticipantImplementationManifestModel.model_validate(
        fixture("participant-implementation-manifest/participant-implementation-manifest-v1/valid/reference.json")
    )


def participant_binding(target_id, value_type, value):
    manifest = participant_manifest()
    return {
        "target": {
            "plane": "participant-implementation",
            "participant_address": BLUE,
            "implementation_name": manifest.identity.name,
            "implementation_version": manifest.identity.version,
            "manifest_version": manifest.schema_version,
            "target_id": target_id,
        },
        "value_type": value_type,
        "value": value,
        "owner": manifest.configuration_registry.owner.model_dump(mode="json"),
    }


def factorial(level_bindings, replicates, **run_plan):
    """`level_bindings` maps factor -> level -> list of bindings."""
    cells = 1
    for levels in level_bindings.values():
        cells *= len(levels)
    return {
        "factors": {
            name: {"name": name, "factor_kind": "treatment", "levels": list(levels)}
            for name, levels in level_bindings.items()
        },
        "factorial_design": {
            "profile": "factorial-bindings-v1",
            "factor_ids": list(level_bindings),
            "level_bindings": level_bindings,
            "target_runs_per_condition": replicates,
            "condition_bound": cells,
        },
        "run_plan": run_plan,
    }


def levels_of(document, *points):
    """One factor per named enum parameter point, one level per value."""
    return {
        point: {
            str(value).lower(): [scenario_binding(document["name"], point, value)]
            for value in document["variation_points"][point]["domain"]["values"]
        }
        for point in points
    }


def described(design, binding, values):
    """Give a design from arms() one descriptor "bind-<arm>" per condition."""
    design["binding_semantics"] = "explicit-required"
    design["binding_descriptors"] = {
        "descriptors": [
            {
                "binding_id": f"bind-{arm}",
                "source_factor_id": "arm",
                "source_factor_level_id": arm,
                "source_condition_id": arm,
                **binding(value),
            }
            for arm, value in values.items()
        ]
    }
    return design


SHUFFLED = {
    "stochastic_controls": [control()],
    "allocation_policy": {
        "kind": "randomized",
        "policy_id": "shuffle",
        "algorithm_profile": "fisher-yates-allocation-v1",
        "stochastic_control_ref": "root",
    },
}
