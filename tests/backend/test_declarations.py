"""What a file or a manifest declares is what happens, or it is refused by name."""

import pytest
from raes_contracts.vocabulary import (
    ObservationStrength,
    RealizationVerificationScope,
    observation_requirement_satisfied,
)

from aces_gym import InputError
from aces_gym.backend import create_target, make_plan, read_sdl
from tests.backend.driving import Direct, document, duel_plan, edit_game, message, plan_of, put, save

NARROW = put("observation_boundaries", "blue-view", "observable_refs", ["nodes.user1"])
GUARDED = {"precondition_id": "owned", "precondition_class": "authority", "description": "Blue owns the host."}
WIPES = {"effect_id": "wipe", "effect_class": "side_effect", "description": "Data is lost.", "target_refs": ["user1"]}


def small():
    """With two actions, which halves the time that raes takes to read it."""
    sdl, verbs = document(), ["sleep", "restore"]
    edit_game(sdl, put("blue", "actions", verbs))
    sdl["agents"]["blue"]["actions"] = verbs
    sdl["action_contracts"] = {verb: sdl["action_contracts"][verb] for verb in verbs}
    return sdl


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (put("observation_boundaries", "blue-view", "hidden_refs", ["content.game"]), "blue-view.hidden_refs"),
        (put("observation_boundaries", "blue-view", "observer_effects", ["noise"]), "blue-view.observer_effects"),
        (put("agents", "blue", "allowed_subnets", ["user"]), "agents.blue.allowed_subnets"),
        (put("agents", "red", "starting_accounts", ["user3-pi"]), "agents.red.starting_accounts"),
        (put("agents", "red", "initial_knowledge", {"hosts": ["op_server0"]}), "agents.red.initial_knowledge"),
        (put("agents", "red", "actions", ["sleep"]), "agents.red.actions"),
        (put("agents", "blue", "role", "red"), "agents.blue: it can't have the role red"),
        (put("agents", "judge", {"role": "white"}), "agents.judge.*role white"),
        (put("relationships", {"r": {"type": "trusts", "source": "nodes.user1", "target": "nodes.user2"}}), "relat"),
        (put("action_contracts", "restore", "preconditions", [GUARDED]), "restore.preconditions"),
        (put("action_contracts", "restore", "effects", [WIPES]), "restore.effects"),
        (put("action_contracts", "restore", "lifecycle_state", "deprecated"), "restore.lifecycle_state"),
        (put("action_contracts", "restore", "arguments", "host", "cardinality", "many"), "host.cardinality"),
    ],
)
def test_a_field_that_would_be_ignored_is_refused(tmp_path, change, cause):
    sdl = small()
    change(sdl)
    with pytest.raises(InputError, match=rf"edited\.sdl\.yaml: [\w.]*{cause}"):
        read_sdl(save(tmp_path, sdl))


def test_a_boundary_that_hides_a_watched_host_is_refused_on_every_route(tmp_path):
    sdl = small()
    NARROW(sdl)
    for read in (read_sdl, lambda path: make_plan(create_target("fast"), path)):
        with pytest.raises(InputError, match=r"blue-view\.observable_refs leaves out nodes\.defender"):
            read(save(tmp_path, sdl))
    game = Direct(plan_of(sdl))  # planned by raes alone
    game.control("initialize")
    assert "blue-view leaves out nodes.defender" in message(game.act("sleep"))
    assert game.runtime.status()["steps"] == 0


def test_a_host_that_is_not_watched_is_outside_the_boundary(tmp_path):
    def unwatch(game):
        game["hosts"][9]["watched"] = False
        game["blue"]["sensor_order"].remove("user1")

    sdl = small()
    edit_game(sdl, unwatch)
    del sdl["nodes"]["user1"]["roles"]
    boundary = sdl["observation_boundaries"]["blue-view"]
    boundary["observable_refs"] = [node for node in boundary["observable_refs"] if node != "nodes.user1"]
    game = Direct(make_plan(create_target("fast"), save(tmp_path, sdl)))
    game.control("initialize")
    shown = game.act("sleep").action_result.observations[1]
    assert "user2" in shown and "user1" not in shown


def test_a_variable_that_does_not_reach_the_game_is_refused(tmp_path):
    sdl = small()
    sdl["content"]["settings"]["text"] = "red: sleep"
    with pytest.raises(InputError, match=r"variables\.red: it is 'b_line', but the game would get 'sleep'"):
        make_plan(create_target("fast"), save(tmp_path, sdl), red="b_line")
    sdl["variables"]["steps"]["default"] = 30
    with pytest.raises(InputError, match=r"variables\.steps: it is 30, but the game would get 100"):
        read_sdl(save(tmp_path, sdl))


def test_the_manifest_lists_the_roles_that_can_be_seated():
    plan = duel_plan(steps=4)
    seated = {
        behavior.role
        for address, behavior in plan.model.participant_behaviors.items()
        if Direct(plan).control("initialize", address).success
    }
    assert plan.manifest.participant_runtime.supported_participant_roles == seated == {"blue", "red"}


def test_no_substrate_observation_is_offered_since_raes_would_take_none_from_a_driver():
    (support,) = create_target().manifest.realization_support
    assert not support.observation_capabilities
    assert not observation_requirement_satisfied(
        actual_scope=RealizationVerificationScope.PRESENCE,
        actual_source=ObservationStrength.DRIVER_REPORTED,
        required_scope=None,
        required_source=None,
    )
