"""The shuffled dispatch order `fisher-yates-allocation-v1`."""

from collections.abc import Iterable
from typing import Any

from aces_compiler.canonical import canonical
from aces_compiler.stream import RandomStream

MAX_SHUFFLED_TRIALS = 10_000


def shuffled_allocation(policy: Any, control: Any, entry_ids: Iterable[str]) -> dict[str, Any]:
    """Return a plan's `allocation`, from the JSON of its policy and control and its entry ids in canonical order."""
    binding = control["executable_binding"]
    stream = RandomStream(bytes.fromhex(binding["root_entropy"]["value"]))
    order = list(entry_ids)
    draws = []
    for slot in range(len(order) - 1):
        address = {
            "address_profile": "allocation-address-v1",
            "namespace": binding["namespace"],
            "allocation_policy_id": policy["policy_id"],
            "draw_purpose": "condition-assignment",
            "slot": slot,
            "local_coordinate": 0,
        }
        last = len(order) - 1 - slot
        chosen, rejections = stream.draw(canonical(address), last + 1)
        order[last], order[chosen] = order[chosen], order[last]
        draws.append({"address": address, "value": chosen, "rejection_attempts": rejections})
    return {"policy": policy, "entry_order": order, "draws": draws}
