"""ACES SDL, to and from a ``Scenario``."""
