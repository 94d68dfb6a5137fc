# One air jet. Good beans ride to the end, and the jet removes all the rest.
# Here a failure would pass bad beans, so `ready` must be wired to stop the belt.
camera:
  fps: 100

belt:
  mm_per_px: 0.25
  max_speed_mm_s: 400

gates:
  - {name: jet, pin: 17, distance_mm: 120, width_mm: 4, lag_ms: 6}
  # After a start, a pause, a fault or a lost position, the jet blows off what lay unjudged
  # between it and the camera. `purge: false` turns that off.

reject_gate: jet
routes:
  - {class: good, gate: null}

signals:
  ready_pin: 5
  pause_pin: 16
  pause_when: open  # so that a cut wire pauses too
