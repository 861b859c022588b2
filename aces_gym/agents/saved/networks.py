"""The two forms of a trained policy. Each is written once, for NumPy and for torch.

A form takes ``layer(name, inputs, size, relu)``, which applies a dense layer, and the array library. It gives the
actions' logits, and a summary of the observation from which a critic can start.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Literal

from aces_gym.envs import Link

Form = Literal["flat", "shared"]
Layer = Callable[[str, Any, int, bool], Any]


def flat(layer: Layer, xp: ModuleType, observations: Any, width: int, actions: int) -> tuple[Any, Any]:
    """For one network: two hidden layers over its bits."""
    hidden = layer("second", layer("first", observations, width, True), width, True)
    return layer("actions", hidden, actions, False), hidden


def shared(layer: Layer, xp: ModuleType, graph: Any, width: int, actions: int) -> tuple[Any, Any]:
    """For any network: all hosts have the same weights. Each also sees the hosts that lead to it, and the whole."""
    hosts, slots = graph["hosts"], graph["hosts"].shape[1]
    own = layer("host", hosts, width, True) * graph["present"][..., None]
    routes = xp.asarray((graph["links"] & int(Link.REVEALS | Link.REVEALS_SUBNET)).clip(max=1), dtype=own.dtype)
    before = xp.swapaxes(routes, 1, 2) @ own / routes.sum(1).clip(min=1)[..., None]
    whole = layer("whole", xp.amax(own, 1), width, True)
    mixed = layer("own", own, width, False) + layer("before", before, width, False)
    mixed = (mixed + layer("context", whole, width, False)[:, None]).clip(min=0)
    by_verb = xp.swapaxes(layer("verbs", mixed, (actions - 1) // slots, False), 1, 2).reshape(len(hosts), -1)
    return xp.concatenate([layer("sleep", whole, 1, False), by_verb], 1), whole


FORMS = {"flat": flat, "shared": shared}
