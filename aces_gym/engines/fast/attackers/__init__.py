"""How each attacker chooses its next action, and what it notes for that."""
