# A row of eight air jets across a belt of coffee beans. Only the jets under a bad bean fire.
camera: {fps: 60}
belt: {mm_per_px: 0.25, max_speed_mm_s: 500}

gates:  # lane_mm counts across the belt from the middle of the picture; down or right is positive
  - {name: jet 1, pin: 17, lane_mm: [-60, -45], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 2, pin: 27, lane_mm: [-45, -30], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 3, pin: 22, lane_mm: [-30, -15], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 4, pin: 23, lane_mm: [-15, 0], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 5, pin: 24, lane_mm: [0, 15], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 6, pin: 25, lane_mm: [15, 30], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 7, pin: 12, lane_mm: [30, 45], distance_mm: 120, width_mm: 2, lag_ms: 4}
  - {name: jet 8, pin: 13, lane_mm: [45, 60], distance_mm: 120, width_mm: 2, lag_ms: 4}

reject_gate: [jet 1, jet 2, jet 3, jet 4, jet 5, jet 6, jet 7, jet 8]
routes:
  - {class: green bean, gate: null}

signals: {ready_pin: 5}

simulator:  # for `sorter demo --machine config/lanes.yaml`
  {kinds: [green bean], strangers: [black bean, sour bean], stranger_share: 0.05, flawed_share: 0.05,
   items_per_s: 50, speed_mm_s: 500, abreast: true, lateral_spread: 0.95, min_gap_mm: 1}
