# A factory in four layers. Red starts on a visitor's laptop, and each firewall admits only the layer before it.
network: factory
foothold: visitor
target: scada
subnets:
  office:
    hosts:
      visitor: {image: windows_user_host1, confidentiality: none}
      reception: {image: windows_user_host2, reveals: mail}
      sales: {image: windows_user_host1, confidentiality: 0.3, reveals: crm}
      buyer: {image: windows_user_host2, confidentiality: 0.3, reveals: erp}
      payroll: {image: windows_user_host1, confidentiality: 0.8, reveals: [erp, files]}
      director: {image: windows_user_host2, confidentiality: medium, reveals: [mail, files]}
      designer: {image: linux_user_host1, confidentiality: 0.6, reveals: files}
      helpdesk: {image: linux_user_host2, confidentiality: 0.4, reveals: servers}
      printer: {image: gateway, confidentiality: none}
  servers:
    from: [office]
    hosts:
      mail: {image: gateway, confidentiality: medium}
      files: {image: internal, confidentiality: 1.5}
      crm: {image: linux_user_host2, confidentiality: 1.2}
      erp: {image: internal, confidentiality: 2.5, reveals: historian}
      directory: {image: windows_user_host2, confidentiality: 3, reveals: jump}
      backup: {image: gateway, confidentiality: 2, reveals: operations}
  operations:
    from: {servers: [22, 80-443]}
    hosts:
      jump: {image: gateway, confidentiality: 0.5, reveals: control}
      historian: {image: internal, confidentiality: 1.5, reveals: scada}
      engineer: {image: windows_user_host1, confidentiality: 2, reveals: [scada, press, robot]}
      patches: {image: linux_user_host1, confidentiality: 0.4, reveals: panel}
      quality: {image: windows_user_host2, confidentiality: 0.7}
  control:
    from: {operations: [22]}
    hosts:
      scada: {image: op_server, confidentiality: medium, availability: high}
      panel: {image: windows_user_host1, confidentiality: 0.2}
      press: {image: op_server, availability: 4}
      robot: {image: op_server, availability: 2.5}
      camera: {image: gateway}
