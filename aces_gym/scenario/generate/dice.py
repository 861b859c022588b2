"""Draws that are the same on every Python. Of ``random.Random``, only ``random()`` is promised to stay as it is."""

import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Dice:
    def __init__(self, key: str) -> None:
        self._fraction = random.Random(int.from_bytes(hashlib.sha256(key.encode()).digest(), "big")).random

    def below(self, count: int) -> int:
        return int(self._fraction() * count)

    def between(self, least: int, most: int) -> int:
        return least + self.below(most - least + 1)

    def percent(self, chance: int) -> bool:
        return self.below(100) < chance

    def choice(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def weighted(self, weights: Mapping[Item, int]) -> Item:
        return self.choice([item for item, weight in weights.items() for _ in range(weight)])

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self._fraction())
