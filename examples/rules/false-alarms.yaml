# After the training that repaired.yaml names:
# aces-gym run examples/rules/false-alarms.yaml --out results/rules/false-alarms
name: defenders against rising false_alarm_rate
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
false_alarm_rate: [0, 0.005, 0.01, 0.02, 0.05]
