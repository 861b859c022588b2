# Guardian's whole table:
#   aces-gym run examples/guardian.yaml --out results/guardian --check 100
name: guardian
seed: 31415
episodes: 1000
agent: guardian
red: [b_line, meander, sleep]
steps: [30, 50, 100]
rules: [leaderboard, release]
green: [false, true]
red_delay: [0, 3]
