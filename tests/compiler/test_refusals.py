"""Each check, by tampering with a good request. The reference must give the same code and address."""

import dataclasses
from functools import cache, partialmethod

import pytest
from raes import parse_sdl
from raes_contracts import contracts as c

from aces_compiler import Coordinate, RandomStream, compile_part, compile_plan, merge_parts
from testkit.compiler.building import build, digest, ours, reference, scaled, scaled_sampled
from testkit.compiler.designs import (
    SHUFFLED,
    arms,
    control,
    crossed,
    described,
    every,
    factorial,
    fixed,
    levels_of,
    literal,
    member,
    participant_binding,
    product,
    run_plan_of,
    runs,
    sample,
    scenario_binding,
    stratified,
    subset,
)
from testkit.compiler.documents import envelope_model
from testkit.compiler.families import RED, STEPS, enum, interval, structured, tiny, with_system

WRONG = "sha256:" + "0" * 64
BACKEND = ("backend", "stub", "0.3.0", "backend-manifest/v2")
PROCESSOR = ("processor", "raes-reference-processor", "0.2.0", "processor-manifest/v2")
SECRET = {"kind": "secret-reference", "reference_id": "vault.hunter2"}


def blue(mode="fast"):
    return [
        participant_binding("mode", "string", literal(mode)),
        participant_binding("credentials.api", "string", SECRET),
    ]


@cache
def good():
    document = tiny(red=("string", enum("sleep")))
    return build(
        document,
        factorial({**levels_of(document, "red"), "blue": {"one": blue()}}, 1),
        participant=True,
        processor=True,
    )


def edited(holder, path, value):
    """A copy with one value replaced, unvalidated. The path is dotted text, or a tuple of names, keys and indices."""
    step, *rest = path.split(".") if isinstance(path, str) else path
    if isinstance(holder, list):
        return [
            (edited(each, rest, value) if rest else value) if n == int(step) else each for n, each in enumerate(holder)
        ]
    if isinstance(holder, dict):
        return {**holder, step: edited(holder[step], rest, value) if rest else value}
    change = {step: edited(getattr(holder, step), rest, value) if rest else value}
    return (
        dataclasses.replace(holder, **change) if dataclasses.is_dataclass(holder) else holder.model_copy(update=change)
    )


def tampered(path, value):
    return edited(good(), path, value)


def with_experiment_edit(request, path, value):
    return request.with_experiment(edited(request.experiment, path, value))


def with_intent(request=None, **intent):
    return with_experiment_edit(request or good(), "apparatus_intent", c.ExperimentApparatusConstraintModel(**intent))


def manifest_ref(kind, name, version, schema):
    subject = {"ref_kind": kind, "ref_id": name, "ref_version": version}
    return {"ref_kind": "manifest", "ref_id": name, "ref_version": schema, "subject_ref": subject}


def allowing(*keys, request=None):
    refs = [manifest_ref(*key) for key in keys]
    allowed = {f"allowed_{key[0]}_refs": [ref["subject_ref"]] for key, ref in zip(keys, refs, strict=True)}
    return with_intent(request, required_manifest_refs=refs, **allowed)


def with_repinned_manifest(key, path, value):
    request = tampered(("apparatus_manifests", key, *path.split(".")), value)
    place = list(request.apparatus_manifests).index(key)
    return edited(request, f"apparatus.manifest_refs.{place}.ref_digest", digest(request.apparatus_manifests[key]))


def with_repinned_task(path, value):
    request = tampered(f"task.{path}", value)
    return edited(request, "input_refs.task_digest", digest(request.task))


def with_second_capture_spec():
    spec = edited(good().capture_specs["capture"], "capture_spec_id", "second")
    named, pinned = good().experiment.capture_spec_refs[0], good().input_refs.capture_spec_refs[0]
    request = with_experiment_edit(good(), "capture_spec_refs", [named, edited(named, "ref_id", "second")])
    pin = pinned.model_copy(update={"ref_id": "second", "ref_digest": digest(spec)})
    return edited(edited(request, "input_refs.capture_spec_refs", [pinned, pin]), "capture_specs.second", spec)


def participant_edit(path, value):
    return tampered(("participant_manifests", *good().participant_manifests, *path.split(".")), value)


def two_points(*policies, count=3, **options):
    return build(tiny(red=RED, steps=STEPS), runs(count, *policies), **options)


def sampled(**run_plan):
    return build(tiny(red=RED), runs(2, sample("red", 2), **run_plan))


def strata():
    return build(tiny(red=RED), arms(["a", "b"], 2, stratified("red", dict.fromkeys("ab", literal("sleep")), 2)))


def one_factor(*levels, document=None, **options):
    named = {f"level-{number}": bindings for number, bindings in enumerate(levels)}
    return build(document or tiny(red=RED), factorial({"factor": named}, 1), **options)


def red(value="sleep", **changes):
    return {**scenario_binding("tiny", "red", value), **changes}


def one(value):
    return {**scenario_binding("tiny", "x", value), "value_type": "number"}


def constrained():
    document = structured("drop-host", "login-host", "tools", constrained=True)
    return build(
        document, runs(2, every("drop-host", 2), fixed("login-host", member("west")), fixed("tools", subset("logger")))
    )


def conflicting():
    east = fixed("drop-ref", {"kind": "reference", "reference_id": "east"})
    return build(structured("drop-host", "drop-ref"), runs(1, fixed("drop-host", member("west")), east))


def mismatched_binding():
    design = arms(["a"], 1, fixed("red", literal("sleep"), binding_descriptor_refs=["bind-a"]))
    return build(tiny(red=RED), described(design, red, {"a": "meander"}))


def outside_envelope():
    return build(with_system("linux", "windows"), runs(2, every("system", 2)), linux_only_host="box")


def three_participants():
    """Each condition sets one participant and records the defaults of the others."""
    addresses = [f"participants.{name}" for name in "abc"]
    levels = [[edited(each, "target.participant_address", address) for each in blue()] for address in addresses]
    request = one_factor(*levels, document=tiny(), participant=True, limits={"max_bindings_per_entry": 2})
    ((key, manifest),), (pin,) = request.participant_manifests.items(), request.apparatus.participant_manifest_refs
    request = edited(request, "participant_manifests", {(address, *key[1:]): manifest for address in addresses})
    pins = [edited(pin, "participant_address", address) for address in addresses]
    return edited(request, "apparatus.participant_manifest_refs", pins)


class Objector:
    def validate_and_normalize(self, configuration):
        raise ValueError(f"will not take {configuration}")


GOVERNED = {"kind": "governed-reference", "reference_id": "vault.hunter2", "reference_version": "1"}
BOTH = (every("red", 3), every("steps", 3))
CONTROL = "run_plan.stochastic_controls.0.executable_binding"
STRATA = "run_plan.selection_policies.strata-red.strata"

# A key is the code, then a colon and a word if several cases share it.
CASES = {
    "scenario-family-ref-mismatch": lambda: tampered("family.description", "edited"),
    "scenario-family-ref-mismatch:id": lambda: tampered("input_refs.scenario_family_ref.ref_id", "other"),
    "authoring-input-ref-mismatch": lambda: tampered("experiment.title", "edited"),
    "authoring-input-ref-mismatch:version": lambda: tampered("input_refs.authoring_input_ref.ref_version", "2"),
    "task-ref-mismatch": lambda: tampered("task.title", "edited"),
    "task-ref-mismatch:experiment": lambda: with_experiment_edit(good(), "task_ref.ref_id", "other"),
    "binding-set-ref-mismatch": lambda: tampered("input_refs.binding_descriptor_set_ref.ref_digest", WRONG),
    "binding-set-ref-unexpected": lambda: edited(
        sampled(), "input_refs.binding_descriptor_set_ref", good().input_refs.binding_descriptor_set_ref
    ),
    "capture-spec-payload-mismatch": lambda: tampered("capture_specs", {}),
    "capture-spec-ref-mismatch": lambda: tampered("capture_specs.capture.title", "edited"),
    "capture-requirement-ambiguous": with_second_capture_spec,
    "task-capture-requirement-missing": lambda: with_repinned_task(
        "evaluation_protocol.observation_requirements.0.ref_id", "other"
    ),
    "realization-envelope-ref-mismatch": lambda: tampered("realization_envelope", envelope_model("box")),
    "referenced-input-payload-required": lambda: tampered(
        "input_refs.study_ref", c.ExperimentReferenceModel(ref_kind="study", ref_id="study")
    ),
    "apparatus-manifest-reference-invalid": lambda: tampered("apparatus.manifest_refs.0.subject_ref", None),
    "apparatus-manifest-duplicate": lambda: tampered("apparatus.manifest_refs.1", good().apparatus.manifest_refs[0]),
    "apparatus-manifest-payload-missing": lambda: tampered("apparatus_manifests", {}),
    "apparatus-manifest-identity-mismatch:kind": lambda: tampered(
        ("apparatus_manifests", BACKEND), good().apparatus_manifests[PROCESSOR]
    ),
    "apparatus-manifest-identity-mismatch:id": lambda: tampered("apparatus.manifest_refs.0.ref_id", "other"),
    "apparatus-manifest-identity-mismatch:version": lambda: with_repinned_manifest(BACKEND, "identity.version", "9"),
    "apparatus-manifest-digest-mismatch": lambda: tampered(
        ("apparatus_manifests", BACKEND, "capabilities", "provisioner", "max_total_nodes"), 99
    ),
    "apparatus-envelope-unsupported": lambda: with_repinned_manifest(
        BACKEND, "realization_envelope", envelope_model("box").identity
    ),
    "apparatus-envelope-unsupported:no backend": lambda: tampered(
        "apparatus.manifest_refs", good().apparatus.manifest_refs[1:]
    ),
    "apparatus-capability-unproven": lambda: tampered("apparatus.capability_refs", ["time-travel"]),
    "apparatus-capability-missing": lambda: with_intent(required_capabilities=["workflow-results"]),
    "apparatus-compatibility-rejected": lambda: with_repinned_manifest(PROCESSOR, "compatibility.backends", ["other"]),
    "apparatus-identity-not-allowed:backend": lambda: allowing(PROCESSOR, ("backend", "stub", "9", BACKEND[3])),
    "apparatus-identity-not-allowed:processor": lambda: allowing(BACKEND, ("processor", *BACKEND[1:3], PROCESSOR[3])),
    "apparatus-identity-not-allowed:absent": lambda: allowing(PROCESSOR, request=sampled()),
    "apparatus-manifest-missing": lambda: with_intent(
        required_manifest_refs=[{**manifest_ref(*BACKEND), "ref_digest": WRONG}]
    ),
    "participant-manifest-payload-missing": lambda: tampered("participant_manifests", {}),
    "participant-manifest-identity-mismatch": lambda: participant_edit("identity.version", "9"),
    "participant-manifest-digest-mismatch": lambda: participant_edit("configuration_registry", None),
    "selection-intent-rejected": lambda: build(tiny(red=RED), runs(1, fixed("red", literal("hunter2")))),
    "selection-intent-rejected:huge": lambda: build(tiny(n=("integer", interval(0, 10**15))), runs(2, sample("n", 2))),
    "coordinate-set-empty": lambda: with_experiment_edit(build(tiny(), runs(1)), "run_plan.target_run_count", 0),
    "coordinate-limit-exceeded": lambda: build(tiny(), runs(10**12)),
    "domain-limit-exceeded": lambda: build(tiny(n=("integer", interval(0, 10_000))), runs(2, sample("n", 2))),
    "product-limit-exceeded": lambda: two_points(*crossed(*BOTH), count=9, limits={"max_product_outputs": 8}),
    "product-limit-exceeded:factorial": lambda: scaled(9, family=tiny, limits={"max_product_outputs": 8}),
    "binding-limit-exceeded": lambda: tampered("limits.max_bindings_per_entry", 2),
    "participant-configuration-limit-exceeded": three_participants,
    "plan-byte-limit-exceeded": lambda: tampered("limits.max_plan_bytes", len(ours(good())) - 1),
    "policy-roots-ambiguous": lambda: two_points(every("red", 3), sample("steps", 3)),
    "policy-cardinality-mismatch": lambda: two_points(*crossed(*BOTH), count=18),
    "product-child-unsupported": lambda: two_points(*crossed(fixed("red", literal("sleep")), sample("steps", 3))),
    "point-selected-multiple-times": lambda: two_points(every("red", 3), fixed("red", literal("sleep"))),
    "point-selected-multiple-times:shared child": lambda: two_points(
        *crossed(*BOTH), product("twice", BOTH[0], product("cross", *BOTH)), count=27
    ),
    "variation-points-uncovered": lambda: two_points(every("red", 3)),
    "variation-points-uncovered:factorial": lambda: one_factor([red()], document=tiny(red=RED, steps=STEPS)),
    "stratum-coordinate-missing": lambda: with_experiment_edit(strata(), STRATA, {}),
    "stratum-cardinality-mismatch": lambda: with_experiment_edit(strata(), f"{STRATA}.a.output_count", 3),
    "sample-control-unresolved": lambda: with_experiment_edit(sampled(), CONTROL, None),
    "sample-profile-mismatch": lambda: with_experiment_edit(sampled(), f"{CONTROL}.profile_ref.ref_version", "v0"),
    "governed-entropy-resolver-required": lambda: sampled(stochastic_controls=[control(entropy=GOVERNED)]),
    "factorial-selection-conflict": lambda: scaled(9, family=tiny, **run_plan_of([sample("steps", 9)])),
    "factorial-scenario-value-unsupported": lambda: one_factor([{**red(), "value": SECRET}]),
    "factorial-conditions-indistinguishable": lambda: one_factor(
        [one(1)], [one(1.0)], document=tiny(x=("number", enum(1, 1.0)))
    ),
    "factorial-conditions-indistinguishable:default": lambda: one_factor(
        blue(),
        [*blue(), participant_binding("temperature", "number", literal(0.25))],
        document=tiny(),
        participant=True,
    ),
    "binding-target-rejected": lambda: one_factor([scenario_binding("tiny", "red", "sleep", "variables.other")]),
    "binding-target-rejected:secret in clear": lambda: one_factor(
        [red(), participant_binding("credentials.api", "string", literal("hunter2"))], participant=True
    ),
    "binding-selection-mismatch": mismatched_binding,
    "participant-configuration-rejected": lambda: one_factor([red(), blue("hunter2")[0]], participant=True),
    "participant-configuration-rejected:validator": lambda: tampered(
        "participant_configuration_validators", {("reference-participant-configuration", "1"): Objector()}
    ),
    "selected-scenario-rejected:domain": lambda: one_factor([red("hunter2")]),
    "selected-scenario-rejected:constraint": constrained,
    "selected-scenario-rejected:conflict": conflicting,
    "selected-scenario-rejected:invalid": lambda: build(with_system("hunter2 os"), runs(1, every("system", 1))),
    "realization-envelope-membership-rejected": outside_envelope,
    "entry-invalid": lambda: tampered("execution_authority.attempt_timeout_seconds", 0),
    "capture.offer-missing": lambda: build(tiny(), runs(2), offers=False),
}


@pytest.mark.parametrize("name", CASES)
def test_tampered_request_is_refused_as_by_the_reference(name):
    request, code = CASES[name](), name.partition(":")[0]
    result = compile_plan(request)
    assert result.plan is None
    (found,) = result.diagnostics
    assert found.code == (code if "." in code else f"trial-compiler.{code}")
    assert [(found.code, found.address)] == reference(request)
    assert not [value for value in ("hunter2", "sleep", "meander", "windows", "east", "west") if value in repr(found)]


def test_the_untampered_request_compiles_with_every_claim_that_is_true():
    request = allowing(BACKEND, PROCESSOR, request=tampered("limits.max_plan_bytes", 10**6))
    request = edited(request, "apparatus.capability_refs", ["workflow-results", "planning", "operation-status-v1"])
    request = edited(request, "limits.max_plan_bytes", len(ours(request)))
    assert isinstance(ours(request), bytes)
    assert ours(request) == reference(request)


@pytest.mark.parametrize(
    ("make", "policy", "coordinate", "cause"),
    [
        (constrained, "all-drop-host", Coordinate(None, 1), "point 'drop-host' breaks its `requires`"),
        (conflicting, None, Coordinate(None, 1), "different values to one target"),
        (outside_envelope, "all-system", Coordinate(None, 2), "nodes.box.os"),
        (mismatched_binding, "fix-red", Coordinate("a", 1), "point 'red'"),
        (CASES["selection-intent-rejected"], "fix-red", None, "in its domain"),
    ],
)
def test_a_diagnostic_names_its_policy_trial_and_cause(make, policy, coordinate, cause):
    (found,) = compile_plan(make()).diagnostics
    assert (found.policy_id, found.coordinate) == (policy, coordinate)
    assert all(str(part) in str(found) for part in (found.code, found.address, policy, coordinate, cause) if part)


def test_capture_faults_are_all_listed_in_order_up_to_the_limit():
    request = good()
    spec = edited(request.capture_specs["capture"], "capture_requirements.history.capture_kind", "log")
    spec = edited(spec, "capture_requirements.history.expected_media_types", ["text/plain"])
    request = edited(
        edited(request, "capture_specs.capture", spec), "input_refs.capture_spec_refs.0.ref_digest", digest(spec)
    )
    expected = reference(request)
    assert len(expected) == 2
    assert ours(request) == expected == sorted(expected)
    assert ours(edited(request, "limits.max_diagnostics", 1)) == expected[:1]


def test_a_draw_that_runs_out_of_attempts_refuses_the_plan(monkeypatch):
    """No known seed exhausts 32 attempts, so allow one, of which nearly half are rejected."""
    monkeypatch.setattr(RandomStream, "draw", partialmethod(RandomStream.draw, attempts=1))
    request = build(tiny(n=("integer", interval(0, 128))), runs(12, sample("n", 12)))
    assert ours(request) == [("trial-compiler.sample-rejection-exhausted", "/run_plan/selection_policies/draw-n")]


def test_an_envelope_edited_under_its_old_digest_is_refused():
    request = edited(outside_envelope(), "realization_envelope.expression", envelope_model().expression)
    assert ours(request) == [("trial-compiler.realization-envelope-ref-mismatch", "/apparatus/realization_envelope")]


def test_a_manifest_that_breaks_its_contract_proves_no_capability():
    request = with_repinned_manifest(PROCESSOR, "supported_contract_versions", ["time-travel"])
    request = edited(request, "apparatus.capability_refs", ["time-travel"])
    assert ours(request) == [("trial-compiler.input-invalid", "/apparatus/manifest_refs")]


@pytest.mark.parametrize("field", ["realization_assignments", "mixed_profiles", "source_plans"])
def test_mixed_composition_is_refused_by_name(field):
    assert ours(tampered(field, {"any": object()})) == [("trial-compiler.mixed-composition-unsupported", f"/{field}")]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: build(tiny(), runs(10**6), limits={"max_coordinates": 10**7}), "999,999 replicates"),
        (lambda: build(tiny(), runs(10_001, **SHUFFLED), limits={"max_coordinates": 10**7}), "10,000 trials"),
        (lambda: build(tiny(), arms(["Not An Id"], 1)), "'Not An Id' is not an id"),
        (lambda: scaled_sampled(999_999, family=tiny, limits={"max_coordinates": 10**6}), "would be at least"),
        (lambda: tampered("family", parse_sdl("name: tiny", skip_semantic_validation=True)), "semantic validation"),
    ],
)
def test_a_limit_of_the_format_is_named(make, words):
    (found,) = compile_plan(make()).diagnostics
    assert words in found.message


@pytest.mark.parametrize("junk", [None, "hunter2", 7])
def test_a_request_holding_junk_gives_diagnostics_and_no_exception(junk):
    needed = ("family", "experiment", "task", "input_refs", "apparatus", "realization_envelope", "execution_authority")
    for request in (junk, *(tampered(field, junk) for field in (*needed, "apparatus_manifests", "limits"))):
        result = compile_plan(request)
        assert result.plan is None
        assert result.diagnostics
        assert "hunter2" not in repr(result)


@pytest.mark.parametrize(
    ("path", "value", "address"),
    [("limits.max_coordinates", "many", "/limits"), ("capture_specs", None, "/capture_specs"), ("task", 7, "/task")],
)
def test_the_field_that_breaks_its_contract_is_named(path, value, address):
    assert ours(tampered(path, value)) == [("trial-compiler.input-invalid", address)]


@pytest.mark.parametrize("bug", [KeyError, TypeError, ValueError])
@pytest.mark.parametrize("place", ["identity.plan_id", "bindings.Binder.bind", "plan.Trials.entry"])
def test_a_bug_of_the_compilers_is_raised_and_not_blamed_on_the_request(monkeypatch, place, bug):
    def broken(*_, **__):
        raise bug("ours")

    request = good()
    parts = [compile_part(request, [0]).part, compile_part(request, range(1, len(compile_plan(request).plan))).part]
    monkeypatch.setattr(f"aces_compiler.{place}", broken)
    calls = [lambda: compile_part(request, [0]), lambda: merge_parts(request, parts)]
    for call in calls if place.startswith("plan") else [*calls, lambda: compile_plan(request)]:
        with pytest.raises(bug, match="ours"):
            call()
