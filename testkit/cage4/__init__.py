"""CAGE Challenge 4 side by side with its official source.

Only ``differential`` and the defender ``warden`` need aces_gym. The rest runs on the source's pinned packages too.
"""
