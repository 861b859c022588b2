"""Tells a library's files from a user's."""

import site
import traceback
from pathlib import Path

import numpy as np

_LIBRARIES = (Path(traceback.__file__).parent, Path(np.__file__).parents[1], Path(__file__).parents[1])
_PREFIXES = ("<", *(f"{folder}/" for folder in (*_LIBRARIES, *site.getsitepackages(), site.getusersitepackages())))


def is_library(filename: str) -> bool:
    return filename.startswith(_PREFIXES)
