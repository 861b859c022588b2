"""Opponents that are trained against the policy along the way, and the progress that they show."""

import io
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from aces_gym.agents.choosing import each
from aces_gym.agents.opponent import AgentOpponent
from aces_gym.agents.saved.own_model import is_recurrent
from aces_gym.agents.saved.policy_file import PolicyFile
from aces_gym.agents.saved.training_folder import POLICY, RIVALS, STAGES, STAGES_CHART
from aces_gym.envs.generators import seeded_generators
from aces_gym.files.atomic import write_file
from aces_gym.files.redaction import without_home
from aces_gym.files.spreadsheet import csv_text
from aces_gym.learn.arena import Arena
from aces_gym.learn.course import Games, Player, label_of, other
from aces_gym.learn.design import Design
from aces_gym.learn.model import Model, with_weights

MAX_RIVALS = 50
TARGET = "against.safetensors"
_BUDGET = 0.25  # of a stage's
_EPISODES = 256  # in a cell of the table
_SEED = 1 << 52  # of those; a training's own seeds are below it


class Rivals:
    """Those of the training in ``out``. ``train`` takes a folder and the options that a rival has of its own."""

    def __init__(self, out: Path, design: Design, games: Games, train: Callable[..., Any]) -> None:
        self._out, self._design, self._games, self._train = out, design, games, train
        self.pool: list[AgentOpponent] = []
        self._stages: list[PolicyFile] = []  # that each was trained against

    def has(self, number: int) -> bool:
        return self._home(number).exists()

    def add(self, number: int, policy: PolicyFile) -> None:
        """Train one against the policy, or go on against the one that an earlier run left in its folder."""
        home, side, model = self._home(number), other(self._games.side), self._design.model
        if not (home / TARGET).exists():
            write_file(home / TARGET, policy.to_bytes())
        if not (home / POLICY).exists():
            options = policy.description.training
            [(unit, amount)], seed = options["budget"].items(), options["seed"] * (MAX_RIVALS + 1) + number
            amount *= _BUDGET / (options["rivals"] + 1)
            budget = {unit: math.ceil(amount) if unit == "steps" else amount}
            against = {"agent": home / TARGET, "label": "the learner"} | ({"model": model.given} if model else {})
            form = None if model else self._design.form
            self._train(home, side=side, against=against, seed=seed, form=form, **budget)
        entry = {"agent": home / POLICY, "label": home.name, "args": {"deterministic": False}}
        self.pool.append(AgentOpponent(entry, side))
        self._stages.append(PolicyFile.read(home / TARGET))

    def write_progress(self, opponents: Sequence[Player]) -> list[str]:
        """Score each stage against each of these opponents and each rival. Give a line about each stage."""
        players = [*dict.fromkeys(opponents), *self.pool]
        arenas = (self._games.arena({player: 1}, _EPISODES) for player in players)
        scores = np.transpose([[self._score(stage, arena) for stage in self._stages] for arena in arenas]).round(2)
        labels = [without_home(label_of(player)) for player in players]
        steps = [stage.description.training["steps"] for stage in self._stages]
        rows = [
            [number, done, min(row), labels[np.argmin(row)], *row]
            for number, (done, row) in enumerate(zip(steps, scores.tolist(), strict=True), 1)
        ]
        write_file(
            self._out / STAGES, csv_text([["stage", "steps", "worst_case", "worst_opponent", *labels], *rows]).encode()
        )
        write_file(self._out / STAGES_CHART, _chart(steps, labels, scores))
        return [f"after stage {row[0]}, the worst case is {row[2]:z.1f}, against {row[3]}" for row in rows]

    def _home(self, number: int) -> Path:
        return self._out / RIVALS / f"rival-{number}"

    def _score(self, stage: PolicyFile, arena: Arena) -> float:
        module = self._design.model.build(arena.spaces) if self._design.model else None
        with seeded_generators(0):
            return mean_score(with_weights(stage, module), arena, _SEED)


@torch.no_grad()
def mean_score(model: Model, arena: Arena, seed: int) -> float:
    """Of one episode in each sub-env, with the likeliest actions."""
    (observations, masks), state = arena.reset(seed), list[Any]()
    rows = None if is_recurrent(model.layers) else slice(None)  # None adds the axis of steps
    for _ in range(arena.length):
        tensors = (each(lambda array: torch.from_numpy(array[rows]), part) for part in (observations, masks))
        logits, _, *state = model(*tensors, *state)
        (observations, masks), _ = arena.step(logits.argmax(-1).numpy().ravel())
    return arena.mean_score()


def _chart(steps: list[int], labels: list[str], scores: NDArray[np.float64]) -> bytes:
    from matplotlib.figure import Figure

    rows, columns = scores.shape
    figure = Figure((6.5 + 0.55 * columns, max(3.5, 1.5 + 0.3 * rows)), layout="constrained")
    curve, table = figure.subplots(1, 2, width_ratios=(4.5, 0.55 * columns))
    curve.plot(np.divide(steps, 1e6), scores.min(axis=1), marker="o")
    curve.set(xlabel="million steps", ylabel="score", title="The worst case after each stage")
    curve.grid(alpha=0.3)
    table.imshow(scores, cmap="Reds_r", aspect="auto", alpha=0.55)
    table.set_xticks(range(columns), [label[-24:] for label in labels], rotation=40, ha="right", parse_math=False)
    table.set_yticks(range(rows), [f"stage {number + 1}" for number in range(rows)])
    table.set_title("Each stage against each opponent")
    for (row, column), score in np.ndenumerate(scores):
        table.text(column, row, f"{score:z.0f}", ha="center", va="center", fontsize="small")
    figure.savefig(content := io.BytesIO(), format="png")
    return content.getvalue()
