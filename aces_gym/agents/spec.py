"""One agent of a study, as its result folder stores it."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt

from aces_gym.agents.loading import has_code, parse_reference
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_label

_OPTIONS = ("args", "env", "wrap", "normalize", "sees", "model")
METHOD_KEYS = ("method", "training", "trained_steps")
_RED = "red: "
Label = Annotated[str, AfterValidator(check_label)]


def key_of(label: str, side: Side) -> str:
    """What tells a study's agents apart, since a defender and an attacker may share a label."""
    return _RED + label if side == "red" else label


def title(key: str, capital: bool = False) -> str:
    """How a message names the agent with this key."""
    noun = "attacker" if key.startswith(_RED) else "agent"
    return f"{noun.capitalize() if capital else noun} {key.removeprefix(_RED)}"


def json_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


class AgentSpec(BaseModel):
    """An agent's entry, with the checksums of its files. Paths are relative to its root."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    label: Label
    agent: str
    side: Side = "blue"
    args: dict[str, JsonValue] = {}
    files: dict[str, str] = {}  # their SHA-256
    installed: str | None = None  # the SHA-256 of a module that is imported from the environment
    root: str = "."  # relative to the experiment file
    env: dict[str, JsonValue] | None = None
    wrap: str | None = None
    normalize: str | Literal[False] | None = None
    sees: Literal["cyborg"] | None = None
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    method: Label | None = None
    training: Label | None = None  # which of its method's; checkpoints share one
    trained_steps: NonNegativeInt | None = None
    updates: NonNegativeInt = 0  # of an SB3 model, whose last checkpoint has its final steps and fewer of these

    @property
    def key(self) -> str:
        return key_of(self.label, self.side)

    @property
    def has_code(self) -> bool:
        """Whether playing it runs code of the user's, so that it needs a process and checks."""
        return has_code(self.agent, self.options)

    @property
    def may_remember(self) -> bool:
        """Whether an episode may depend on the earlier ones of its trial. A saved model alone keeps nothing."""
        return bool(self.wrap or self.model) or parse_reference(self.agent).kind in ("file", "module")

    @property
    def options(self) -> dict[str, Any]:
        """The keywords for ``load_agent`` that are given."""
        return self.model_dump(include=set(_OPTIONS), exclude_defaults=True)

    @property
    def progress(self) -> tuple[int, int]:
        """Orders the agents of one training."""
        return self.trained_steps or 0, self.updates

    @property
    def content(self) -> str:
        """A digest of what decides how it plays, whatever it is called. Its root counts, as it may read files there."""
        return json_digest(self.model_dump(exclude_defaults=True, exclude={"label", "updates", *METHOD_KEYS}))

    @property
    def level(self) -> str:
        """How the plan names this agent. It pins the arguments and the files, and is part of the folder's format."""
        content = self.model_dump(exclude_defaults=True, exclude={"side"})
        if content == {"label": self.label, "agent": self.label}:
            return self.label
        hint = re.sub(r"[^\w.-]", "_", self.label[-16:], flags=re.ASCII)  # short, or the largest plans pass 32 MiB
        return f"{hint} sha256:{json_digest(content)}"

    def differences(self, new: "AgentSpec") -> Iterator[str]:
        for key in ("agent", "root", *_OPTIONS, *METHOD_KEYS):
            was, now = (json.dumps(getattr(spec, key), sort_keys=True) for spec in (self, new))
            if was != now:
                yield f"{key} was {was:.200} and is now {now:.200}"
        for path in sorted(self.files.keys() | new.files.keys()):
            if self.files.get(path) != new.files.get(path):
                change = "new" if path not in self.files else "edited" if path in new.files else "no longer used"
                yield f"the file {path} is {change}"
        if self.installed != new.installed:
            yield "its installed module has changed"
