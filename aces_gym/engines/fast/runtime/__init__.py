"""The course of an episode, the compiled calls that play it for a batch, and their tables."""
