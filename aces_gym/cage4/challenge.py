"""CAGE Challenge 4 as studies, the learner and the ACES backend reach it."""

from collections.abc import Sequence
from typing import Any

from aces_gym.agents.loading import AgentFactory
from aces_gym.cage4.agents.loading import BUILT_IN, load_agent
from aces_gym.cage4.agents.submission import SubmissionTeam
from aces_gym.cage4.agents.team import Team
from aces_gym.cage4.game import Game
from aces_gym.cage4.moves import MOVE_SHAPE, MoveEnv, MoveRoute
from aces_gym.cage4.scenario import PARTS, Settings
from aces_gym.cage4.team import Cage4Env
from aces_gym.challenge import Challenge, DrawnNetwork
from aces_gym.scenario.actions import Side


class Cage4(Challenge):
    name, title = "cage4", "CAGE Challenge 4"
    network, settings, parts = DrawnNetwork(challenge=name), Settings, PARTS
    built_in = {"blue": tuple(BUILT_IN)}  # noqa: RUF012
    move_shape, has_cyborg, folder_format = MOVE_SHAPE, False, 3

    def load_agent(self, agent: Any, **options: Any) -> AgentFactory:
        return load_agent(agent, **options)

    def policy(self, factory: AgentFactory, network: DrawnNetwork, rulebook: Any, side: Side) -> Any:
        return SubmissionTeam(factory) if factory.lasts else Team(factory)

    def action_names(self, network: DrawnNetwork, side: Side) -> Sequence[Sequence[str]]:
        return list(Game().actions.values())

    def route(self, network: DrawnNetwork, engine: str) -> MoveRoute:
        return MoveRoute(engine)

    def move_env(self, network: DrawnNetwork, settings: Settings, **keywords: Any) -> MoveEnv:
        return MoveEnv(**vars(settings), **keywords)

    def gym_env(self, network: DrawnNetwork, **keywords: Any) -> Cage4Env:
        return Cage4Env(**keywords)

    def analysis(self, study: Any, engine: str = "auto") -> Any:
        from aces_gym.cage4.report.analysis import Cage4Analysis

        return Cage4Analysis(study, engine)

    def learning(self) -> Any:
        from aces_gym.cage4.learning import Cage4Course

        return Cage4Course()

    def backend(self) -> Any:
        from aces_gym.cage4.aces import Cage4Backend

        return Cage4Backend()
