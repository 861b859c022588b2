import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from aces_gym import load_scenario
from aces_gym.cli import app
from aces_gym.envs.render import draw_network
from aces_gym.scenario import Rulebook
from tests.support import ROOT

PLANT = ROOT / "examples/plant.yaml"


def inspect(*arguments, status=0):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments)])
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def test_it_describes_a_network_under_its_own_rules():
    text = inspect(PLANT)
    assert "12 hosts in 3 subnets" in text and "foothold laptop target scada" in text
    assert "red pathfinder, steps 100, rules repaired engine fast" in text and "red can take every host" in text
    assert "b_line can't play: it lacks a third host" in text and "meander can play" in text


def test_other_rules_and_their_map(tmp_path):
    text = inspect(PLANT, "--rules", "release", "--map", tmp_path / "map.png")
    assert "red can never reach scada (the target)" in text and "red never pivots" in text
    assert np.array_equal(Image.open(tmp_path / "map.png"), draw_network(load_scenario(PLANT), Rulebook("release")))


def test_a_host_on_which_no_exploit_works():
    assert "red can never take defender: no exploit works" in inspect("cage2")


def test_a_network_that_the_fast_engine_leaves_to_cyborg(tmp_path):
    (tmp_path / "big.yaml").write_text(PLANT.read_text().replace("count: 8", "count: 260"))
    assert "engine cyborg" in (text := inspect(tmp_path / "big.yaml")) and "more than 256 hosts" in text


def test_a_suite_gets_counts():
    text = inspect("suite:test")
    assert "red can reach the target on 100 networks" in text and "b_line can play 100 networks" in text
    assert "the most on suite:test/" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.yaml"], "No such file"),
        (["suite:tset"], "there is no suite"),
        (["cage2", "--rules", "repared"], "did you mean 'repaired'"),
        (["cage2", "--map", "map.pdf"], "ends in .png"),
        (["suite:test", "--map", "map.png"], "one network"),
    ],
)
def test_bad_input(arguments, cause):
    assert cause in inspect(*arguments, status=2)


def test_it_loads_neither_raes_nor_cyborg():
    script = f"""
import sys
from aces_gym.cli import app
app(["inspect", {str(PLANT)!r}], standalone_mode=False)
assert not {{"raes", "csle_cyborg", "torch"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
