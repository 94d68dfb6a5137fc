# One flap at the end of a slow belt, turned to an angle for each class. At rest it rejects.
camera:
  fps: 30

belt:
  mm_per_px: 0.3
  max_speed_mm_s: 150

gates:
  - name: flap
    kind: servo
    pin: 18
    distance_mm: 250
    lag_ms: 300  # its longest travel; items nearer each other than that are left to the rest angle
    rest_angle_deg: 0
    servo:
      min_pulse_us: 1000  # at -90 degrees
      max_pulse_us: 2000  # at +90 degrees
      # hardware_pwm: true  # does not jitter; see docs/wiring.md

routes:
  - {class: brick, gate: flap, angle_deg: -45}
  - {class: plate, gate: flap, angle_deg: 22.5}
  - {class: tile, gate: flap, angle_deg: 45}
