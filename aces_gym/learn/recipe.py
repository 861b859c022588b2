"""PPO's settings, and the ones that each kind of policy gets."""

from dataclasses import dataclass, replace

from aces_gym.scenario.settings import check_count


@dataclass(frozen=True)
class Recipe:
    """PPO's settings. The learning rate and the entropy bonus fall to 0 as training goes on.

    ``RECIPES`` has the tuned ones of CAGE-2's forms and of ``"cage4"``, which ``dataclasses.replace`` can change.

    Args:
        envs: The episodes of one round.
        width: The units of each layer of a built-in form. The critic has half as many.
        minibatch: The steps of one update, in whole episodes. Each agent of a team counts.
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
    "cage4": replace(_FOR_HOSTS, envs=128, minibatch=5000, entropy=0.03, discount=0.99),
}
