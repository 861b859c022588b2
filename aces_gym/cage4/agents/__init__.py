"""The agents of a CAGE-4 study: a class for each of the five, a policy file, or a submission to the challenge."""
