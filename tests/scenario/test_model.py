import pydantic
import pytest

from aces_gym.scenario import CAGE2, Scenario
from tests.support import edited


def test_a_scenario_is_frozen_and_counts_by_its_content():
    with pytest.raises(pydantic.ValidationError):
        CAGE2.hosts[0].confidentiality = "high"
    assert Scenario.model_validate_json(CAGE2.model_dump_json()).digest == CAGE2.digest
    assert edited(lambda _, hosts: hosts["user1"].update(confidentiality="high")).digest != CAGE2.digest
    assert edited(lambda draft, _: draft["hosts"].reverse()).digest != CAGE2.digest


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda draft, hosts: draft["hosts"].append(hosts["user1"]), "host user1 is given 2 times"),
        (lambda draft, _: draft["hosts"].pop(), "names the host user4, which does not exist"),
        (lambda draft, _: draft["subnets"][2]["hosts"].pop(), "host user4 is in no subnet"),
        (lambda draft, _: draft["subnets"][0].update(address_bits=15), "more than the 65,536 addresses"),
        (lambda draft, _: draft["subnets"][0].update(closed_to=["attic"]), "attic, which is no subnet"),
        (lambda draft, _: draft["red"].update(knows=[]), "red must know its foothold"),
        (lambda _, hosts: hosts["user1"].update(watched=False), "does not watch that host"),
        (lambda _, hosts: hosts["user1"].update(roles=["enterprise"]), "user1 must have exactly the roles"),
        (lambda _, hosts: hosts["op_host0"]["image"].update(os="windows"), "two different images are named gateway"),
        (lambda _, hosts: hosts["user1"].update(name="User1"), "should match pattern"),
    ],
)
def test_a_scenario_that_can_not_be_played_is_refused(edit, message):
    with pytest.raises(pydantic.ValidationError, match=message):
        edited(edit)
