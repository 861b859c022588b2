"""The forms of a trained policy. Each is written once, for NumPy and for torch.

A form takes ``layer(name, inputs, size, relu)``, which applies a dense layer, and the array library. It gives the
actions' logits, and the features from which a critic can start. A recurrent one also takes and gives its state.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Literal

from aces_gym.envs import Link

Form = Literal["flat", "recurrent", "shortlist", "shared"]
Layer = Callable[[str, Any, int, bool], Any]


def rectified(xp: ModuleType, values: Any) -> Any:
    """ReLU, in place. ``clip`` is slow in both libraries, and NumPy is five times as fast with zeros as with 0."""
    return values.relu_() if hasattr(values, "relu_") else xp.maximum(values, xp.zeros_like(values), out=values)


def flat(layer: Layer, xp: ModuleType, observations: Any, width: int, actions: int) -> tuple[Any, Any]:
    """For one network: two hidden layers over its bits."""
    hidden = layer("second", layer("first", observations, width, True), width, True)
    return layer("actions", hidden, actions, False), hidden


def recurrent(
    layer: Layer, xp: ModuleType, observations: Any, width: int, actions: int, state: Any
) -> tuple[Any, Any, Any]:
    """For one network: ``flat`` with a minimal GRU (arXiv 2410.01201). The first axis is the step.

    Its gates depend only on the observation, so the layers take all steps at once.
    """
    seen = layer("first", observations, width, True)
    gates = (1 + xp.tanh(layer("gate", seen, width, False) - 1)) / 2  # a sigmoid that begins nearly shut
    states = []
    for kept, written in zip(1 - gates, gates * layer("candidate", seen, width, False), strict=True):
        state = written if state is None else kept * state + written
        states.append(state)
    hidden = layer("second", xp.concatenate([seen, xp.stack(states)], -1), width, True)
    return layer("actions", hidden, actions, False), hidden, state


def shortlist(layer: Layer, xp: ModuleType, listed: Any, width: int, actions: int) -> tuple[Any, Any]:
    """For any network: the same weights for each of the few hosts on a shortlist. Each also sees the whole."""
    count, places, columns = listed["hosts"].shape
    own = layer("host", listed["hosts"].reshape(-1, columns), width, True)
    pooled = own.reshape(count, places, width).mean(1)
    whole = layer("whole", xp.concatenate([pooled, listed["whole"]], 1), width, True)
    mixed = (
        layer("own", own, width, False).reshape(count, places, width) + layer("context", whole, width, False)[:, None]
    )
    mixed = rectified(xp, mixed)
    verbs = layer("verbs", mixed.reshape(-1, width), (actions - 1) // places, False).reshape(count, places, -1)
    return xp.concatenate([layer("sleep", whole, 1, False), xp.swapaxes(verbs, 1, 2).reshape(count, -1)], 1), whole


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


FORMS: dict[str, Callable[..., Any]] = {"flat": flat, "recurrent": recurrent, "shortlist": shortlist, "shared": shared}
