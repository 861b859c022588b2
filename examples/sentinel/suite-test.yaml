# aces-gym run examples/sentinel/suite-test.yaml --out results/sentinel/suite-test --workers 2 --check 12
name: defenders on suite:test
seed: 2027
scenario: suite:test
episodes: 50
agent: [sentinel, triage, react-restore]
red: [b_line, meander, pathfinder]
