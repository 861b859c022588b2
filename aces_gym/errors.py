"""The errors that aces-gym raises on purpose."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class AcesGymError(Exception):
    """Base of all our errors."""


class InputError(AcesGymError, ValueError):
    """A file, keyword or action that can't be used. Nothing has changed."""


class KeywordError(InputError, TypeError):
    """An unknown keyword. Libraries probe for optional keywords, and expect Python's own type and words."""


class UnsupportedError(InputError):
    """The chosen engine can't play this game exactly, or can't run here."""


class EpisodeError(AcesGymError, RuntimeError):
    """A call that needs a running episode, when there is none. Nothing has changed."""


class SimulationError(AcesGymError, RuntimeError):
    """CybORG itself crashes at this step, so the episode has no score.

    ``crashes`` maps each crashed sub-env (0 for a single env) to what was going on. In a batch the other sub-envs
    have taken the step, and ``result`` is what ``step`` would have returned, with the crashed ones truncated.
    """

    def __init__(self, message: str, crashes: Mapping[int, str] | None = None, result: Any = None) -> None:
        super().__init__(message)
        self.crashes = dict(crashes or {})
        self.result = result


def nearest(word: object, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that is most like ``word``, whatever their case, if any is alike enough."""
    names = {name.lower(): name for name in known}
    close = get_close_matches(str(word).lower()[:100], names, n=1, cutoff=likeness)
    return names[close[0]] if close else None


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about a refused name: the nearest other one, or else the first few."""
    listed = [name for name in dict.fromkeys(known) if name != str(word)]
    if not listed:
        return "there is nothing else to choose from"
    if close := nearest(word, listed):
        return f"did you mean {close!r}?"
    return "choose from " + ", ".join(listed[:15]) + (", ..." if len(listed) > 15 else "")
