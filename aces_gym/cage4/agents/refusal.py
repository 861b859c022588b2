"""What a submission may not have: all of CybORG that the fast engine doesn't keep."""

from typing import Any, NoReturn

from aces_gym.agents.protocol import Unplayable

_ADVICE = (
    "A Submission runs over BlueFlatWrapper, BlueEnterpriseWrapper or EnterpriseMAE. For what the raw observations "
    "tell, write an agent with observation = 'hosts'"
)
refused: list[Unplayable] = []  # so that code which catches the error can't go on as it never would on CybORG


def refuse(what: str) -> NoReturn:
    refused.append(Unplayable(f"it uses {what}, which the fast engine does not have. {_ADVICE}"))
    raise refused[-1]


class RawObservation:
    """Stands for CybORG's dict, which a wrapper may pass on but not read."""

    def _read(self, *_: Any) -> NoReturn:
        refuse("a raw observation")

    __getitem__ = __contains__ = __iter__ = __len__ = _read

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._read()


class Absent(type):
    """The type of a name of CybORG's that can be imported, and named in an annotation, but not used."""

    def __call__(cls, *args: Any, **keywords: Any) -> NoReturn:
        refuse(f"CybORG's {cls.absent}")

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"CybORG's {cls.absent}.{name}")


def absent(name: str, **constants: Any) -> type:
    return Absent(name, (), {"absent": name, **constants})
