"""CAGE Challenge 2 as studies, the learner and the ACES backend reach it."""

from collections.abc import Sequence
from typing import Any

from aces_gym.agents.loading import AgentFactory, built_in, load_agent
from aces_gym.agents.policy import Policy
from aces_gym.challenge import Challenge
from aces_gym.envs import Cage2Env, Game, Score
from aces_gym.scenario import CAGE2, Rulebook, Scenario, Settings
from aces_gym.scenario.actions import SIDES, Side


class Cage2(Challenge):
    name, title = "cage2", "CAGE Challenge 2"
    network, settings, parts = CAGE2, Settings, Score._fields[1:]
    built_in = {side: built_in(side) for side in SIDES}  # noqa: RUF012
    move_shape, has_cyborg, folder_format = (), True, 2

    def load_agent(self, agent: Any, **options: Any) -> AgentFactory:
        return load_agent(agent, **options)

    def policy(self, factory: AgentFactory, network: Scenario, rulebook: Rulebook, side: Side) -> Policy:
        return Policy(factory, Game(network, rulebook=rulebook), side)

    def action_names(self, network: Scenario, side: Side) -> Sequence[Sequence[str]]:
        return [Game(network).actions_of(side)]

    def route(self, network: Scenario, engine: str) -> Any:
        from aces_gym.study.results.env_route import EnvRoute

        return EnvRoute(network, engine)

    def move_env(self, network: Scenario, settings: Settings, **keywords: Any) -> Any:
        if settings.is_scripted:
            return Cage2Env(network, **vars(settings), **keywords)
        from aces_gym.envs.parallel import Cage2ParallelEnv

        return Cage2ParallelEnv(network, **vars(settings), **keywords)

    def gym_env(self, network: Scenario, **keywords: Any) -> Cage2Env:
        return Cage2Env(network, **keywords)

    def analysis(self, study: Any, engine: str = "auto") -> Any:
        from aces_gym.study.report.cage2.analysis import Cage2Analysis

        return Cage2Analysis(study, engine)

    def learning(self) -> Any:
        from aces_gym.learn.cage2 import Cage2Course

        return Cage2Course()

    def backend(self) -> Any:
        from aces_gym.backend.cage2 import Cage2Backend

        return Cage2Backend()
