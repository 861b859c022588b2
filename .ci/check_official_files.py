"""The built-in scenario and images are exactly what the reader makes of the challenge's own files."""

import random
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from aces_gym import load_scenario
from aces_gym.engines.cyborg.binding import Main, agents
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import CAGE2, CATALOGUE
from aces_gym.scenario.cyborg.images import ImageSource
from aces_gym.scenario.cyborg.written import as_written

OFFICIAL = Path(__file__).resolve().parents[2] / "shared/cage2/scenarios/Scenario2.yaml"


def official_document():
    document, index = (yaml.safe_load(file.read_text()) for file in (OFFICIAL, OFFICIAL.parent / "images/images.yaml"))
    for host in document["Hosts"].values():
        host |= yaml.safe_load((OFFICIAL.parent / f"images/{index[host['image']]['path']}.yaml").read_text())[
            "Test_Host"
        ]
    return document


def told(document):
    """Both sides' observations and action spaces in an episode."""
    cyborg, seen = (
        Main(document, "sim", agents={"Red": agents.RedMeanderAgent, "Blue": agents.BlueReactRemoveAgent}),
        [],
    )
    random.seed(2)
    cyborg.reset()
    for _ in range(60):
        seen += [repr((cyborg.get_observation(side), cyborg.get_action_space(side))) for side in ("Blue", "Red")]
        cyborg.step()
    return seen


images = ImageSource(YamlFile(OFFICIAL))
with tempfile.TemporaryDirectory() as folder:
    checks = {
        "the scenario with its images": load_scenario(OFFICIAL) == CAGE2,
        "the scenario alone": load_scenario(shutil.copy(OFFICIAL, folder)) == CAGE2,
        "what code for CybORG sees": told(as_written(CAGE2)) == told(official_document()),
        **{f"the image {name}": images.find(name, ()) == image for name, image in CATALOGUE.items()},
    }
different = [name for name, equal in checks.items() if not equal]
print(f"official files: {len(checks) - len(different)} of {len(checks)} equal the built-in data", *different, sep="\n")
sys.exit(bool(different))
