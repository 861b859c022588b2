"""From the text that names an agent to its class."""

import copy
import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from aces_gym.agents.challenge import ChallengeAdapter
from aces_gym.agents.cyborg.adapter import CyborgAdapter
from aces_gym.agents.cyborg.imports import cyborg_homes, offer_cyborg_names, provide_cyborg
from aces_gym.challenge import CHALLENGES, DEFAULT, built_in_names
from aces_gym.envs import Game
from aces_gym.envs.players import BuildAcross
from aces_gym.errors import InputError, suggestion
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import check_choice

# Each one's class or policy file for each side that it plays.
BUILT_IN: dict[str, dict[Side, str]] = {
    "sleep": {"blue": "baselines:Sleep", "red": "baselines:RedSleep"},
    "random": {"blue": "baselines:Random", "red": "baselines:RedRandom"},
    "react-remove": {"blue": "baselines:ReactRemove"},
    "react-restore": {"blue": "baselines:ReactRestore"},
    "guardian": {"blue": "guardian:Guardian"},
    "triage": {"blue": "triage:Triage"},
    "sentinel": {"blue": "sentinel.safetensors"},
    "pathfinder": {"red": "pathfinder:Pathfinder"},
    "siege": {"red": "siege:Siege"},
}

FILE_PACKAGE = "_aces_gym_agent"
FOLDER_VARIABLE = "ACES_GYM_AGENT_FOLDER"  # that package's folder, for the processes that an agent spawns
_FOR_SUBMISSIONS = "for a submission to CAGE Challenge 4, give the scenario cage4"


class Reference(NamedTuple):
    """The parts of an agent's name. ``place`` is a built-in name, a path or a module."""

    kind: Literal["built-in", "model", "policy", "file", "module"]
    place: str
    class_name: str = ""

    def __str__(self) -> str:
        return f"{self.place}:{self.class_name}" if self.class_name else self.place


@dataclass(frozen=True)
class AgentFactory:
    """``build(game, rng)`` gives an agent for one episode, and ``build(game, rngs)`` for several if ``batched``.

    If it ``lasts``, ``build()`` gives the adapter of one agent that plays episode after episode.
    """

    build: Callable[..., Any]
    batched: bool
    lasts: bool = False
    played_as: str = ""  # what a saved model is given
    check: Callable[[Game], None] | None = None  # refuses a network that it can't play
    across: Callable[[Sequence[Scenario], Rulebook], BuildAcross] | None = None  # for ours that span networks
    sees_cyborg: bool = False  # it must be told the events of its game
    shown: Mapping[str, Any] = field(default_factory=dict)  # the env's keywords for what it sees, if not the usual


def built_in(side: Side) -> tuple[str, ...]:
    """The names of the built-in agents that play this side."""
    return tuple(name for name, classes in BUILT_IN.items() if side in classes)


def built_in_place(name: str, side: Side) -> str:
    """The policy file or the ``module:Class`` of a built-in agent."""
    if (place := BUILT_IN[name][side]).endswith(".safetensors"):
        return str(Path(__file__).with_name("builtin") / place)
    return f"aces_gym.agents.builtin.{place}"


def parse_reference(text: str) -> Reference:
    if text in BUILT_IN:
        return Reference("built-in", text)
    if text.lower().endswith(".zip"):
        return Reference("model", text)
    if text.lower().endswith(".safetensors"):
        return Reference("policy", text)
    place, _, class_name = (part.strip() for part in text.rpartition(":"))
    if class_name.isidentifier() and place.endswith(".py"):
        return Reference("file", place, class_name)
    if class_name.isidentifier() and all(part.isidentifier() for part in place.split(".")):
        return Reference("module", place, class_name)
    if text.endswith(".py"):
        raise InputError(f"{text!r} names no class; write it as '{text}:MyAgent'")
    if text in built_in_names():
        return Reference("built-in", text)
    forms = "'file.py:Class', 'module:Class', 'model.zip', 'policy.safetensors' or a built-in agent"
    raise InputError(f"{text!r} is not {forms}; {suggestion(text, built_in_names())}")


def has_code(agent: Any, options: Mapping[str, Any]) -> bool:
    """Whether playing this name or class with these options runs code of the user's. A saved model may hold some."""
    return "model" in options or not isinstance(agent, str) or parse_reference(agent).kind not in ("built-in", "policy")


def import_path(agent: Any, options: Mapping[str, Any], root: Path) -> list[Path]:
    """The folders that Python would search first if the agent's files were run as scripts in ``root``."""
    named = (agent, options.get("wrap"), options.get("model"))
    references = [parse_reference(text) for text in named if isinstance(text, str)]
    files = [(root / reference.place).resolve() for reference in references if reference.kind == "file"]
    if not references or not has_code(agent, options):
        return []
    folders = [*(file.parent for file in files), root]
    is_searched = not files and root in (Path(entry).resolve() for entry in sys.path)
    return [*([] if is_searched else folders), *cyborg_homes(folders)]


def load_agent(
    text: str | type,
    args: Mapping[str, Any] | None = None,
    *,
    env: Mapping[str, Any] | None = None,
    wrap: str | Callable[[Any], Any] | None = None,
    normalize: str | Literal[False] | None = None,
    sees: Literal["cyborg"] | None = None,
    model: str | type | None = None,
    side: Side = "blue",
    root: Path = Path(),
) -> AgentFactory:
    """Load an agent. Unless it is a policy file of a built-in form, this runs the agent's code.

    Args:
        text: A built-in agent's name, ``file.py:Class``, ``module:Class``, an SB3 zip, a policy file, or a class.
        args: Keywords for the class, or for a saved model, such as ``deterministic``.
        env: The keywords of the env in which a saved model was trained.
        wrap: The function that wrapped a saved model's env in training or, with ``sees``, that wraps CybORG.
        normalize: The file of a saved model's ``VecNormalize`` statistics, or False if it had none.
        sees: ``"cyborg"`` for an agent that meets CybORG itself, or what ``wrap`` makes of it.
        model: For a policy file that was trained with a torch module of your own, that class or its name.
        side: The side that it is to play. An agent that is known not to play that is refused.
        root: The folder to which the paths of Python files are relative.
    """
    check_choice("side", side, SIDES)
    if model is not None and not (isinstance(text, str) and parse_reference(text).kind == "policy"):
        raise InputError("model is for a policy file that was trained with --model")
    if sees is not None:
        check_choice("sees", sees, ("cyborg",))
        if (env, normalize) != (None, None):
            raise InputError("env and normalize are for saved models")
        return _cyborg_factory(text, args or {}, wrap, side, root)
    check_built_in(text, DEFAULT)
    if isinstance(text, str) and text in BUILT_IN:
        if side not in BUILT_IN[text]:
            raise InputError(
                f"{text} does not play {side}; the built-in agents that do are {', '.join(built_in(side))}"
            )
        text = built_in_place(text, side)
    args = args or {}
    if isinstance(text, str) and (reference := parse_reference(text)).kind == "model":
        from aces_gym.agents.saved.model import SavedModel

        saved = bound(SavedModel, ["path", "env", "wrap", "normalize", "side"], args)(
            Path(reference.place), env, _function(wrap, root), normalize, side
        )
        played_as = saved.played_as + (f", wrap {wrap}" if wrap else "")
        return AgentFactory(saved.agent, batched=not wrap, played_as=played_as, check=saved.check)
    if (env, wrap, normalize) != (None, None, None):
        raise InputError("env, wrap and normalize are for saved models; for a wrap around CybORG, add sees: cyborg")
    if isinstance(text, str) and reference.kind == "policy":
        return _policy_factory(Path(reference.place), args, side, model and model_class(model, root))

    try:
        agent_class = member_of(reference, root, callable, "class") if isinstance(text, str) else text
    except ImportError as error:
        if reference.class_name == "Submission" and str(error.name).startswith("CybORG"):
            raise InputError(f"{text} needs names that CAGE-2's CybORG lacks; {_FOR_SUBMISSIONS}") from None
        raise
    if hasattr(agent_class, "act_batch"):
        is_ours = agent_class.__module__.startswith("aces_gym.")
        spanning = getattr(agent_class, "across", None) if is_ours else None
        across = spanning and functools.partial(spanning, **args)
        return AgentFactory(bound(agent_class, ["game", "rngs"], args), batched=True, across=across)
    if hasattr(agent_class, "act") and not _is_for_the_challenge(agent_class):
        return AgentFactory(bound(agent_class, ["game", "rng"], args), batched=False)
    if is_submission(agent_class):
        raise InputError(f"{agent_class.__name__} is no agent of CAGE-2; {_FOR_SUBMISSIONS}")
    if hasattr(agent_class, "get_action") or not inspect.isclass(agent_class):  # a function builds such an agent
        if side == "red":
            raise InputError(
                f"{agent_class.__name__} is for CybORG's get_action; give it with sees: cyborg, or write an act"
            )
        build = functools.partial(ChallengeAdapter, bound(agent_class, [], args))
        return AgentFactory(build, batched=False, lasts=True)
    raise InputError(f"the class {agent_class.__name__} has no method act, act_batch or get_action")


def check_built_in(agent: Any, challenge: str) -> None:
    """Refuse the name of another game's built-in agent."""
    if isinstance(agent, str) and parse_reference(agent).kind == "built-in":
        own = built_in_names([challenge])
        if agent not in own:
            other = next(name for name in CHALLENGES if agent in built_in_names([name]))
            raise InputError(f"{agent} plays only {other}; the built-in agents of {challenge} are {', '.join(own)}")


def _cyborg_factory(text: str | type, args: Mapping[str, Any], wrap: Any, side: Side, root: Path) -> AgentFactory:
    """The field often builds its agents with a function, so one may stand in the place of a class."""
    if isinstance(text, str) and parse_reference(text).kind not in ("file", "module"):
        raise InputError(f"sees is for code that was written for CybORG, which {text} is not")
    provide_cyborg()
    build = member_of(parse_reference(text), root, callable, "class") if isinstance(text, str) else text
    if inspect.isclass(build) and not hasattr(build, "get_action"):
        raise InputError(f"with sees: cyborg an agent needs get_action, which {build.__name__} lacks")
    adapter = functools.partial(CyborgAdapter, bound(build, [], args), _function(wrap, root), side)
    return AgentFactory(adapter, batched=False, lasts=True, sees_cyborg=True)


def _function(wrap: Any, root: Path) -> Any:
    return member_of(parse_reference(wrap), root, callable, "function") if isinstance(wrap, str) else wrap


def model_class(model: Any, root: Path) -> Any:
    """Import a user's torch module, unless it is given as a class."""
    if not isinstance(model, str):
        return model
    if (reference := parse_reference(model)).kind not in ("file", "module"):
        raise InputError(f"model takes 'file.py:Class' or 'module:Class', not {model!r:.80}")
    return member_of(reference, root, callable, "class")


def read_policy(path: Path, args: Mapping[str, Any], side: Side, model: Any, challenge: str) -> tuple[Any, bool]:
    """Give the ``PolicyFile``, and whether it is to play deterministically. Raises InputError if it doesn't fit."""
    from aces_gym.agents.saved.policy_file import OWN, PolicyFile

    policy, deterministic = PolicyFile.read(path), args.get("deterministic", True)
    if args.keys() - {"deterministic"} or not isinstance(deterministic, bool):
        raise InputError(f"a policy's only argument is deterministic, which is true or false, not {dict(args)!r:.80}")
    policy.description.check_challenge(challenge, str(path))
    if policy.description.side != side:
        raise InputError(f"{path} was trained to play {policy.description.side}, not {side}")
    if (policy.description.form == OWN) != (model is not None):
        if model is not None:
            raise InputError(f"{path} has the built-in form {policy.description.form}, so it takes no model")
        trained = policy.description.training.get("model")
        raise InputError(
            f"{path} holds no code, so its entry must name the class {trained!s:.80} as 'model: file.py:Class'"
        )
    return policy, deterministic


def _policy_factory(path: Path, args: Mapping[str, Any], side: Side, model: Any) -> AgentFactory:
    policy, deterministic = read_policy(path, args, side, model, DEFAULT)
    if model is not None:
        from aces_gym.agents.saved.own_model import OwnModel

        own = OwnModel(policy, model, deterministic)
        return AgentFactory(own.agent, batched=True, check=own.check)
    build, spans = functools.partial(policy.agent, deterministic=deterministic), policy.description.form == "shortlist"
    across = functools.partial(policy.across, deterministic=deterministic)
    return AgentFactory(build, batched=True, check=policy.check, across=across if spans else None)


def package_folder(file: Path) -> Path:
    return Path.cwd() if file.is_relative_to(Path.cwd()) else file.parent


def offer_names(folder: Path) -> None:
    """Let ``CybORG`` be imported, and the files in ``folder`` as a package, so that their relative imports work."""
    offer_cyborg_names()
    package = sys.modules[FILE_PACKAGE] = ModuleType(FILE_PACKAGE)
    package.__path__ = [str(folder)]


def member_of(reference: Reference, root: Path, fits: Callable[[Any], bool], noun: str) -> Any:
    place, name = reference.place, reference.class_name
    if not place.startswith("aces_gym."):
        offer_cyborg_names()
    module = _import_file(root / place) if reference.kind == "file" else importlib.import_module(place)
    if not fits(member := getattr(module, name, None)):
        others = [other for other, value in vars(module).items() if fits(value)]
        raise InputError(f"{place} has no {noun} {name}; {suggestion(name, others) if others else 'it has none'}")
    return member


def is_submission(agent_class: Any) -> bool:
    return hasattr(agent_class, "AGENTS") and hasattr(agent_class, "wrap")


def _is_for_the_challenge(agent_class: type) -> bool:
    """Many of the challenge's agents have an ``act`` of their own, beside ``get_action``."""
    return hasattr(agent_class, "get_action") and "game" not in inspect.signature(agent_class).parameters


def bound(function: Callable[..., Any], positional: list[str], args: Mapping[str, Any]) -> Callable[..., Any]:
    try:
        inspect.signature(function).bind(*positional, **args)
    except TypeError as error:
        call = ", ".join([*positional, *(f"{name}=..." for name in args)])
        raise InputError(f"{function.__name__}({call}) does not fit its signature: {error}") from None
    # Each call gets its own copy, so that a list among the arguments carries nothing to the next episode.
    return lambda *given: function(*given, **copy.deepcopy(args))


def _import_file(path: Path) -> ModuleType:
    """It is the module that an ``import`` of that file gives elsewhere in the agent, so its state exists once."""
    path = path.resolve()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    offer_names(folder := package_folder(path))
    parts = [*path.parent.relative_to(folder).parts, path.stem.replace(".", "_")]
    is_in_a_checkout = "CybORG" in parts[:-1]  # whose package can't be imported under another name
    if len(parts) > 1 and not is_in_a_checkout and _is_found(".".join(parts), path):
        return importlib.import_module(".".join(parts))
    spec = importlib.util.spec_from_file_location(".".join([FILE_PACKAGE, *parts]), path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if _is_found(parts[-1], path):
        sys.modules[parts[-1]] = module
    spec.loader.exec_module(module)
    return module


def _is_found(name: str, path: Path) -> bool:
    with suppress(ImportError, ValueError):
        return getattr(importlib.util.find_spec(name), "origin", None) == str(path)
    return False
