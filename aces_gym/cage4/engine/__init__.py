"""CAGE Challenge 4 in numba, draw for draw as its CybORG plays it."""
