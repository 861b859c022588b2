"""Playing a study, and the commands that need to play its episodes again: merge and verify."""
