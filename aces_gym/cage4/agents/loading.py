"""From the text that names a CAGE-4 agent to what builds it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from aces_gym.agents.builtin.baselines import Random, Sleep
from aces_gym.agents.loading import (
    AgentFactory,
    bound,
    check_built_in,
    is_submission,
    member_of,
    model_class,
    parse_reference,
    read_policy,
)
from aces_gym.cage4.agents.imports import has_other_cyborg, offer_cyborg
from aces_gym.cage4.agents.submission import SubmissionLoop
from aces_gym.cage4.config import Config
from aces_gym.cage4.warden import Warden
from aces_gym.errors import InputError
from aces_gym.scenario.actions import Side

BUILT_IN = {"sleep": Sleep, "random": Random, "warden": Warden}
_NAME = "cage4"
_SHOWN = ("observation", "space", "pad")  # the env's keywords that a class may have as attributes


def load_agent(
    agent: Any,
    args: Mapping[str, Any] | None = None,
    *,
    model: Any = None,
    side: Side = "blue",
    root: Path = Path(),
    **others: Any,
) -> AgentFactory:
    """Load an agent as ``aces_gym.agents.load_agent`` does. Its factory builds one of the five, unless it ``lasts``."""
    reference, args = parse_reference(agent) if isinstance(agent, str) else None, args or {}
    if reference and reference.kind == "model":
        raise InputError(f"a study of {_NAME} plays no Stable-Baselines3 zip; load it in a class with act_batch")
    if others:
        raise InputError(f"an agent of {_NAME} takes no {min(others)}; a Submission needs only its file and class")
    check_built_in(agent, _NAME)
    if reference and reference.kind == "policy":
        from aces_gym.cage4.policy import policy_factory

        model = model and model_class(model, root)
        policy, deterministic = read_policy(Path(reference.place), args, side, model, _NAME)
        return policy_factory(policy, model, deterministic)
    if reference and reference.kind == "built-in":
        return _class_factory(BUILT_IN[agent], args)
    if reference:
        offer_cyborg()
        agent = member_of(reference, root, callable, "class")
    if not is_submission(agent):
        return _class_factory(agent, args)
    if args:
        raise InputError("a Submission takes no args")
    if not reference and has_other_cyborg():
        raise InputError("this Submission was imported with another CybORG; name it as 'submission.py:Submission'")
    return AgentFactory(partial(SubmissionLoop, agent), batched=False, lasts=True, sees_cyborg=True)


def _class_factory(kind: Any, args: Mapping[str, Any]) -> AgentFactory:
    shown = {name: value for name in _SHOWN if (value := getattr(kind, name, None)) is not None}
    try:
        Config(**shown)
    except InputError as error:
        raise InputError(f"the class's attribute {error}") from None
    if isinstance(kind, type) and issubclass(kind, Warden):
        build = bound(kind, ["game", "agent"], args)
        has_only_act = kind.act is not Warden.act and kind.act_batch is Warden.act_batch
        return AgentFactory(lambda game, rng: build(game.whole, game.agent), batched=not has_only_act, shown=shown)
    if hasattr(kind, "act_batch"):
        return AgentFactory(bound(kind, ["game", "rngs"], args), batched=True, shown=shown)
    if hasattr(kind, "act"):
        return AgentFactory(bound(kind, ["game", "rng"], args), batched=False, shown=shown)
    raise InputError(f"{kind.__name__} has no method act or act_batch, and is no Submission with AGENTS and wrap")
