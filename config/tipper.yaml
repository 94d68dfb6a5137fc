# Stop and look. A feeder drops one item on a tray, which turns to one of six bearings and tips
# forwards or backwards: twelve bins.
mode: stop
camera: {fps: 30}

stop:
  rest_ms: 200   # nothing has moved for this long before an item is judged
  dwell_ms: 300  # the tray stays tipped for this long
  retries: 1     # an item that is still there is tipped once more; then that is a fault
  # look: at_rest  # or on_trigger, which is the default with a trigger pin

gates:
  - {name: pan, kind: servo, pin: 18, lag_ms: 400,
     servo: {min_angle_deg: -135, max_angle_deg: 135, min_pulse_us: 500, max_pulse_us: 2500}}
  - {name: tilt, kind: servo, pin: 19, lag_ms: 200}

routes:  # the gates go out in this order, and come back in reverse. `bin: crate 1` names a bin
  - {class: fuji apple, gate: [pan, tilt], angle_deg: [-120, 50]}
  - {class: manalagi apple, gate: [pan, tilt], angle_deg: [-120, -50]}
  - {class: washington apple, gate: [pan, tilt], angle_deg: [-95, 50]}
  - {class: arum manis a mango, gate: [pan, tilt], angle_deg: [-95, -50]}
  - {class: arum manis b mango, gate: [pan, tilt], angle_deg: [-70, 50]}
  - {class: golek mango, gate: [pan, tilt], angle_deg: [-70, -50]}
  - {class: honey mango, gate: [pan, tilt], angle_deg: [-45, 50]}
  - {class: podang mango, gate: [pan, tilt], angle_deg: [-45, -50]}
  - {class: sunkist orange, gate: [pan, tilt], angle_deg: [-20, 50]}
  - {class: siam orange, gate: [pan, tilt], angle_deg: [-20, -50]}
  - {class: pear, gate: [pan, tilt], angle_deg: [5, 50]}
  - {class: durian, gate: [pan, tilt], angle_deg: [5, -50]}

reject_gate: [pan, tilt]
reject_angle_deg: [30, 50]

signals:
  busy_pin: 13  # the feeder drops an item only while this is low
  # trigger_pin: 26
  # trigger_when: closed  # or `open`

simulator:  # for `sorter demo --machine config/tipper.yaml`
  kinds: [fuji apple, manalagi apple, washington apple, arum manis a mango, arum manis b mango,
          golek mango, honey mango, podang mango, sunkist orange, siam orange, pear, durian]
  flawed_share: 0.05
