# aces-gym run examples/sentinel/nine-cells.yaml --out results/sentinel/nine-cells --check 12
name: defenders on the nine cells
seed: 2027
episodes: 1000
agent: [sentinel, triage, react-restore, guardian]
red: [b_line, meander, sleep]
steps: [30, 50, 100]
