"""How each scripted attacker chooses its next action."""
