"""Counts, switches and names as people type them. Each function raises ValueError with the cause."""

import re
from decimal import Decimal
from typing import Any

from aces_gym.errors import InputError, suggestion
from aces_gym.scenario.settings import SETTINGS

TIME_LIMIT = 300.0  # seconds for each call of an agent, unless the user gives another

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


def parse_setting(name: str, text: str) -> Any:
    """A choice may be spelt as in CybORG, such as ``b-line``, ``B_lineAgent`` or ``RedMeanderAgent``."""
    setting = SETTINGS[name]
    if isinstance(setting.default, bool):
        return parse_switch(text)
    if not setting.choices:
        if _GROUPED.fullmatch(text) and "_" not in text:  # since a list may stand here
            raise ValueError(f"{text} could be one number or two; drop the separator, or write a list as [10, 100]")
        return parse_count(text, setting.least, setting.most)
    letters = re.sub("[-_ ]", "", text.lower()).removeprefix(name).removesuffix("agent")
    for choice in setting.choices:
        if letters == choice.replace("_", ""):
            return choice
    from aces_gym.agents.loading import built_in  # the command's help needs this module, and must be quick

    known = dict.fromkeys((*setting.choices, *(built_in("red") if setting.labels else ())))
    raise ValueError(f"there is no {setting.noun} {text!r:.60}; {suggestion(text, known)}")


def parse_switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise ValueError(f"expected true or false, not {text!r:.60}")
    return _SWITCHES[text.lower()]


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes K/N with K from 1 to N, such as 1/4, not {text!r}")
    return int(match[1]), int(match[2])
