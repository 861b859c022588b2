"""Saved models as agents."""
