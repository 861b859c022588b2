# A network for CAGE Challenge 2, in ACES SDL. What each part means: docs/sdl.md in aces-gym.
name: cage2

variables:
  red: {type: string, allowed_values: [b_line, meander, sleep], default: b_line}
  steps: {type: integer, default: 100}
  green: {type: boolean, default: false}
  rules: {type: string, allowed_values: [release, leaderboard, repaired], default: release}
  red_delay: {type: integer, default: 0}
  miss_rate: {type: number, default: 0}
  false_alarm_rate: {type: number, default: 0}
  restore_steps: {type: integer, default: 1}
  restore_cost: {type: number, default: 1}
  decoy_cost: {type: number, default: 0}

nodes:
  enterprise: {type: switch}
  operational: {type: switch}
  user: {type: switch}
  defender:
    type: compute
    source: velociraptor_server
    asset_value: {confidentiality: low, availability: low}
    services: [{name: ssh-22, port: 22}, {name: other-53, port: 53}, {name: other-68, port: 68}]
    roles: {server: ubuntu, sensor: ubuntu}
  enterprise0:
    type: compute
    source: gateway
    asset_value: {confidentiality: medium, availability: medium}
    services: [{name: ssh-22, port: 22}]
    roles: {sensor: ubuntu}
  enterprise1:
    type: compute
    source: internal
    asset_value: {confidentiality: medium, availability: medium}
    services:
    - {name: ssh-22, port: 22}
    - {name: other-135, port: 135}
    - {name: rdp-3389, port: 3389}
    - {name: other-445, port: 445}
    - {name: other-139, port: 139}
    - {name: web-80, port: 80}
    - {name: web-443, port: 443}
    roles: {sensor: SYSTEM}
  enterprise2:
    type: compute
    source: internal
    asset_value: {confidentiality: medium, availability: medium}
    services:
    - {name: ssh-22, port: 22}
    - {name: other-135, port: 135}
    - {name: rdp-3389, port: 3389}
    - {name: other-445, port: 445}
    - {name: other-139, port: 139}
    - {name: web-80, port: 80}
    - {name: web-443, port: 443}
    roles: {sensor: SYSTEM}
  op_host0:
    type: compute
    source: gateway
    asset_value: {confidentiality: low, availability: low}
    services: [{name: ssh-22, port: 22}]
    roles: {sensor: ubuntu}
  op_host1:
    type: compute
    source: gateway
    asset_value: {confidentiality: low, availability: low}
    services: [{name: ssh-22, port: 22}]
    roles: {sensor: ubuntu}
  op_host2:
    type: compute
    source: gateway
    asset_value: {confidentiality: low, availability: low}
    services: [{name: ssh-22, port: 22}]
    roles: {sensor: ubuntu}
  op_server0:
    type: compute
    source: op_server
    asset_value: {confidentiality: medium, availability: high}
    services: [{name: ssh-22, port: 22}]
    roles: {sensor: ubuntu}
  user0:
    type: compute
    source: windows_user_host1
    asset_value: {confidentiality: none, availability: none}
    services: [{name: ssh-22, port: 22}, {name: ftp-21, port: 21}]
    roles: {sensor: ubuntu, foothold: SYSTEM}
  user1:
    type: compute
    source: windows_user_host1
    asset_value: {confidentiality: low, availability: none}
    services: [{name: ssh-22, port: 22}, {name: ftp-21, port: 21}]
    roles: {sensor: ubuntu}
  user2:
    type: compute
    source: windows_user_host2
    asset_value: {confidentiality: low, availability: none}
    services:
    - {name: smb-445, port: 445}
    - {name: smb-139, port: 139}
    - {name: other-135, port: 135}
    - {name: rdp-3389, port: 3389}
    roles: {sensor: ubuntu}
  user3:
    type: compute
    source: linux_user_host1
    asset_value: {confidentiality: low, availability: none}
    services:
    - {name: web-80, port: 80}
    - {name: sql-3389, port: 3389}
    - {name: web-443, port: 443}
    - {name: smtp-25, port: 25}
    roles: {sensor: ubuntu}
  user4:
    type: compute
    source: linux_user_host2
    asset_value: {confidentiality: low, availability: none}
    services:
    - {name: ssh-22, port: 22}
    - {name: web-80, port: 80}
    - {name: sql-3390, port: 3390}
    - {name: web-443, port: 443}
    - {name: smtp-25, port: 25}
    roles: {sensor: ubuntu}

infrastructure:
  enterprise: {count: 1}
  operational: {acls: [{name: guard-user, direction: in, from_net: user, action: deny}]}
  user: {count: 1}
  defender: {links: [enterprise]}
  enterprise0: {links: [enterprise]}
  enterprise1: {links: [enterprise]}
  enterprise2: {links: [enterprise]}
  op_host0: {links: [operational]}
  op_host1: {links: [operational]}
  op_host2: {links: [operational]}
  op_server0: {links: [operational]}
  user0: {links: [user]}
  user1: {links: [user]}
  user2: {links: [user]}
  user3: {links: [user]}
  user4: {links: [user]}

accounts:
  enterprise0-pi: {node: enterprise0, username: pi, password_strength: weak}
  enterprise1-vagrant: {node: enterprise1, username: vagrant, password_strength: weak}
  enterprise2-vagrant: {node: enterprise2, username: vagrant, password_strength: weak}
  op_host0-pi: {node: op_host0, username: pi, password_strength: weak}
  op_host1-pi: {node: op_host1, username: pi, password_strength: weak}
  op_host2-pi: {node: op_host2, username: pi, password_strength: weak}
  op_server0-pi: {node: op_server0, username: pi, password_strength: weak}
  user0-vagrant: {node: user0, username: vagrant, password_strength: weak}
  user1-vagrant: {node: user1, username: vagrant, password_strength: weak}
  user2-vagrant: {node: user2, username: vagrant, password_strength: weak}
  user3-pi: {node: user3, username: pi, password_strength: weak}
  user4-pi: {node: user4, username: pi, password_strength: weak}

content:
  settings:
    type: file
    target: defender
    path: /aces-gym/settings.yaml
    text: |
      red: ${red}
      steps: ${steps}
      green: ${green}
      rules: ${rules}
      red_delay: ${red_delay}
      miss_rate: ${miss_rate}
      false_alarm_rate: ${false_alarm_rate}
      restore_steps: ${restore_steps}
      restore_cost: ${restore_cost}
      decoy_cost: ${decoy_cost}
  game:
    type: file
    target: defender
    path: /aces-gym/game.yaml
    text: |
      hosts:
      - {name: defender}
      - {name: enterprise0, roles: [enterprise], reveals: [{host: enterprise0, subnet: true}]}
      - {name: enterprise1, roles: [enterprise], reveals: [{host: enterprise1, subnet: true}]}
      - name: enterprise2
        roles: [enterprise]
        reveals: [{host: enterprise2, subnet: true}, {host: op_server0}]
      - {name: op_host0, roles: [operational], reveals: [{host: op_host0, subnet: true}]}
      - {name: op_host1, roles: [operational], reveals: [{host: op_host1, subnet: true}]}
      - {name: op_host2, roles: [operational], reveals: [{host: op_host2, subnet: true}]}
      - name: op_server0
        roles: [operational]
        reveals: [{host: op_server0, subnet: true, service: true}]
      - {name: user0, reveals: [{host: user0, subnet: true}]}
      - {name: user1, reveals: [{host: enterprise1}, {host: user1, subnet: true}]}
      - {name: user2, reveals: [{host: enterprise1}, {host: user2, subnet: true}]}
      - {name: user3, reveals: [{host: enterprise0}, {host: user3, subnet: true}]}
      - {name: user4, reveals: [{host: enterprise0}, {host: user4, subnet: true}]}
      subnets:
      - {name: enterprise, order: [enterprise0, enterprise1, enterprise2, defender]}
      - {name: operational, order: [op_server0, op_host0, op_host1, op_host2]}
      - {name: user, order: [user0, user1, user2, user3, user4]}
      blue:
        actions: [sleep, monitor, analyse, remove, decoy_apache, decoy_femitter, decoy_haraka, decoy_smss, decoy_sshd,
          decoy_svchost, decoy_tomcat, decoy_vsftpd, restore]
        sensor_order: [user0, user1, user2, user3, user4, enterprise0, enterprise1, enterprise2, defender, op_server0,
          op_host0, op_host1, op_host2]
      green:
        sessions: [user0, user1, user2, user3, user4, op_host0, op_host1, op_host2]
        targets: [user0, user1, user2, user3, user4, enterprise0, enterprise1, enterprise2]
      red: {knows: [{host: user0, subnet: true, name: true}], entry: user0, target: op_server0}

entities: {defenders: {role: blue}}

agents:
  blue:
    affiliations: [defenders]
    actions: [sleep, monitor, analyse, remove, decoy_apache, decoy_femitter, decoy_haraka, decoy_smss, decoy_sshd,
      decoy_svchost, decoy_tomcat, decoy_vsftpd, restore]
    observation_boundaries: [blue-view]
  red: {role: red, description: The attacker that the variable red names. The backend plays it.}
  green: {role: green, description: Ordinary users. The backend plays them.}

action_contracts:
  sleep:
    procedure_basis: Do nothing.
    effects: &effects [{effect_id: step, effect_class: no_effect, description: One step passes.}]
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: &preconditions [{precondition_id: running, precondition_class: resource, description: Steps
          are left.}]
    failure_classes: &failure_classes [backend_error]
  monitor:
    procedure_basis: Collect the sensors' reports, as happens after every step anyway.
    effects: *effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  analyse:
    procedure_basis: Look for red's files on a host.
    arguments: &arguments
      host:
        value_type: reference
        allowed_values: &hosts [nodes.defender, nodes.enterprise0, nodes.enterprise1, nodes.enterprise2, nodes.op_host0,
          nodes.op_host1, nodes.op_host2, nodes.op_server0, nodes.user0, nodes.user1, nodes.user2, nodes.user3,
          nodes.user4]
        normalization: identity
        omission: reject
        normalization_disclosure_ref: disclosure.none
        omission_disclosure_ref: disclosure.none
        loss_disclosure_ref: disclosure.none
    effects: &host_effects
    - effect_id: step
      effect_class: intended_effect
      description: One step passes.
      target_refs: *hosts
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  remove:
    procedure_basis: Kill the suspicious processes on a host, unless they are privileged.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_apache:
    procedure_basis: Start a fake apache service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_femitter:
    procedure_basis: Start a fake femitter service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_haraka:
    procedure_basis: Start a fake haraka service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_smss:
    procedure_basis: Start a fake smss service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_sshd:
    procedure_basis: Start a fake sshd service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_svchost:
    procedure_basis: Start a fake svchost service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_tomcat:
    procedure_basis: Start a fake tomcat service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  decoy_vsftpd:
    procedure_basis: Start a fake vsftpd service.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes
  restore:
    procedure_basis: Put a host back to its image. The settings give its cost and its steps.
    arguments: *arguments
    effects: *host_effects
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: *preconditions
    failure_classes: *failure_classes

observation_boundaries:
  blue-view:
    projection_basis: For each host, the last step's activity and the compromise that blue knows of.
    observable_refs: *hosts
    redaction_policy: 'Nothing else: no true state, no move of red''s, no score.'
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
    subjects: [nodes.op_server0]
    basis: observed_state
    evidence_requirements: [episode-state]
    predicate:
      kind: boolean
      property: service_stopped
      semantic_ref: urn:aces-gym:service_stopped
      expected: false

assertions: {service-always-runs: {proposition: service-runs, role: invariant}}

objectives:
  defend: {owner: defenders, assigned_participant: blue, success: {assertions: [service-always-runs]}}

workflows:
  episode:
    description: Each of blue's actions is one attempt. The objective is decided after the last.
    start: play
    steps:
      play: {type: retry, objective: defend, max_attempts: '${steps}', on_success: done, on_exhausted: done}
      done: {type: end}
