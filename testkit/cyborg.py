"""CybORG as the challenge sets it up."""

from aces_gym.engines.cyborg.binding import ChallengeWrapper, Main, agents
from aces_gym.engines.cyborg.native import native_scenario
from aces_gym.scenario import CAGE2


def challenge_wrapper(red: str) -> ChallengeWrapper:
    attacker = {"b_line": agents.B_lineAgent, "meander": agents.RedMeanderAgent}[red]
    return ChallengeWrapper(agent_name="Blue", env=Main(native_scenario(CAGE2), "sim", agents={"Red": attacker}))
