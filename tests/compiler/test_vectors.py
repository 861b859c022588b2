"""The test vectors that ship in raes, and our encoders against the libraries that define them."""

import hashlib
import json

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st
from raes_contracts import random_stream_engine as engine
from raes_contracts.contracts import StreamAddressModel

from aces_compiler import Coordinate, RandomStream, StreamAddress, StreamExhausted
from aces_compiler.canonical import Slot, canonical, template
from aces_compiler.identity import IdMaker, id_template
from aces_compiler.stream import PURPOSES
from testkit.compiler.documents import FIXTURES, fixture

STREAM_VECTORS = sorted((FIXTURES / "random-stream-vectors/blake3-xof-v1").glob("*.json"))
IDENTITY_VECTORS = fixture("plans/trial-compiler-v1/identity-vectors.json")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

scalars = st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text()
scalars |= st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.0, -0.0, 1e-5, 1e16, "%s", "%(x)b"])
keys = st.text(max_size=3) | st.sampled_from(["\uff5e", "\U0001f600", "%"])
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)


def test_every_published_vector_is_found():
    assert (len(STREAM_VECTORS), len(IDENTITY_VECTORS["identities"])) == (6, 4)


@pytest.mark.parametrize("path", STREAM_VECTORS, ids=lambda path: path.stem)
def test_stream_vector(path):
    vector = json.loads(path.read_bytes())
    stream = RandomStream(bytes.fromhex(vector["root_entropy"]["value"]))
    address, local = canonical(vector["address"]), vector["address"]["local_coordinate"]
    assert stream.key.hex() == vector["stream_key_hex"]
    assert address.hex() == vector["address_canonical_bytes_hex"]
    assert stream.draw(address, 2**256, local_coordinate=local).value == int(vector["raw_block_hex"], 16)

    if case := vector.get("transform"):
        below, attempts = case["maximum"] - case["minimum"] + 1, case["max_rejection_attempts"]
        if case["expected_rejection_exhausted"]:
            with pytest.raises(StreamExhausted):
                stream.draw(address, below, local_coordinate=local, attempts=attempts)
        else:
            expected = (int(case["outcome"]["value"]) - case["minimum"], case["expected_rejection_attempts"])
            assert stream.draw(address, below, local_coordinate=local, attempts=attempts) == expected


def test_identity_vectors():
    for vector in IDENTITY_VECTORS["identities"]:
        material = id_template(vector["kind"], vector["projection"]) % {}
        assert f"{vector['kind']}-{hashlib.sha256(material).hexdigest()}" == vector["expected"]
    for vector in IDENTITY_VECTORS["coordinates"]:
        coordinate = Coordinate(vector.get("condition_id"), vector["replicate_ordinal"])
        assert coordinate.hashed_form() == rfc8785.dumps(vector["expected_projection"])

    expected = {vector["kind"]: vector["expected"].encode() for vector in IDENTITY_VECTORS["identities"]}
    ids = IdMaker("trial-plan-fixture", {})(Coordinate("alpha", 12))
    assert (ids.entry, ids.run) == (expected["trial-entry"], expected["archival-run"])


@seeded
@given(
    seed=st.binary(min_size=32, max_size=32),
    below=st.integers(1, 2**64) | st.sampled_from([1, 129, 256, 257, 2**53]),
    purpose=st.sampled_from(PURPOSES),
    condition=st.sampled_from([None, "a"]),
    replicate=st.sampled_from([None, 1, 999_999]),
    local=st.integers(0, 10**9),
)
def test_stream_draws_what_raes_draws(seed, below, purpose, condition, replicate, local):
    theirs = engine.draw_bounded_integer(
        profile_id="blake3-xof-v1",
        stream_key=engine.derive_stream_key(profile_id="blake3-xof-v1", root_entropy=seed),
        address=StreamAddressModel(
            namespace="n",
            trial_coordinate={"condition_id": condition, "replicate_id": replicate and f"replicate-{replicate:06}"},
            selection_policy_id="p",
            variation_point_id="v",
            draw_purpose=purpose,
            local_coordinate=local,
        ),
        minimum=0,
        maximum=below - 1,
        max_rejection_attempts=32,
    )
    trial = {"condition_id": condition, "replicate": replicate, "local_coordinate": local}
    address = StreamAddress(namespace="n", policy_id="p", point_id="v", purpose=purpose, **trial)
    assert RandomStream(seed).integer(address, below) == theirs.value


@pytest.mark.parametrize(
    "bad", [{"namespace": "Bad"}, {"point_id": "a\n"}, {"purpose": "fun"}, {"replicate": 0}, {"local_coordinate": -1}]
)
def test_an_address_that_raes_would_refuse_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        StreamAddress(**{"namespace": "n", "policy_id": "p", "point_id": "v", **bad})


@seeded
@given(documents)
@pytest.mark.slow
def test_canonical_bytes_and_templates_are_rfc_8785(document):
    assert canonical(document) == rfc8785.dumps(document)
    filled = template({"fixed": document, "%(x)b": Slot("x")}) % {b"x": canonical(document)}
    assert filled == rfc8785.dumps({"fixed": document, "%(x)b": document})
