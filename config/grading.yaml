# Three pushers. Apples are graded by size and colour; all that no route takes falls off the end.
belt:
  mm_per_px: 0.7
  max_speed_mm_s: 500
  encoder: {pin: 20, mm_per_count: 0.5}  # optional, for a belt too plain to follow by eye

gates:
  - {name: large, pin: 17, distance_mm: 350, width_mm: 60, lag_ms: 40, pulse_ms: 120}
  - {name: small, pin: 27, distance_mm: 550, width_mm: 60, lag_ms: 40, pulse_ms: 120}
  - {name: pears, pin: 22, distance_mm: 750, width_mm: 60, lag_ms: 40, pulse_ms: 120}

routes:  # the first that fits wins
  - {class: apple, gate: large, grade: extra, length_mm: {min: 75},
     colour: red, colour_percent: {min: 50}}
  # A blemish limit also takes apples that would else be rejected as flawed.
  - {class: apple, gate: small, grade: second, length_mm: {min: 55},
     blemish_percent: {max: 5}, blemish_mm2: {max: 100}}
  # - {class: pear, gate: pears, weight_g: {min: 120}}  # after `sorter weigh`
  - {class: pear, gate: pears, width_mm: {min: 45}, area_mm2: {max: 8000}}

signals:
  ready_pin: 5  # lets the feeder run
  fault_pin: 6  # a lamp
