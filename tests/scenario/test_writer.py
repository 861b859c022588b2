import random
import re

import pytest
import yaml
from typer.testing import CliRunner

from aces_gym import InputError, load_scenario
from aces_gym.backend.sdl.files import write_sdl
from aces_gym.cli import app
from aces_gym.scenario import CAGE2, Scenario, Settings
from aces_gym.scenario.cyborg import writer
from testkit.cyborg import scenarios_folder
from testkit.differential import POLICIES, EnginesDiffer, compare_converted
from testkit.topologies import random_scenario
from tests.support import ROOT, SMALL_SCENARIO, edited

NO_SSH = edited(lambda _, hosts: hosts["op_host0"]["image"].update(name="sealed", processes=[]))


def convert(source, *options):
    return CliRunner().invoke(app, ["convert", str(source), "--to", "cyborg", *map(str, options)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_sdl(scenario, folder):
    (folder / "source.sdl").write_text(write_sdl(scenario))
    return folder / "source.sdl"


def with_other_gateway(scenario):
    draft = scenario.model_dump()
    for host in draft["hosts"]:
        if host["image"]["name"] == "gateway":
            host["image"]["smb_patched"] = True
    return Scenario.model_validate(draft)


@pytest.mark.parametrize("source", ["cage2", SMALL_SCENARIO])
def test_a_network_with_cyborgs_names_and_images_is_one_file_that_reads_back_equal(tmp_path, source):
    out = tmp_path / "net.yaml"
    assert convert(source, "--out", out).output == f"Wrote {out}\n"
    assert contents(tmp_path) == {out: convert(source).stdout.encode()}
    assert load_scenario(out) == load_scenario(source)


def test_cage2_gets_the_challenges_names():
    document = yaml.safe_load(convert("cage2").stdout)
    assert list(document["Subnets"]) == ["Enterprise", "Operational", "User"]
    assert {"Defender", "Enterprise2", "Op_Host0", "Op_Server0", "User4"} < document["Hosts"].keys()


def test_the_header_says_which_hosts_were_renamed():
    assert f"#   {load_scenario('suite:test/7').red.target} is Op_Server0\n" in convert("suite:test/7").stdout


@pytest.mark.parametrize("seed", range(6))
def test_cyborg_plays_an_edited_network_with_images_of_its_own(seed):
    scenario = random_scenario(random.Random(seed), extra_hosts=3)
    assert compare_converted(scenario, Settings("meander", 25, green=True), seed, POLICIES["uniform"], None)


def test_names_that_cyborg_would_misread_are_changed():
    renames = {"defender": "opal_entry", "user0": "op_server0_", "op_server0": "user0", "enterprise0": "a" * 64}
    renames |= {"op_host0": "server0", "op_host1": "b" * 64, "op_host2": "b" * 63, "user": "all"}
    text = re.sub(r'"(\w+)"(?!:)', lambda word: f'"{renames.get(word[1], word[1])}"', CAGE2.model_dump_json())
    scenario = Scenario.model_validate_json(text)
    assert compare_converted(scenario, Settings("b_line", 20, green=True), 0, POLICIES["late"], None) == 20


def test_the_comparison_notices_a_wrong_file(monkeypatch):
    monkeypatch.setattr(writer, "_shortened", lambda rules: {})
    with pytest.raises(EnginesDiffer):
        compare_converted(CAGE2, Settings(steps=5), 0, POLICIES["late"], None)


def test_a_new_images_folder_leaves_the_files_beside_it_as_they_read(tmp_path):
    (tmp_path / "small.yaml").write_bytes(SMALL_SCENARIO.read_bytes())
    scenario = with_other_gateway(NO_SSH)
    result = convert(as_sdl(scenario, tmp_path), "--out", tmp_path / "net.yaml")
    assert "added images" in result.stdout and "Shared/Scenarios" in result.stderr
    assert load_scenario(tmp_path / "small.yaml") == load_scenario(SMALL_SCENARIO)
    written = load_scenario(tmp_path / "net.yaml").model_dump_json()
    assert written.replace('"gateway_2"', '"gateway"') == scenario.model_dump_json()


def test_an_images_folder_only_grows_and_only_by_what_it_lacks():
    with scenarios_folder() as folder:
        (folder / "images/sealed_image.yaml").write_text("not in the index, but someone's")
        before = contents(folder)
        added = writer.save_cyborg(NO_SSH, folder / "first.yaml")
        assert [path.name for path in added] == ["sealed_2_image.yaml"]
        assert all(path.read_bytes().startswith(content) for path, content in before.items())
        assert writer.save_cyborg(NO_SSH, folder / "second.yaml") == []
        assert load_scenario(folder / "second.yaml").hosts[4].image.processes == ()


def test_an_edited_image_in_the_folder_is_not_taken_for_cyborgs_own():
    with scenarios_folder() as folder:
        gateway = folder / "images/Gateway.yaml"
        gateway.write_text(gateway.read_text().replace("Bruteforceable: true", "Bruteforceable: false"))
        writer.save_cyborg(CAGE2, folder / "net.yaml")
        assert load_scenario(folder / "net.yaml").hosts[1].image.accounts == CAGE2.hosts[1].image.accounts


@pytest.mark.parametrize(
    ("files", "out", "message"),
    [
        ({"net.yaml": "my edits"}, "net.yaml", "net.yaml exists"),
        ({}, "nowhere/net.yaml", "No such file"),
        ({"images": "a file"}, "net.yaml", "cannot add images"),
        ({"images/images.yaml": "{a: {path: a}}"}, "net.yaml", "write to another folder"),
        ({"images/other.yaml": "a: b"}, "net.yaml", "images.yaml: No such file"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, files, out, message):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        writer.save_cyborg(NO_SSH, tmp_path / out)
    assert contents(tmp_path) == before


def test_what_a_file_cannot_hold_is_named(tmp_path):
    source = as_sdl(NO_SSH, tmp_path)
    source.write_text(source.read_text().replace("default: b_line", "default: sleep"))
    assert "CybORG lacks the image sealed" in convert(source).stderr
    assert "leaves out red: sleep" in convert(source, "--out", tmp_path / "net.yaml").stderr
    refused = CliRunner().invoke(app, ["convert", "cage2", "--to", "cybrog"])
    assert (refused.exit_code, "did you mean 'cyborg'" in refused.stderr) == (2, True)


def test_a_numeric_value_is_refused_and_the_loss_of_pivoting_is_named(tmp_path):
    plant = ROOT / "examples/plant.yaml"
    with pytest.raises(InputError, match=r"confidentiality of erp is 2\.5, and a CybORG file can't hold a number"):
        writer.save_cyborg(load_scenario(plant), tmp_path / "out.yaml")
    assert not contents(tmp_path)
    (tmp_path / "levels.yaml").write_text(plant.read_text().replace("2.5", "1"))
    notes = convert(tmp_path / "levels.yaml").stderr
    assert "leaves out red: pathfinder, rules: repaired" in notes
    assert "red doesn't pivot" in notes
    assert "it can never reach scada" in notes
