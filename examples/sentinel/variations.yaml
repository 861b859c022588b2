# aces-gym run examples/sentinel/variations.yaml --out results/sentinel/variations --check 2
name: sentinel with green, a late red and long episodes
seed: 2027
episodes: 200
agent: [sentinel, guardian]
red: [b_line, meander]
green: [false, true]
red_delay: [0, 20]
steps: [100, 500]
