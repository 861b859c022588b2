"""`aces-gym train`"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aces_gym.challenge import challenge_of
from aces_gym.commands.options import (
    DecoyCost,
    EpisodeSteps,
    FalseAlarmRate,
    Minutes,
    MissRate,
    RestoreCost,
    RestoreSteps,
    Rules,
    Seed,
    Steps,
)
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable
from aces_gym.scenario import Rulebook
from aces_gym.scenario.typed import parse_count, parse_setting

if TYPE_CHECKING:
    from aces_gym.learn.curve import Point

_LINE_SECONDS = 10  # between lines of progress, where there is no terminal


def train_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Its folder. A training goes on from what that holds.")],
    side: Annotated[str, typer.Option(metavar="blue|red", help="The defender or the attacker.")] = "blue",
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help="An opponent; repeat it for a pool.",
            show_default="b_line and meander, or finite_state",
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        typer.Option(metavar="NETWORK", help="A file or a suite; repeat it for more. Or cage4.", show_default="cage2"),
    ] = None,
    rules: Rules = None,
    miss_rate: MissRate = None,
    false_alarm_rate: FalseAlarmRate = None,
    restore_steps: RestoreSteps = None,
    restore_cost: RestoreCost = None,
    decoy_cost: DecoyCost = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = 0,
    form: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="shortlist, flat, recurrent or shared.", show_default="shortlist"),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="FILE.py:CLASS", help="A torch module of your own, in place of a form.")
    ] = None,
    observation: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What it sees: challenge, memory, graph or shortlist. On cage4, shortlist or hosts.",
            show_default="the form's, or memory",
        ),
    ] = None,
    init: Annotated[str | None, typer.Option(metavar="POLICY", help="Start from this policy's weights.")] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Imitate this agent for the first tenth of the budget.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="For the model, as in torch.")] = "cpu",
    rivals: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Train N opponents against it along the way, and add each to the pool."),
    ] = 0,
    episode_steps: EpisodeSteps = None,
    green: Annotated[bool, typer.Option("--green", help="Have ordinary users in half of the episodes.")] = False,
    delay: Annotated[int, typer.Option(min=0, max=100, metavar="N", help="Let red start up to N steps late.")] = 0,
) -> None:
    """Train a defender or an attacker with PPO. The policy is an agent for any study."""
    from aces_gym.study.experiment.agent_entry import opponent_entry

    mixture = {"green": [False, True]} if green else {}
    rulebook = rules, miss_rate, false_alarm_rate, restore_steps, restore_cost, decoy_cost
    keywords = common_options(scenario, steps, episode_steps, rulebook)
    keywords.update(side=side, form=form, model=model, observation=observation, init=init, device=device, rivals=rivals)
    keywords["mixture"] = mixture | ({"red_delay": list(range(delay + 1))} if delay else {})
    opponents: list[Any] = against or []
    if "red" in challenge_of(keywords["scenario"]).sides:  # otherwise they can only be the names of scripts
        opponents = [opponent_entry(text, "blue" if side == "red" else "red") for text in opponents]
    with training_progress() as progress:
        from aces_gym.learn import train

        keywords.update(progress=progress, notify=lambda line: typer.echo(f"note: {printable(line)}", err=True))
        done = train(out, against=opponents, teacher=teacher, minutes=minutes, seed=seed, **keywords)
    last = "the teacher played them all, and" if teacher and len(done.curve) <= 2 else "the last episodes"
    typer.echo(f"{done.steps:,} steps in {done.seconds:.0f} s; {last} scored {done.curve[-1].score:z.1f}.")
    typer.echo(f"Policy: {done.policy}")


def common_options(
    scenario: list[str] | None, steps: str | None, episode_steps: int | None, rulebook: Sequence[str | None]
) -> dict[str, Any]:
    """Turn the options that `train` and `attack` share into keywords. ``rulebook`` has a ``Rulebook``'s fields."""
    keywords: dict[str, Any] = {"steps": None, "episode_steps": episode_steps}
    for name, text in zip(Rulebook._fields, rulebook, strict=True):
        if text is not None:
            keywords[name] = _parsed(f"--{name.replace('_', '-')}", partial(parse_setting, name), text)
    if steps is not None:
        keywords["steps"] = _parsed("--steps", partial(parse_count, least=1, most=10**15), steps)
    return keywords | {"scenario": scenario[0] if scenario and len(scenario) == 1 else scenario or "cage2"}


def _parsed(option: str, parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


@contextmanager
def training_progress() -> Iterator[Callable[["Point", float], None]]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    if missing := [name for name in ("torch", "tensorboard", "threadpoolctl") if find_spec(name) is None]:
        raise InputError(f"training needs {' and '.join(missing)}: install aces-gym with the extra 'train'")
    console, last_line = Console(stderr=True), time.monotonic()
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[state]}"))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task("Training", total=1, state="")

        def show(point: "Point", share: float) -> None:
            nonlocal last_line
            state = f"{point.steps / 1e6:.1f} million steps, score {point.score:z.1f}"
            bars.update(bar, completed=share, state=state)
            if not console.is_terminal and time.monotonic() > last_line + _LINE_SECONDS:
                print(f"{share:.0%}: {state}", file=sys.stderr)
                last_line = time.monotonic()

        try:
            yield show
        except KeyboardInterrupt:
            typer.echo("Stopped. The same command goes on from here.", err=True)
            raise typer.Exit(130) from None
