# aces-gym run examples/rules/repaired-suite.yaml --out results/rules/repaired-suite --workers 2
name: defenders on suite:test under the released and the repaired rules
seed: 2027
scenario: suite:test
episodes: 20
agent: [sentinel, triage, react-restore]
red: [b_line, meander, pathfinder]
rules: [release, repaired]
