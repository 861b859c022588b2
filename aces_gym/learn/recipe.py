"""PPO's settings, and the ones that each kind of policy gets."""

from dataclasses import dataclass, replace

from aces_gym.envs.features.protocol import ObservationKind
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_count

_FEW_ENVS = 64  # against an agent that plays one episode at a time


@dataclass(frozen=True)
class Recipe:
    """PPO's settings. The learning rate and the entropy bonus fall to 0 as training goes on.

    ``RECIPES`` has the tuned ones of each form, which ``dataclasses.replace`` can change.

    Args:
        envs: The episodes of one round.
        width: The units of each layer of a built-in form. The critic has half as many.
        minibatch: The steps of one update, in whole episodes.
        epochs: The passes over each round.
        learning_rate: The optimizer's, at the start.
        entropy: The weight of the entropy bonus, at the start.
        discount: For each step.
        gae_lambda: Of the generalised advantage estimate.
        clip: PPO's. It is wide, since a round is played with weights that are one round old.
        value_weight: The weight of the critic's loss.
        gradient_norm: The norm to which gradients are clipped.
        balanced: Whether each opponent counts alike, however much is lost to it.
        entropy_decay: The entropy bonus falls with this power of the share of the training that is left.
    """

    envs: int = 1024
    width: int = 48
    minibatch: int = 4096
    epochs: int = 1
    learning_rate: float = 6e-3
    entropy: float = 0.05
    discount: float = 0.99
    gae_lambda: float = 0.9
    clip: float = 0.6
    value_weight: float = 0.5
    gradient_norm: float = 0.5
    balanced: bool = False
    entropy_decay: float = 1.0

    def __post_init__(self) -> None:
        for name in ("envs", "width", "minibatch", "epochs"):
            check_count(name, getattr(self, name), 2 if name == "width" else 1)


_TUNED = Recipe(width=32, value_weight=0.1, entropy_decay=2.0)
_FOR_BITS = replace(_TUNED, learning_rate=8e-3, entropy=0.15, discount=0.96, gae_lambda=0.96)
_FOR_HOSTS = replace(_TUNED, entropy=0.1, discount=0.98, gae_lambda=0.95)
RECIPES: dict[str, Recipe] = {
    "shortlist": replace(_FOR_HOSTS, envs=512, minibatch=2048, balanced=True),
    "flat": _FOR_BITS,
    "recurrent": _FOR_BITS,
    "shared": replace(_FOR_HOSTS, envs=128, minibatch=512),
}
_FOR_MODELS: dict[ObservationKind, str] = {"shortlist": "shortlist", "graph": "shared"}


def usual_recipe(side: Side, form: str, observation: ObservationKind, opponents_are_fast: bool) -> Recipe:
    """A user's model gets the recipe of the form that has its observation."""
    recipe = RECIPES.get(form) or RECIPES[_FOR_MODELS.get(observation, "flat")]
    if (side, observation) == ("red", "shortlist"):  # it has less to learn
        recipe = replace(recipe, minibatch=1024)
    return recipe if opponents_are_fast else replace(recipe, envs=_FEW_ENVS, minibatch=400)
