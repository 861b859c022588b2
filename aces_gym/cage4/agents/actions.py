"""Blue's actions as objects, by CybORG's names. The official wrappers take these as well as indices."""

from typing import Any

from aces_gym.agents.protocol import Unplayable
from aces_gym.cage4.actions import DURATIONS, VERBS
from aces_gym.cage4.agents.refusal import refuse

_ARGUMENTS = ("session", "agent", "hostname", "from_subnet", "to_subnet")


class Action:
    verb = ""
    agent: Any = None
    session: Any = 0

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _ARGUMENTS:
            refuse(f"an action with its own {name}")
        super().__setattr__(name, value)

    @property
    def text(self) -> str:
        """Its name in ``game.actions``."""
        return self.verb

    @property
    def duration(self) -> int:
        return int(DURATIONS[VERBS.index(self.verb)])

    @property
    def name(self) -> str:
        return type(self).__name__

    def __str__(self) -> str:
        return self.name

    def index_in(self, agent: str, names: tuple[str, ...], mask: list[bool]) -> int:
        """CybORG plays an object that is not among the ``agent``'s valid actions in ways of its own."""
        if type(self) not in KINDS:
            refuse(f"an action of its own, {self.name}")
        index = names.index(self.text) if self.text in names else None
        if index is None or not mask[index] or self.session != 0 or self.agent not in (None, agent):
            raise Unplayable(f"{agent} gave {self!s:.120}, which is none of its valid actions with the session 0")
        return index


class Sleep(Action):
    verb = "sleep"


class Monitor(Action):
    verb = "monitor"

    def __init__(self, session: int, agent: str) -> None:
        self.session, self.agent = session, agent


class _OnHost(Action):
    def __init__(self, session: int, agent: str, hostname: str) -> None:
        self.session, self.agent, self.hostname = session, agent, hostname

    @property
    def text(self) -> str:
        return f"{self.verb} {self.hostname}"

    def __str__(self) -> str:
        return f"{self.name} {self.hostname}"


class _OnTraffic(Action):
    def __init__(self, session: int, agent: str, from_subnet: str, to_subnet: str) -> None:
        self.session, self.agent, self.from_subnet, self.to_subnet = session, agent, from_subnet, to_subnet

    @property
    def text(self) -> str:
        return f"{self.verb} {self.to_subnet} from {self.from_subnet}"

    @property
    def label(self) -> str:
        """The engine draws no addresses, so question marks stand for the subnets' ranges."""
        return f"{self.name} {self.to_subnet} (?) <- {self.from_subnet} (?)"


class Analyse(_OnHost):
    verb = "analyse"


class Remove(_OnHost):
    verb = "remove"


class Restore(_OnHost):
    verb = "restore"


class DeployDecoy(_OnHost):
    verb = "decoy"


class AllowTrafficZone(_OnTraffic):
    verb = "allow"


class BlockTrafficZone(_OnTraffic):
    verb = "block"


KINDS = (Sleep, Monitor, Analyse, Remove, Restore, DeployDecoy, AllowTrafficZone, BlockTrafficZone)
_BY_VERB: dict[str, Any] = {kind.verb: kind for kind in KINDS}


def labelled(agent: str, name: str, is_valid: bool) -> tuple[Action, str]:
    """The object and the label that the official wrappers list for one of ``game.actions``."""
    verb, *words = name.split()
    if verb in ("sleep", "padding"):
        return Sleep(), "Sleep" if is_valid else "[Padding] Sleep"
    if issubclass(kind := _BY_VERB[verb], _OnTraffic):
        traffic = kind(0, agent, words[2], words[0])
        return traffic, traffic.label
    action = kind(0, agent, *words)
    return (action, str(action)) if is_valid else (Sleep(), f"[Invalid] {action}")
