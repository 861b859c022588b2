"""Each side's actions. Blue's are in the challenge's order."""

from typing import Literal, NamedTuple

from aces_gym.scenario.model import Scenario, Verb

Side = Literal["blue", "red"]
SIDES: tuple[Side, ...] = ("blue", "red")
HOSTLESS_VERBS = ("sleep", "monitor")
RED_HOST_VERBS = ("scan", "exploit", "escalate", "impact")
INVALID_COST = 1  # in tenths of a point


class Action(NamedTuple):
    """One of blue's actions. Sleep and monitor have no host."""

    verb: Verb
    host: str | None = None

    @property
    def name(self) -> str:
        return self.verb if self.host is None else f"{self.verb} {self.host}"


def action_table(scenario: Scenario) -> tuple[Action, ...]:
    """Every action by its index: verb by verb, and within a verb host by host."""
    return actions_over(scenario.blue.verbs, scenario.host_names)


def actions_over(verbs: tuple[Verb, ...], hosts: tuple[str, ...]) -> tuple[Action, ...]:
    return tuple(Action(verb, host) for verb in verbs for host in ((None,) if verb in HOSTLESS_VERBS else hosts))


def red_action_names(subnets: tuple[str, ...], hosts: tuple[str, ...]) -> tuple[str, ...]:
    sweeps = (f"sweep {subnet}" for subnet in subnets)
    return ("sleep", *sweeps, *(f"{verb} {host}" for verb in RED_HOST_VERBS for host in hosts))
