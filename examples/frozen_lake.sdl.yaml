name: frozen-lake

nodes:
  lake: {type: compute, source: 4x4}  # the source names one of FrozenLake's maps

entities: {skaters: {role: blue}}

agents:
  blue: {affiliations: [skaters], actions: [left, down, right, up], observation_boundaries: [position]}

action_contracts:
  left: &move
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    procedure_basis: Move one square.
    realization_profile: simulated
    fidelity_claim: as in FrozenLake-v1
    preconditions: [{precondition_id: running, precondition_class: resource, description: Steps are left.}]
    effects: [{effect_id: step, effect_class: no_effect, description: One step passes.}]
    failure_classes: [backend_error]
  down: *move
  right: *move
  up: *move

observation_boundaries:
  position:
    projection_basis: The number of the skater's square.
    observable_refs: [nodes.lake]
    redaction_policy: Not the map.
    latency_profile: same step

evidence_requirements:
  episode-state:
    source_class: scenario_state
    scope: episode
    window: episode
    channel: api_response
    sensitivity: plain
    redaction: none
    integrity: none
    retention: not_retained
    loss_disclosure: not_expected

propositions:
  rewarded:
    description: Only the goal gives a reward.
    subjects: [agents.blue]
    basis: observed_state
    evidence_requirements: [episode-state]
    predicate:
      kind: number
      property: score
      semantic_ref: urn:aces-gym:score
      operator: greater_than
      expected: 0
      unit: points
      unit_semantic_ref: urn:aces-gym:points

assertions:
  at-goal: {proposition: rewarded, role: postcondition}

objectives:
  cross: {owner: skaters, success: {assertions: [at-goal]}}

workflows:
  episode:
    start: skate
    steps:
      skate: {type: objective, objective: cross, on_success: done}
      done: {type: end}
