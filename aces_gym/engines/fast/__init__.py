"""The same game as CybORG's, draw for draw, compiled with numba.

``tables`` turns a scenario into the records of ``layout``. The rules are in ``blue``, ``red``, ``attackers`` and
``turn``; they draw from ``stream`` exactly when CybORG draws from ``random``, even where nobody uses the result.
"""

from aces_gym.engines.fast.engine import FastEngine

__all__ = ["FastEngine"]
