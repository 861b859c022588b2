"""The rules, as small functions over one game's record."""
