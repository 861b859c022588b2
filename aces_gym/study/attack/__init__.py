"""`aces-gym attack`: how badly can a defender be beaten?"""

from aces_gym.study.attack.search import Attack, attack

__all__ = ["Attack", "attack"]
