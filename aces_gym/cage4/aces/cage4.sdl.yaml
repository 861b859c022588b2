# CAGE Challenge 4, in ACES SDL. What each part means: docs/sdl.md in aces-gym.
name: cage4

variables:
  red: {type: string, allowed_values: [finite_state, discovery, sleep], default: finite_state}
  steps: {type: integer, default: 500}

nodes:
  restricted_zone_a_subnet: {type: switch}
  operational_zone_a_subnet: {type: switch}
  restricted_zone_b_subnet: {type: switch}
  operational_zone_b_subnet: {type: switch}
  admin_network_subnet: {type: switch}
  office_network_subnet: {type: switch}
  public_access_zone_subnet: {type: switch}
  contractor_network_subnet: {type: switch}
  internet_subnet: {type: switch}
  restricted_zone_a_server: {type: compute}
  restricted_zone_a_user: {type: compute}
  operational_zone_a_server: {type: compute}
  operational_zone_a_user: {type: compute}
  restricted_zone_b_server: {type: compute}
  restricted_zone_b_user: {type: compute}
  operational_zone_b_server: {type: compute}
  operational_zone_b_user: {type: compute}
  admin_network_server: {type: compute}
  admin_network_user: {type: compute}
  office_network_server: {type: compute}
  office_network_user: {type: compute}
  public_access_zone_server: {type: compute}
  public_access_zone_user: {type: compute}
  contractor_network_server: {type: compute}
  contractor_network_user: {type: compute}

infrastructure:
  restricted_zone_a_subnet: {links: [internet_subnet]}
  operational_zone_a_subnet: {links: [restricted_zone_a_subnet]}
  restricted_zone_b_subnet: {links: [internet_subnet]}
  operational_zone_b_subnet: {links: [restricted_zone_b_subnet]}
  admin_network_subnet: {links: [public_access_zone_subnet]}
  office_network_subnet: {links: [public_access_zone_subnet]}
  public_access_zone_subnet: {links: [internet_subnet]}
  contractor_network_subnet: {links: [internet_subnet]}
  internet_subnet: {count: 1}
  restricted_zone_a_server: {count: 6, links: [restricted_zone_a_subnet]}
  restricted_zone_a_user: {count: 10, links: [restricted_zone_a_subnet]}
  operational_zone_a_server: {count: 6, links: [operational_zone_a_subnet]}
  operational_zone_a_user: {count: 10, links: [operational_zone_a_subnet]}
  restricted_zone_b_server: {count: 6, links: [restricted_zone_b_subnet]}
  restricted_zone_b_user: {count: 10, links: [restricted_zone_b_subnet]}
  operational_zone_b_server: {count: 6, links: [operational_zone_b_subnet]}
  operational_zone_b_user: {count: 10, links: [operational_zone_b_subnet]}
  admin_network_server: {count: 6, links: [admin_network_subnet]}
  admin_network_user: {count: 10, links: [admin_network_subnet]}
  office_network_server: {count: 6, links: [office_network_subnet]}
  office_network_user: {count: 10, links: [office_network_subnet]}
  public_access_zone_server: {count: 6, links: [public_access_zone_subnet]}
  public_access_zone_user: {count: 10, links: [public_access_zone_subnet]}
  contractor_network_server: {count: 6, links: [contractor_network_subnet]}
  contractor_network_user: {count: 10, links: [contractor_network_subnet]}

content:
  settings:
    type: file
    target: restricted_zone_a_server
    path: /aces-gym/cage4.yaml
    text: |
      red: ${red}
      steps: ${steps}

entities: {defenders: {role: blue}}

agents:
  blue_agent_0:
    affiliations: &affiliations [defenders]
    actions: &actions [sleep, monitor, analyse, remove, restore, decoy, allow, block]
    observation_boundaries: [blue_agent_0-view]
  blue_agent_1: {affiliations: *affiliations, actions: *actions, observation_boundaries: [blue_agent_1-view]}
  blue_agent_2: {affiliations: *affiliations, actions: *actions, observation_boundaries: [blue_agent_2-view]}
  blue_agent_3: {affiliations: *affiliations, actions: *actions, observation_boundaries: [blue_agent_3-view]}
  blue_agent_4: {affiliations: *affiliations, actions: *actions, observation_boundaries: [blue_agent_4-view]}
  red: {role: red, description: 'Six attackers, of the kind that red names. The backend plays them.'}
  green: {role: green, description: Ordinary users. The backend plays them.}

action_contracts:
  sleep:
    procedure_basis: Do nothing.
    arguments:
      message: &message
        value_type: integer
        minimum: 0
        maximum: 255
        default: 0
        normalization: identity
        omission: use_default
        default_disclosure_ref: disclosure.none
        normalization_disclosure_ref: disclosure.none
        omission_disclosure_ref: disclosure.none
        loss_disclosure_ref: disclosure.none
    effects: [{effect_id: step, effect_class: no_effect, description: One step passes.}]
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: &preconditions [{precondition_id: running, precondition_class: resource, description: Steps
          are left.}]
    failure_classes: &failure_classes [backend_error, precondition_unsatisfied]
  monitor:
    procedure_basis: Collect the sensors' reports, as happens after every step anyway.
    arguments: {message: *message}
    effects: [{effect_id: step, effect_class: no_effect, description: One step passes.}]
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes
  analyse:
    procedure_basis: Look for red's files on a host. It takes 2 steps, in which further actions have no effect
      on the network.
    arguments:
      host: &host
        value_type: reference
        allowed_values: &hosts [nodes.restricted_zone_a_server, nodes.restricted_zone_a_user, nodes.operational_zone_a_server,
          nodes.operational_zone_a_user, nodes.restricted_zone_b_server, nodes.restricted_zone_b_user, nodes.operational_zone_b_server,
          nodes.operational_zone_b_user, nodes.admin_network_server, nodes.admin_network_user, nodes.office_network_server,
          nodes.office_network_user, nodes.public_access_zone_server, nodes.public_access_zone_user]
        normalization: identity
        omission: reject
        normalization_disclosure_ref: disclosure.none
        omission_disclosure_ref: disclosure.none
        loss_disclosure_ref: disclosure.none
      message: *message
    effects:
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: *hosts
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes
  remove:
    procedure_basis: Stop the processes that were seen to start on a host, unless they are root's. It takes
      3 steps, in which further actions have no effect on the network.
    arguments: {host: *host, message: *message}
    effects:
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: *hosts
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes
  restore:
    procedure_basis: End red's sessions on a host and mend its services, at a cost of 1. It takes 5 steps,
      in which further actions have no effect on the network.
    arguments: {host: *host, message: *message}
    effects:
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: *hosts
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy:
    procedure_basis: Start a false service on a host. It takes 2 steps, in which further actions have no effect
      on the network.
    arguments: {host: *host, message: *message}
    effects:
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: *hosts
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes
  allow:
    procedure_basis: Let traffic from the source into the zone.
    arguments:
      zone: &zone
        value_type: reference
        allowed_values: [nodes.restricted_zone_a_subnet, nodes.operational_zone_a_subnet, nodes.restricted_zone_b_subnet,
          nodes.operational_zone_b_subnet, nodes.admin_network_subnet, nodes.office_network_subnet, nodes.public_access_zone_subnet]
        normalization: identity
        omission: reject
        normalization_disclosure_ref: disclosure.none
        omission_disclosure_ref: disclosure.none
        loss_disclosure_ref: disclosure.none
      source: &source
        value_type: reference
        allowed_values: [nodes.restricted_zone_a_subnet, nodes.operational_zone_a_subnet, nodes.restricted_zone_b_subnet,
          nodes.operational_zone_b_subnet, nodes.admin_network_subnet, nodes.office_network_subnet, nodes.public_access_zone_subnet,
          nodes.contractor_network_subnet, nodes.internet_subnet]
        normalization: identity
        omission: reject
        normalization_disclosure_ref: disclosure.none
        omission_disclosure_ref: disclosure.none
        loss_disclosure_ref: disclosure.none
      message: *message
    effects:
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: [nodes.restricted_zone_a_subnet, nodes.operational_zone_a_subnet, nodes.restricted_zone_b_subnet,
        nodes.operational_zone_b_subnet, nodes.admin_network_subnet, nodes.office_network_subnet, nodes.public_access_zone_subnet,
        nodes.contractor_network_subnet, nodes.internet_subnet]
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes
  block:
    procedure_basis: Keep traffic from the source out of the zone.
    arguments: {zone: *zone, source: *source, message: *message}
    effects:
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: [nodes.restricted_zone_a_subnet, nodes.operational_zone_a_subnet, nodes.restricted_zone_b_subnet,
        nodes.operational_zone_b_subnet, nodes.admin_network_subnet, nodes.office_network_subnet, nodes.public_access_zone_subnet,
        nodes.contractor_network_subnet, nodes.internet_subnet]
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 4
    preconditions: *preconditions
    failure_classes: *failure_classes

observation_boundaries:
  blue_agent_0-view:
    projection_basis: What its own sensors and actions have shown, its firewall, the phase and the messages.
    observable_refs: [nodes.restricted_zone_a_subnet, nodes.restricted_zone_a_server, nodes.restricted_zone_a_user]
    redaction_policy: 'Nothing else: no true state, no move of red''s or of another defender''s, no score.'
    latency_profile: same step
  blue_agent_1-view:
    projection_basis: What its own sensors and actions have shown, its firewall, the phase and the messages.
    observable_refs: [nodes.operational_zone_a_subnet, nodes.operational_zone_a_server, nodes.operational_zone_a_user]
    redaction_policy: 'Nothing else: no true state, no move of red''s or of another defender''s, no score.'
    latency_profile: same step
  blue_agent_2-view:
    projection_basis: What its own sensors and actions have shown, its firewall, the phase and the messages.
    observable_refs: [nodes.restricted_zone_b_subnet, nodes.restricted_zone_b_server, nodes.restricted_zone_b_user]
    redaction_policy: 'Nothing else: no true state, no move of red''s or of another defender''s, no score.'
    latency_profile: same step
  blue_agent_3-view:
    projection_basis: What its own sensors and actions have shown, its firewall, the phase and the messages.
    observable_refs: [nodes.operational_zone_b_subnet, nodes.operational_zone_b_server, nodes.operational_zone_b_user]
    redaction_policy: 'Nothing else: no true state, no move of red''s or of another defender''s, no score.'
    latency_profile: same step
  blue_agent_4-view:
    projection_basis: What its own sensors and actions have shown, its firewall, the phase and the messages.
    observable_refs: [nodes.admin_network_subnet, nodes.office_network_subnet, nodes.public_access_zone_subnet,
      nodes.admin_network_server, nodes.admin_network_user, nodes.office_network_server, nodes.office_network_user,
      nodes.public_access_zone_server, nodes.public_access_zone_user]
    redaction_policy: 'Nothing else: no true state, no move of red''s or of another defender''s, no score.'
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
  service-runs:
    description: Red has not stopped the operational service.
    subjects: [nodes.operational_zone_a_server, nodes.operational_zone_a_user, nodes.operational_zone_b_server,
      nodes.operational_zone_b_user]
    basis: observed_state
    evidence_requirements: [episode-state]
    predicate:
      kind: boolean
      property: service_stopped
      semantic_ref: urn:aces-gym:service_stopped
      expected: false

assertions: {service-always-runs: {proposition: service-runs, role: invariant}}

objectives: {defend: {owner: defenders, success: {assertions: [service-always-runs]}}}

workflows:
  episode:
    description: The objective is decided after the episode's last step.
    start: play
    steps:
      play: {type: objective, objective: defend, on_success: done, on_failure: done}
      done: {type: end}
