# After the training that repaired.yaml names:
# aces-gym run examples/rules/misses.yaml --out results/rules/misses
name: defenders against rising miss_rate
seed: 2027
episodes: 500
agent:
  - guardian
  - sentinel
  - triage
  - react-restore
  - react-remove
  - {agent: ../../runs/repaired/policy.safetensors, label: trained}
red: [b_line, meander, pathfinder]
rules: repaired
miss_rate: [0, 0.1, 0.25, 0.5, 0.75]
