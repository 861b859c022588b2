"""The same game as CybORG's, draw for draw, compiled with numba.

``tables`` turns a scenario into the records of ``layout``. The rules are in ``turn``, ``blue``, ``red``, ``b_line``
and ``meander``. They draw from ``stream`` exactly when CybORG draws from ``random``, even if nobody uses the result.
"""

from aces_gym.engines.fast.engine import FastEngine

__all__ = ["FastEngine"]
