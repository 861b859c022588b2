# aces-gym train --form flat --rules repaired --against b_line --against meander --against pathfinder --out runs/repaired
# aces-gym run examples/rules/repaired.yaml --out results/rules/repaired
name: defenders under the released and the repaired rules
seed: 2027
episodes: 1000
agent:
  - guardian
  - sentinel
  - triage
  - react-restore
  - react-remove
  - {agent: ../../runs/repaired/policy.safetensors, label: trained}
red: [b_line, meander, pathfinder]
rules: [release, repaired]
