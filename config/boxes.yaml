# Boxes of twelve apples. While one box is changed, the other is filled.
camera: {fps: 30}
belt: {mm_per_px: 0.7}

gates:
  - {name: left, pin: 17, distance_mm: 350, width_mm: 20, lag_ms: 15, pulse_ms: 60}
  - {name: right, pin: 27, distance_mm: 550, width_mm: 20, lag_ms: 15, pulse_ms: 60}

batches:
  - name: dozens
    gates: [left, right]
    items: 12                  # or, after `sorter weigh`, grams: 2000
    full_pin: [12, 13]         # a lamp at each box; or one pin for them all
    acknowledge_pin: [23, 24]  # a button at each box, pressed once it has been changed

routes:
  - {class: washington apple, gate: [left, right]}

signals: {ready_pin: 5}  # drops while every box is full

simulator:  # for `sorter demo --machine config/boxes.yaml`
  {kinds: [washington apple], stranger_share: 0.05, flawed_share: 0.05}
