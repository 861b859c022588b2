"""The published random stream `blake3-xof-v1`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from blake3 import blake3

from aces_compiler.canonical import canonical
from aces_compiler.coordinates import MAX_REPLICATES, Coordinate

PROFILE_ID = "blake3-xof-v1"
PROFILE_VERSION = "random-stream-profile/v1"
PURPOSES = (
    "condition-assignment",
    "sampling-selection",
    "scheduler-tiebreak",
    "agent-policy",
    "observation-noise",
    "other",
)
MAX_ATTEMPTS = 32
BLOCK_BYTES = 32

is_portable_id = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}").fullmatch


class StreamExhausted(ValueError):
    """Every attempt of a draw was rejected. With the default attempts, the chance is below 2**-32."""


class Draw(NamedTuple):
    value: int
    rejections: int


@dataclass(frozen=True, kw_only=True)
class StreamAddress:
    """What a draw is for. Ids are 1 to 64 of `a-z`, `0-9`, `_` and `-`, and start with a letter or digit.

    Args:
        namespace: The id that keeps one experiment's draws from another's.
        policy_id: The selection policy that draws.
        point_id: The variation point that it draws for.
        purpose: One of ACES's purposes, such as `"sampling-selection"`.
        condition_id: The trial's condition. Leave out this and the next two if the draw must not depend on them.
        block_id: The trial's block.
        replicate: The trial's replicate, from 1.
        local_coordinate: Numbers the draws that share everything else.
    """

    namespace: str
    policy_id: str
    point_id: str
    purpose: str = "other"
    condition_id: str | None = None
    block_id: str | None = None
    replicate: int | None = None
    local_coordinate: int = 0

    def __post_init__(self) -> None:
        for name in ("namespace", "policy_id", "point_id", "condition_id", "block_id"):
            value = getattr(self, name)
            if value is not None and not is_portable_id(value):
                raise ValueError(f"{name} {value!r} is not an id: use 1 to 64 of a-z, 0-9, '_' and '-'")
        if self.purpose not in PURPOSES:
            raise ValueError(f"purpose {self.purpose!r} is not one of {', '.join(PURPOSES)}")
        if self.replicate is not None and not 1 <= self.replicate <= MAX_REPLICATES:
            raise ValueError(f"replicate must be from 1 to {MAX_REPLICATES}, not {self.replicate}")
        if self.local_coordinate < 0:
            raise ValueError(f"local_coordinate must not be negative, not {self.local_coordinate}")

    def __bytes__(self) -> bytes:
        return next(self.encoded([self.local_coordinate]))

    def encoded(self, local_coordinates: Iterable[int]) -> Iterator[bytes]:
        """Yield its canonical bytes at each of `local_coordinates`. Encoding is slow, so the rest is encoded once."""
        replicate_id = None if self.replicate is None else Coordinate(None, self.replicate).replicate_id
        coordinate = {"condition_id": self.condition_id, "block_id": self.block_id, "replicate_id": replicate_id}
        later_keys = {
            "namespace": self.namespace,
            "trial_coordinate": {key: value for key, value in coordinate.items() if value is not None},
            "selection_policy_id": self.policy_id,
            "variation_point_id": self.point_id,
        }
        head, tail = canonical({"draw_purpose": self.purpose})[:-1], canonical(later_keys)[1:]
        return (b'%b,"local_coordinate":%d,%b' % (head, number, tail) for number in local_coordinates)


class RandomStream:
    """Random integers that depend on a 32-byte `root_seed` and an address, and on no earlier draw.

    >>> address = StreamAddress(
    ...     namespace="demo", policy_id="simulator-seed", point_id="simulator-seed", condition_id="a", replicate=1
    ... )
    >>> RandomStream(bytes(32)).integer(address, below=2**32)
    1350879429
    """

    def __init__(self, root_seed: bytes) -> None:
        if len(root_seed) != 32:
            raise ValueError(f"the root seed must be 32 bytes, not {len(root_seed)}")
        self.key = blake3(root_seed, derive_key_context=f"raes-random-stream-v1|profile={PROFILE_ID}").digest()

    def integer(self, address: StreamAddress, below: int) -> int:
        """Return the uniform integer in `range(below)` at this `address`."""
        return self.draw(bytes(address), below, local_coordinate=address.local_coordinate).value

    def integers(self, address: StreamAddress, local_coordinates: Sequence[int], below: int) -> list[int]:
        """Return a uniform integer in `range(below)` for `address` at each of `local_coordinates`."""
        pairs = zip(address.encoded(local_coordinates), local_coordinates, strict=True)
        return [self.draw(encoded, below, local_coordinate=number).value for encoded, number in pairs]

    def draw(self, address: bytes, below: int, *, local_coordinate: int = 0, attempts: int = MAX_ATTEMPTS) -> Draw:
        """Draw as `integer` does, and also return the count of rejected attempts.

        Args:
            address: The canonical bytes of any kind of address.
            below: The end of the range.
            local_coordinate: The one in the address.
            attempts: How many to make before raising StreamExhausted.
        """
        if below < 1:
            raise ValueError(f"cannot draw an integer below {below}")
        width = max(1, ((below - 1).bit_length() + 7) // 8)
        unbiased = 256**width // below * below
        output = blake3(address, key=self.key)
        for attempt in range(attempts):
            candidate = int.from_bytes(output.digest(width, seek=local_coordinate * BLOCK_BYTES + attempt * width))
            if candidate < unbiased:
                return Draw(candidate % below, attempt)
        raise StreamExhausted(f"all {attempts} attempts to draw an integer were rejected")
