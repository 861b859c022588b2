"""Agents that see CybORG itself: its observations, its action objects and wrappers of their own."""
