"""What is trained: a built-in form or the user's model, what it sees, and the weights from which it starts."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from aces_gym.agents.choosing import Spaces
from aces_gym.agents.loading import BUILT_IN, built_in_place, import_path, model_class
from aces_gym.agents.modules import OwnModules
from aces_gym.agents.policy import describe
from aces_gym.agents.saved.own_model import build_module
from aces_gym.agents.saved.policy_file import OWN, PolicyFile
from aces_gym.agents.saved.training_folder import POLICY
from aces_gym.challenge import built_in_names
from aces_gym.envs.generators import seeded_generators
from aces_gym.errors import InputError
from aces_gym.files.redaction import without_secrets
from aces_gym.learn.fingerprint import code_digests, files_digest
from aces_gym.learn.model import BuiltIn
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_choice

Observations = Mapping[str, tuple[str, ...]]  # what each of a game's forms can see; the first is its default


class UserModel:
    """The user's class, which is ``given`` as such or as "file.py:Class". It is always built with the same ``seed``."""

    def __init__(self, given: Any, seed: int) -> None:
        if isinstance(given, os.PathLike):
            given = os.fspath(given)
        if isinstance(given, nn.Module) or not (isinstance(given, str) or callable(given)):
            raise InputError(f"model takes a class or 'file.py:Class', not an instance of {type(given).__name__}")
        self.given, self.seed = given, seed
        self._modules = OwnModules(import_path(None, {"model": given}, Path.cwd()) if isinstance(given, str) else [])
        try:
            with seeded_generators(0), self._modules.active():
                self._class = model_class(given, Path.cwd())
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"the model can't be loaded: {without_secrets(describe(error))}") from None
        self._code = code_digests(self._class)  # before building it can change any value that it names

    def build(self, spaces: Spaces) -> nn.Module:
        with self._modules.active():
            return build_module(self._class, spaces, self.seed)

    @property
    def name(self) -> str:
        kind = self._class.func if isinstance(self._class, partial) else self._class
        return getattr(kind, "__name__", type(kind).__name__)

    @property
    def digests(self) -> dict[str, str]:
        """By which a folder knows it again. Its files are those that it has imported so far."""
        return self._code | {"files": files_digest(self._modules)}


class Design(NamedTuple):
    form: Any
    observation: Any
    model: UserModel | None = None
    init: PolicyFile | None = None

    def build(self, spaces: Spaces, width: int) -> nn.Module:
        if self.model:
            return self.model.build(spaces)
        return BuiltIn(self.form, width, int(spaces.action.n), adds_bits=True)

    @property
    def options(self) -> dict[str, Any]:
        """For the training's record."""
        options = {"model": self.model.name, "model_seed": self.model.seed} if self.model else {}
        return options | ({"init": f"sha256:{hashlib.sha256(self.init.to_bytes()).hexdigest()}"} if self.init else {})


def choose_design(
    offered: Observations, form: Any, model: Any, observation: Any, start: PolicyFile | None, seed: int, usual_form: str
) -> Design:
    """From ``train``'s arguments. The policy to ``start`` from, if there is one, settles what they leave open."""
    if form is not None:
        check_choice("form", form, tuple(name for name in offered if name != OWN))
        if model is not None:
            raise InputError("give only one of form and model")
    if model is not None:
        form = OWN
    if start:
        stored = start.description
        if stored.form == OWN and model is None:
            raise InputError(f"init holds no code, so name its class {stored.training.get('model')!s:.80} as model")
        if (form or stored.form, observation or stored.features) != (stored.form, stored.features):
            raise InputError(
                f"init has the form {stored.form} and sees {stored.features}, which a training can't change"
            )
        form, observation, seed = stored.form, stored.features, stored.training.get("model_seed", seed)
    if form is None and observation is not None:
        check_choice("observation", observation, offered[OWN])
        form = next(name for name, seen in offered.items() if observation in seen)
    seen = offered[form := form or usual_form]
    check_choice("observation" if form == OWN else f"the observation of the form {form}", observation or seen[0], seen)
    return Design(form, observation or seen[0], None if model is None else UserModel(model, seed), start)


def read_init(init: Any, challenge: str, side: Side) -> PolicyFile:
    path = Path(built_in_place(init, side) if side in BUILT_IN.get(init, ()) else init)
    if path.is_dir():
        path /= POLICY
    if not path.is_file() and init in built_in_names():
        raise InputError(f"init takes a policy file, and the built-in agent {init} is none for {side}")
    policy = PolicyFile.read(path)
    policy.description.check_challenge(challenge, "init")
    if policy.description.side != side:
        raise InputError(f"init was trained to play {policy.description.side}, not {side}")
    return policy
