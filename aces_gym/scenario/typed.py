"""Numbers, switches and names as people type them. Each function raises ValueError with the cause."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from aces_gym.errors import suggestion
from aces_gym.scenario.settings import GameSettings, Settings

_GROUPED = re.compile(r"[1-9][0-9]{0,2}([, _'\u00a0\u202f])[0-9]{3}(\1[0-9]{3})*")
_NUMBER = re.compile(r"\+?[0-9][0-9_]{0,40}(\.[0-9]{0,40})?([eE]\+?[0-9]{1,2})?")
_SWITCHES = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def parse_count(text: str, least: int, most: int) -> int:
    """``1000``, ``1,000``, ``1_000``, ``1 000``, ``1e3`` or ``1000.0``."""
    if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
        raise ValueError(f"{text} could mean {text.replace('.', '')} or {float(text):g}; write it without the point")
    digits = re.sub("[^0-9]", "", text) if _GROUPED.fullmatch(text) else text
    if _NUMBER.fullmatch(digits):
        number = Decimal(digits.replace("_", ""))
        if least <= number <= most and number == int(number):
            return int(number)
    raise ValueError(f"expected a whole number from {least} to {most:,}, not {text!r:.60}")


def parse_number(text: str) -> float:
    """``0.25``, ``.25``, ``2.5e-1`` or ``25%``."""
    if re.fullmatch(r"[0-9]+,[0-9]+", text):
        raise ValueError(f"{text:.60} could be one number or two; write a fraction with a point, and a list as [1, 2]")
    if not (
        match := re.fullmatch(r"(\+?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?) ?(%?)", text)
    ):
        raise ValueError(f"expected a number that is not negative, not {text!r:.60}")
    return float(Decimal(match[1]) / (100 if match[2] else 1))


def parse_setting(name: str, text: str, agents: Sequence[str] = (), game: type[GameSettings] = Settings) -> Any:
    """A choice may be spelt as in CybORG, such as ``b-line`` or ``RedMeanderAgent``. Red may be one of ``agents``."""
    setting = game.declared()[name]
    if isinstance(setting.default, bool):
        return parse_switch(text)
    if isinstance(setting.default, float):
        return setting.checked(name, parse_number(text))
    if not setting.choices:
        if _GROUPED.fullmatch(text) and "_" not in text:  # since a list may stand here
            raise ValueError(f"{text} could be one number or two; drop the separator, or write a list as [10, 100]")
        return parse_count(text, setting.least, setting.most)
    letters = re.sub("[-_ ]", "", text.lower()).removeprefix(name).removesuffix("agent").removesuffix(name)
    known = dict.fromkeys((*setting.choices, *(agents if setting.labels else ())))
    for choice in known:
        if letters == choice.replace("_", ""):
            return choice
    raise ValueError(f"there is no {setting.noun} {text!r:.60}; {suggestion(text, known)}")


def parse_switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise ValueError(f"expected true or false, not {text!r:.60}")
    return _SWITCHES[text.lower()]
