"""CAGE Challenge 4 side by side with its official source.

Only ``differential`` imports aces_gym, so the rest can record episodes under the NumPy that the source pins.
"""
