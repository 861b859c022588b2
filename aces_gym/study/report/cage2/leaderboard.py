"""CAGE-2's published results, and when ours can stand beside them."""

import itertools

from aces_gym.scenario import Settings
from aces_gym.scenario.settings import SETTINGS, RedPolicy
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.report.leaderboard import Entry, Leaderboard, not_comparable

_ATTACKERS: tuple[RedPolicy, ...] = ("b_line", "meander", "sleep")
_LENGTHS = (30, 50, 100)
NINE_GAMES = [Settings(red, steps, rules="leaderboard") for red, steps in itertools.product(_ATTACKERS, _LENGTHS)]
ATTACKED_GAMES = NINE_GAMES[:6]
_RULE_CHANGES = "it was scored before two rule changes (set 'rules: leaderboard')"

# Means of 1,000 episodes in the attacked games; then the total of all nine, and its published margin.
_PUBLISHED = {
    "CardiffUni (first place)": ((-3.47, -6.41, -13.76, -5.64, -8.69, -16.60), -54.57, 0.43),
    "Organisers' PPO": ((-8.75, -14.92, -30.19, -7.31, -12.04, -22.21), -95.47, 1.36),
    "Random": ((-154.06, -347.10, -726.92, -33.43, -171.49, -566.41), -2015.61, 30.93),
    "Sleeper": ((-218.65, -480.17, -1134.03, -39.31, -267.60, -972.43), -3112.2, 6.67),
}


def leaderboard_for(inputs: Inputs) -> Leaderboard:
    games = set(inputs.games) if inputs.is_on_own_network else set()
    shared = [game for game in ATTACKED_GAMES if game in games]
    if not shared:
        return not_comparable(_reasons(inputs))
    has_totals = games.issuperset(NINE_GAMES)
    note = "The published entries played the same rules and cells, on other seeds, 1,000 times each."
    if not has_totals:
        note += " Totals are left out, since this study lacks some of the challenge's nine cells."
    published = [
        Entry(name, [means[ATTACKED_GAMES.index(game)] for game in shared], *(total if has_totals else (None, None)))
        for name, (means, *total) in _PUBLISHED.items()
    ]
    return Leaderboard(note, shared, NINE_GAMES if has_totals else (), published)


def _reasons(inputs: Inputs) -> list[str]:
    reasons = {
        "rules": "it was scored without the repairs" if inputs.levels("rules") == ("repaired",) else _RULE_CHANGES,
        **{name: f"it has no {name}" for name in SETTINGS if name not in ("rules", "steps", "red")},
        "restore_steps": "its restores take one step",
        "restore_cost": "its restores cost 1",
        "green": "it has no green agent",
        "steps": "it has episodes of 30, 50 and 100 steps",
        "red": "it has B_line and Meander" if inputs.attackers else "this study has no active attacker",
    }
    shared = {name for name in SETTINGS for game in ATTACKED_GAMES if getattr(game, name) in inputs.levels(name)}
    other_network = [] if inputs.is_on_own_network else ["the scenario is not CAGE-2's"]
    return other_network + [reason for name, reason in reasons.items() if name not in shared]
