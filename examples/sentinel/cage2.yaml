# aces-gym run examples/sentinel/cage2.yaml --out results/sentinel/cage2 --check 12
name: defenders on cage2
seed: 2027
episodes: 1000
agent: [sentinel, triage, react-restore, guardian]
red: [b_line, meander, pathfinder]
