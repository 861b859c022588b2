# The built-in defenders on CAGE Challenge 4, as the challenge scores an entry: 100 episodes of 500 steps.
name: cage4
scenario: cage4
agent: [warden, random, sleep]
episodes: 100
