"""What pydantic finds, in our words. Its own text quotes the input, which may be secret."""

from collections.abc import Sequence

from pydantic import ValidationError
from pydantic_core import ErrorDetails

Place = Sequence[str | int]  # a path of keys and indices


def fault_cause(fault: ErrorDetails) -> str:
    return fault["msg"].removeprefix("Value error, ")


def first_fault(error: ValidationError) -> tuple[Place, str]:
    fault = error.errors()[0]
    return fault["loc"], fault_cause(fault)


def located(place: Place, cause: str) -> str:
    return f"{'.'.join(map(str, place))}: {cause}" if place else cause


def described(error: ValidationError, within: Place = ()) -> str:
    place, cause = first_fault(error)
    return located([*within, *place], cause)
