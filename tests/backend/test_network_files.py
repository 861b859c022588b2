"""A network file's numbers, port rules and settings on their way through SDL."""

from dataclasses import replace

import pytest
import yaml

from aces_gym import InputError, load_scenario
from aces_gym.backend import create_target, load_family, load_sdl, make_plan, reference_scenario, write_sdl
from aces_gym.backend.base.resources import planned_resources
from aces_gym.backend.cage2.readback import planned_network
from aces_gym.backend.sdl.reader import read_world
from aces_gym.backend.sources import read_source
from aces_gym.envs import Cage2Env
from aces_gym.scenario import Settings
from tests.support import ROOT

PLANT = ROOT / "examples/plant.yaml"


def saved(folder, text):
    (folder / "plant.sdl.yaml").write_text(text)
    return folder / "plant.sdl.yaml"


def test_values_port_rules_and_settings_come_back_unchanged(tmp_path):
    source = read_source(PLANT)
    source = source._replace(settings=replace(source.settings, miss_rate=1e-7, decoy_cost=0.3, restore_cost=2))
    assert load_sdl(saved(tmp_path, write_sdl(source))) == source


def test_a_level_beside_a_number_is_refused(tmp_path):
    document = yaml.safe_load(write_sdl(load_scenario(PLANT)))
    document["nodes"]["erp"]["asset_value"]["confidentiality"] = "high"
    with pytest.raises(InputError, match=r"erp.asset_value.confidentiality: it is high, and .* gives 2.5"):
        load_sdl(saved(tmp_path, yaml.safe_dump(document)))


def test_cyborg_holds_the_numbers_that_the_plan_has(tmp_path):
    plan = make_plan(create_target("cyborg", scenario_name="plant"), saved(tmp_path, write_sdl(read_source(PLANT))))
    resources = planned_resources(plan.provisioning)
    env = Cage2Env(read_world(resources).scenario, engine="cyborg", rules="repaired")
    env.reset(seed=0)
    assert env.engine.read_network(0) == planned_network(resources)
    assert planned_network(resources).hosts["erp"].values == ["2.5", "low"]


def test_a_family_takes_a_whole_rate_as_a_plan_writes_it(tmp_path):
    document = yaml.safe_load(write_sdl(load_scenario(PLANT)))
    domain = {"kind": "enum", "values": [1.0, 0.5]}
    document["variation_points"] = {
        "rate": {"kind": "parameter", "target": {"variable": "miss_rate"}, "domain": domain}
    }
    family = load_family(saved(tmp_path, yaml.safe_dump(document)))
    assert [family.member({"rate": rate}).settings.miss_rate for rate in (1, 1.0, 0.5)] == [1, 1, 0.5]


def test_a_converted_file_has_a_variable_for_each_setting():
    given = {"rules": "repaired", "miss_rate": 0.1 + 0.2, "restore_steps": 3}
    plan = make_plan(create_target("fast"), reference_scenario(), **given)
    assert read_world(planned_resources(plan.provisioning)).settings == Settings(**given)
