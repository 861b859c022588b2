# A small network in CybORG's format, to copy and edit. The images come from the built-in catalogue.
Agents:
  Blue:
    AllowedSubnets: &everywhere [Office, Servers, Plant]
    INT:
      Hosts:
        Console: &known {Interfaces: All, System info: All}
        Enterprise0: *known
        Enterprise1: *known
        Op_Server0: *known
        User0: *known
        User1: *known
        User2: *known
    actions: [Sleep, Monitor, Analyse, Remove, DecoyApache, DecoyFemitter, DecoyHarakaSMPT, Restore]
    adversary: Red
    agent_type: SleepAgent
    reward_calculator_type: HybridAvailabilityConfidentiality
    starting_sessions:
      - {hostname: Console, username: ubuntu, type: VelociraptorServer, name: hub, artifacts: [NetworkConnections]}
      - {hostname: Enterprise0, username: ubuntu, type: VelociraptorClient, parent: hub}
      - {hostname: Enterprise1, username: SYSTEM, type: VelociraptorClient, parent: hub}
      - {hostname: Op_Server0, username: ubuntu, type: VelociraptorClient, parent: hub}
      - {hostname: User0, username: ubuntu, type: VelociraptorClient, parent: hub}
      - {hostname: User1, username: ubuntu, type: VelociraptorClient, parent: hub}
      - {hostname: User2, username: ubuntu, type: VelociraptorClient, parent: hub}
  Green:
    AllowedSubnets: *everywhere
    INT:
      Hosts:
        Enterprise0: {Interfaces: All, System info: All}
        User1: {Interfaces: All, System info: All}
        User2: {Interfaces: All, System info: All}
    actions: [Sleep, GreenPortScan]
    agent_type: SleepAgent
    starting_sessions:
      - {hostname: User1, username: GreenAgent, type: green_session}
  Red:
    AllowedSubnets: *everywhere
    INT:
      Hosts:
        User0: {Interfaces: All, System info: All}
    actions: [Sleep, DiscoverRemoteSystems, DiscoverNetworkServices, ExploitRemoteService, PrivilegeEscalate, Impact]
    agent_type: SleepAgent
    starting_sessions:
      - {hostname: User0, username: SYSTEM, type: RedAbstractSession}

Hosts:
  Console:
    image: Velociraptor_Server
  Enterprise0:
    image: Gateway
    ConfidentialityValue: Medium
    info:
      Enterprise0: {Interfaces: All}
  Enterprise1:
    image: Internal
    ConfidentialityValue: Medium
    info:
      Op_Server0: {Interfaces: IP Address}
  Op_Server0:
    image: OP_Server
    ConfidentialityValue: Medium
    AvailabilityValue: High
    info:
      Op_Server0: {Interfaces: All, Services: [OTService]}
  User0:
    image: windows_user_host1
    ConfidentialityValue: None
  User1:
    image: windows_user_host2
    info:
      Enterprise0: {Interfaces: IP Address}
  User2:
    image: linux_user_host2
    info:
      Enterprise0: {Interfaces: IP Address}

Subnets:
  Office:
    Hosts: [User0, User1, User2]
    Size: 3
    NACLs:
      all: {in: all}
  Servers:
    Hosts: [Enterprise0, Console, Enterprise1]  # B_line attacks the third
    Size: 3
    NACLs:
      all: {in: all}
  Plant:
    Hosts: [Op_Server0]
    Size: 1
    NACLs:
      Office: {in: None}
      all: {in: all}
