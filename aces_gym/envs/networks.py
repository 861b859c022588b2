"""The networks that an env plays."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from aces_gym.envs.game import Game, checked_slots, padded_verbs
from aces_gym.errors import InputError
from aces_gym.scenario import Rulebook, Scenario, Settings
from aces_gym.scenario.reach import reach


class Networks:
    """One network or a list. The spaces are padded to ``slots``, which is None for a network's own spaces."""

    def __init__(self, given: Scenario | Sequence[Scenario], slots: int | None, needs_slots: bool) -> None:
        listed = [given] if isinstance(given, Scenario) else given
        if not isinstance(listed, Sequence) or not listed or not all(isinstance(one, Scenario) for one in listed):
            raise InputError(f"scenario must be a Scenario or a list of one or more, not {given!r:.60}")
        self.scenarios = tuple(scenario.validated() for scenario in listed)
        is_padded = needs_slots or slots is not None or listed is given
        self.slots = checked_slots(slots, self.scenarios) if is_padded else None
        if len(set(map(padded_verbs, self.scenarios))) > 1:
            raise InputError("blue must have the action misinform on all networks of a list, or on none")
        self._games: dict[tuple[int, Rulebook], Game] = {}
        self._digests: dict[int, str] = {}
        self._playable: set[Settings] = set()

    def __len__(self) -> int:
        return len(self.scenarios)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def game(self, network: int, rulebook: Rulebook) -> Game:
        if (network, rulebook) not in self._games:
            self._games[network, rulebook] = Game(self.scenarios[network], self.slots, rulebook)
        return self._games[network, rulebook]

    def digest(self, network: int) -> str:
        if network not in self._digests:
            self._digests[network] = self.scenarios[network].digest
        return self._digests[network]

    def completed(self, given: Mapping[str, Any], drawn: Collection[str]) -> dict[str, Any]:
        """Add what the networks' files say of the settings that are neither ``given`` nor ``drawn``, apart from red."""
        stated = {scenario.default_settings for scenario in self.scenarios}
        settings = dict(given)
        for name in {name for one in stated for name in one.changed()}.difference(given, drawn, ["red"]):
            settings[name], *others = {getattr(one, name) for one in stated}
            if others:
                raise InputError(f"the networks of a list share their settings, and differ in {name}; give that")
        unruled = (scenario for scenario in self.scenarios if scenario.wording.settings is None)
        if "rules" not in settings and any(map(_needs_pivoting, unruled)):
            warnings.warn(  # and no error, since this is the game that CybORG plays on such a network
                "red can reach this network's target only by pivoting, which it doesn't under the default rules; "
                "give rules='repaired', or rules='release' if that is what you mean",
                stacklevel=2,
            )
        return settings

    def check_settings(self, settings: Settings) -> Settings:
        """On every network, so that no later episode is refused."""
        if settings not in self._playable:
            for number, scenario in enumerate(self.scenarios):
                try:
                    scenario.check_settings(settings)
                except InputError as error:
                    where = f"network {number} of the list: " if len(self) > 1 else ""
                    raise InputError(where + str(error)) from None
            self._playable.add(settings)
        return settings


def _needs_pivoting(scenario: Scenario) -> bool:
    target = scenario.red.target
    is_walled = any(subnet.closed_to or subnet.filters or subnet.guarded_from for subnet in scenario.subnets)
    return (
        is_walled and target not in reach(scenario, pivots=False).held and target in reach(scenario, pivots=True).held
    )
