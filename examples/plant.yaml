# A plant behind two firewalls. Red starts on a laptop, and must pivot through a server to reach the control system.
network: plant
foothold: laptop
target: scada
subnets:
  office:
    hosts:
      laptop: {image: windows_user_host1, confidentiality: none}
      desk: {image: windows_user_host2, count: 8, reveals: servers}
  servers:
    from: [office]
    hosts:
      mail: {image: Gateway, confidentiality: medium}
      erp: {image: Internal, confidentiality: 2.5, reveals: scada}
  plant:
    from: {servers: [22, 80-443]}
    hosts:
      scada: {image: OP_Server, confidentiality: medium, availability: high}
