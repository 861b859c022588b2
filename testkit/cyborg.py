"""CybORG as the challenge sets it up."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from aces_gym.engines.cyborg.binding import ChallengeWrapper, Context, Main, agents
from aces_gym.engines.cyborg.native import native_scenario
from aces_gym.scenario import CAGE2, Settings
from aces_gym.scenario.cyborg.document import as_yaml, image_content
from aces_gym.scenario.cyborg.image_folder import SHIPPED

_ATTACKERS = {"b_line": agents.B_lineAgent, "meander": agents.RedMeanderAgent, "sleep": agents.SleepAgent}


def challenge_wrapper(red: str) -> ChallengeWrapper:
    return ChallengeWrapper(agent_name="Blue", env=Main(native_scenario(CAGE2), "sim", agents={"Red": _ATTACKERS[red]}))


@contextmanager
def scenarios_folder(images: Path | None = None) -> Iterator[Path]:
    """A stand-in for CybORG's folder of scenarios, with a copy of these images or else the catalogue.

    The package that we install has the loader, but none of the files that it reads.
    """
    with tempfile.TemporaryDirectory() as package:
        folder = Path(package, "shared/scenarios")
        if images:
            shutil.copytree(images, folder / "images")
        else:
            (folder / "images").mkdir(parents=True)
            (folder / "images/images.yaml").write_text(as_yaml({name: {"path": name} for name in SHIPPED.values()}))
            for image, name in SHIPPED.items():
                (folder / f"images/{name}.yaml").write_text(as_yaml({"Test_Host": image_content(image)}))
        yield folder


def play_file(path: Path, settings: Settings, seed: int, actions: list[int]) -> list[Any]:
    """Each step's observation, reward and random stream, where CybORG's loader reads a file in ``scenarios_folder``."""
    from csle_cyborg.simulator.simulation_controller import SimulationController

    with mock.patch("inspect.getfile", return_value=path.parents[2] / "main.py"):
        document = object.__new__(SimulationController)._parse_scenario(path)
    players = {"Red": _ATTACKERS[settings.red]} | ({"Green": agents.GreenAgent} if settings.green else {})
    context = Context(rules=settings.rules)
    with context.active():
        env = ChallengeWrapper(agent_name="Blue", env=Main(document, "sim", agents=players))
        context.stream.seed(seed)
        env.reset()
        return [(seen.tolist(), reward, context.stream.getstate()[1]) for seen, reward, *_ in map(env.step, actions)]
