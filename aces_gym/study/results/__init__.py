"""A result folder: its trials, rows and agents, and playing a stored episode again."""
