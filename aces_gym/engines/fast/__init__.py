"""The same game as CybORG's, draw for draw, compiled with numba.

The rules draw from ``stream`` exactly when CybORG draws from ``random``, even if nobody uses the result.
"""

from aces_gym.engines.fast.runtime.engine import FastEngine

__all__ = ["FastEngine"]
