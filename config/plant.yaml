# A station that a PLC and Home Assistant can see. docs/plant.md has the registers and topics.
modbus:
  port: 5020
  address: 0.0.0.0          # by default only loopback
  writers: [192.168.1.20]   # all others may only read
  watchdog_s: 2             # pause when no writer asks for this long; by default never

mqtt:
  host: broker.local
  username: line1
  password: "change me"
  # tls: false
  # ca_file: /etc/sorter/broker-ca.pem  # by default the system's authorities
  # prefix: sorter
  # items: false            # publish an event for each item
  # commands: false         # obey whoever the broker lets publish
  # discovery: true         # tell Home Assistant
  # discovery_prefix: homeassistant
