# aces-gym run examples/sentinel/suite-large.yaml --out results/sentinel/suite-large --workers 2 --check 12
name: defenders on suite:large
seed: 2027
scenario: suite:large
episodes: 100
agent: [sentinel, triage, react-restore]
red: [b_line, meander, pathfinder]
