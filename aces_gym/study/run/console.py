"""What a run tells its user as it goes. It is all on standard error, apart from the results."""

import sys
from contextlib import AbstractContextManager, nullcontext

from rich.console import Console

from aces_gym.files.redaction import printable


def doing(what: str) -> AbstractContextManager[object]:
    console = Console(stderr=True)
    return console.status(what) if console.is_terminal else nullcontext()


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)
