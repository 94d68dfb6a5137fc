# The whole service on a laptop: sorter run --config config/simulated.yaml
camera: {kind: simulated, fps: 30}
belt: {mm_per_px: 0.7}

gates:
  - {name: apples, pin: 17, distance_mm: 350, width_mm: 20}
  - {name: oranges, pin: 27, distance_mm: 500, width_mm: 20}

routes:
  - {class: washington apple, gate: apples}
  - {class: sunkist orange, gate: oranges}

simulator:
  kinds: [washington apple, sunkist orange]
  strangers: [honey mango, pear]
  stranger_share: 0.1
  # The rest, with their defaults:
  # seed: 0
  # random: false         # true lets the seed pick belt, light, view and crowding
  # speed_mm_s: 400
  # speed_profile: []     # [[seconds, mm/s], ...], joined by straight lines
  # items_per_s: 2.5
  # min_gap_mm: 25
  # item_mm: null         # one length for every kind
  # size_spread: 0.04
  # lateral_spread: 0.5
  # flawed_share: 0       # these get a brown patch
  # touching_share: 0
  # abreast: false        # true lets items lie side by side
  # sticking_share: 0     # of the tips of a stop-and-look tray, which leave the item there
  # bare_start_s: 1
  # start_loaded: false
  # belt_rgb: [44, 74, 118]
  # texture: 5
  # seam: true
  # pattern: none         # or joints, holes
  # hot_spot: 0           # extra light under a lamp
  # perspective: 0        # how much nearer one end of the view is
  # shake_px: 0
  # spin_deg_s: 0
  # encoder_scale: 1      # what the encoder says, over the truth
  # shadow: 0.35
  # noise: 2
  # exposure_ms: 1        # sets the blur
  # light_drift: 0.03
  # light_profile: []     # [[seconds, brightness], ...]
  # dropped_share: 0
  # faults: []            # [{kind: dark, from_s: 10, to_s: 12}]; or covered, jam, repeat, dust
