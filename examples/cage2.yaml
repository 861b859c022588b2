# The nine cells of CAGE Challenge 2, for the built-in agents:
#   aces-gym run examples/cage2.yaml --out results/cage2
name: cage2
seed: 153
episodes: 1000 # in each cell
agent: [sleep, random, react-remove, react-restore, guardian]
red: [b_line, meander, sleep]
steps: [30, 50, 100]
# rules: leaderboard # the rules under which the challenge was scored; the report then shows its results too
