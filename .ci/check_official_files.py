"""The built-in scenario and images are exactly what the reader makes of the challenge's own files."""

import shutil
import sys
import tempfile
from pathlib import Path

from aces_gym import load_scenario
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import CAGE2, CATALOGUE
from aces_gym.scenario.cyborg.images import ImageSource

OFFICIAL = Path(__file__).resolve().parents[2] / "shared/cage2/scenarios/Scenario2.yaml"

images = ImageSource(YamlFile(OFFICIAL))
with tempfile.TemporaryDirectory() as folder:
    checks = {
        "the scenario with its images": load_scenario(OFFICIAL) == CAGE2,
        "the scenario alone": load_scenario(shutil.copy(OFFICIAL, folder)) == CAGE2,
        **{f"the image {name}": images.find(name, ()) == image for name, image in CATALOGUE.items()},
    }
different = [name for name, equal in checks.items() if not equal]
print(f"official files: {len(checks) - len(different)} of {len(checks)} equal the built-in data", *different, sep="\n")
sys.exit(bool(different))
