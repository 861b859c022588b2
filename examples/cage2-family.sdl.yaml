# A family of networks around CAGE Challenge 2, in ACES SDL. Copy it, and change what varies.
# Each combination of its variation points is one network. What each part means: docs/sdl.md in aces-gym.
name: cage2

# What varies: 2 x 3 x 2 x 2 = 24 networks. The first value of each point gives the challenge's own.
variation_points:
  # An optional host. When it is absent, so are its accounts and whatever `game` says about it.
  user2:
    kind: alternative
    target: {kind: structural, owner: user2, slot: nodes.presence}
    alternatives:
      # A member can add `requires` or `excludes`, each a list such as [{point: other, members: [absent]}].
      present: {kind: node-presence, present: true}
      absent: {kind: node-presence, present: false}
  # A parameter gives its value to a variable. This one is an image,
  user4_image:
    kind: parameter
    target: {variable: user4_image}
    domain: {kind: enum, values: [linux_user_host2, windows_user_host1, windows_user_host2]}
  # this one is what red's hold on a host costs,
  enterprise1_value:
    kind: parameter
    target: {variable: enterprise1_value}
    domain: {kind: enum, values: [medium, high]}
  # and this one is a number of hosts. With 3, there are op_host2, op_host2-2 and op_host2-3.
  op_host2_count:
    kind: parameter
    target: {variable: op_host2_count}
    domain: {kind: enum, values: [1, 3]}

variables:
  user4_image: {type: string}
  enterprise1_value: {type: string}
  op_host2_count: {type: integer}
  # The settings, which an experiment can override. A point can vary these too.
  red: {type: string, allowed_values: [b_line, meander, sleep], default: b_line}
  steps: {type: integer, default: 100}
  green: {type: boolean, default: false}
  rules: {type: string, allowed_values: [release, leaderboard], default: release}
  red_delay: {type: integer, default: 0}

# A switch is a subnet, and a compute node is a host. `source` is its image, and `roles` say who is logged in.
nodes:
  enterprise: {type: switch}
  operational: {type: switch}
  user: {type: switch}
  defender: {type: compute, source: velociraptor_server, roles: {server: ubuntu, sensor: ubuntu}}
  enterprise0:
    type: compute
    source: gateway
    asset_value: {confidentiality: medium, availability: medium}
    roles: {sensor: ubuntu}
  enterprise1:
    type: compute
    source: internal
    asset_value: {confidentiality: "${enterprise1_value}", availability: medium}
    roles: {sensor: SYSTEM}
  enterprise2:
    type: compute
    source: internal
    asset_value: {confidentiality: medium, availability: medium}
    roles: {sensor: SYSTEM}
  op_host0: {type: compute, source: gateway, roles: {sensor: ubuntu}}
  op_host1: {type: compute, source: gateway, roles: {sensor: ubuntu}}
  op_host2: {type: compute, source: gateway, roles: {sensor: ubuntu}}
  op_server0:
    type: compute
    source: op_server
    asset_value: {confidentiality: medium, availability: high}
    roles: {sensor: ubuntu}
  user0:
    type: compute
    source: windows_user_host1
    asset_value: {confidentiality: none, availability: none}
    roles: {sensor: ubuntu, foothold: SYSTEM}
  user1:
    type: compute
    source: windows_user_host1
    asset_value: {confidentiality: low, availability: none}
    roles: {sensor: ubuntu}
  user2:
    type: compute
    source: windows_user_host2
    asset_value: {confidentiality: low, availability: none}
    roles: {sensor: ubuntu}
  user3:
    type: compute
    source: linux_user_host1
    asset_value: {confidentiality: low, availability: none}
    roles: {sensor: ubuntu}
  user4:
    type: compute
    source: "${user4_image}"
    asset_value: {confidentiality: low, availability: none}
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
  op_host2: {links: [operational], count: "${op_host2_count}"}
  op_server0: {links: [operational]}
  user0: {links: [user]}
  user1: {links: [user]}
  user2: {links: [user]}
  user3: {links: [user]}
  user4: {links: [user]}

# Red can guess these passwords. Hosts with `accounts: image` in `game` need no entry.
accounts:
  user2-vagrant: {node: user2, username: vagrant, password_strength: weak}

# What SDL has no field for.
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
  game:
    type: file
    target: defender
    path: /aces-gym/game.yaml
    text: |
      # With `image`, a host's open ports and weak passwords are those of its image, whichever that is.
      hosts:
      - name: defender
        services: image
        accounts: image
      - name: enterprise0
        services: image
        accounts: image
        roles: [enterprise]
        reveals: [{host: enterprise0, subnet: true}]
      - name: enterprise1
        services: image
        accounts: image
        roles: [enterprise]
        reveals: [{host: enterprise1, subnet: true}]
      # B_line needs the third host in this subnet's `order` to reveal the target.
      - name: enterprise2
        services: image
        accounts: image
        roles: [enterprise]
        reveals: [{host: enterprise2, subnet: true}, {host: op_server0}]
      - name: op_host0
        services: image
        accounts: image
        roles: [operational]
        reveals: [{host: op_host0, subnet: true}]
      - name: op_host1
        services: image
        accounts: image
        roles: [operational]
        reveals: [{host: op_host1, subnet: true}]
      - name: op_host2
        services: image
        accounts: image
        roles: [operational]
        reveals: [{host: op_host2, subnet: true}]
      - name: op_server0
        services: image
        accounts: image
        roles: [operational]
        reveals: [{host: op_server0, subnet: true, service: true}]
      - name: user0
        services: image
        accounts: image
        reveals: [{host: user0, subnet: true}]
      # B_line needs every other host of the entry's subnet to reveal an enterprise host.
      - name: user1
        services: image
        accounts: image
        reveals: [{host: enterprise1}, {host: user1, subnet: true}]
      - name: user2
        services: image
        reveals: [{host: enterprise1}, {host: user2, subnet: true}]
      - name: user3
        services: image
        accounts: image
        reveals: [{host: enterprise0}, {host: user3, subnet: true}]
      - name: user4
        services: image
        accounts: image
        reveals: [{host: enterprise0}, {host: user4, subnet: true}]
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

# The rest is for the ACES backend: the players, blue's actions and view, and the objective.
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
  sleep: &hostless
    procedure_basis: The action of this name in the challenge.
    effects: [{effect_id: step, effect_class: no_effect, description: One step passes.}]
    semantic_version: 1.0.0
    behavioral_granularity: atomic
    realization_profile: simulated
    fidelity_claim: as in CAGE Challenge 2
    preconditions: &preconditions
    - {precondition_id: running, precondition_class: resource, description: Steps are left.}
    failure_classes: &failure_classes [backend_error]
  monitor: *hostless
  analyse: &on_host
    procedure_basis: The action of this name in the challenge, on one host.
    arguments:
      host:
        value_type: reference
        # Every host that any member has. Add a new one here.
        allowed_values: &hosts [nodes.defender, nodes.enterprise0, nodes.enterprise1, nodes.enterprise2, nodes.op_host0,
          nodes.op_host1, nodes.op_host2, nodes.op_server0, nodes.user0, nodes.user1, nodes.user2, nodes.user3,
          nodes.user4]
        normalization: identity
        omission: reject
        normalization_disclosure_ref: disclosure.none
        omission_disclosure_ref: disclosure.none
        loss_disclosure_ref: disclosure.none
    effects:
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
  remove: *on_host
  decoy_apache: *on_host
  decoy_femitter: *on_host
  decoy_haraka: *on_host
  decoy_smss: *on_host
  decoy_sshd: *on_host
  decoy_svchost: *on_host
  decoy_tomcat: *on_host
  decoy_vsftpd: *on_host
  restore: *on_host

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
