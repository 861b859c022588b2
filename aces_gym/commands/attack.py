"""`aces-gym attack`"""

from pathlib import Path
from typing import Annotated

import typer

from aces_gym.commands.options import (
    Check,
    DecoyCost,
    EpisodeSteps,
    FalseAlarmRate,
    Minutes,
    MissRate,
    RestoreCost,
    RestoreSteps,
    Rules,
    Scenarios,
    Seed,
    Steps,
)
from aces_gym.commands.train import common_options, training_progress
from aces_gym.files.redaction import printable


def attack_command(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The defender, as in an experiment file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Its folder. An attack goes on from what that holds.")],
    scenario: Scenarios = None,
    rules: Rules = None,
    miss_rate: MissRate = None,
    false_alarm_rate: FalseAlarmRate = None,
    restore_steps: RestoreSteps = None,
    restore_cost: RestoreCost = None,
    decoy_cost: DecoyCost = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = 0,
    attackers: Annotated[int, typer.Option(min=1, max=32, metavar="N", help="They share the budget.")] = 3,
    episodes: Annotated[int | None, typer.Option(min=1, metavar="N", help="To score each on a network.")] = None,
    episode_steps: EpisodeSteps = None,
    check: Check = None,
) -> None:
    """Train attackers against a defender, and report the worst that they do to it."""
    from aces_gym.commands.run import finish

    rulebook = rules, miss_rate, false_alarm_rate, restore_steps, restore_cost, decoy_cost
    keywords = common_options(scenario, steps, episode_steps, rulebook)
    keywords.update(attackers=attackers, episodes=episodes)
    with training_progress() as progress:
        from aces_gym.study.attack import attack

        found = attack(agent, out, minutes=minutes, seed=seed, check=check, progress=progress, **keywords)
    try:
        finish(found.study)
    finally:
        typer.echo("\n".join(map(printable, ["", *found.findings])))
