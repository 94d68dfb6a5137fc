# A webcam over a belt. Items are counted and no pin is used; add gates as in sorter.yaml.
camera:
  kind: usb
  # device: C920  # part of a name that `sorter cameras` lists; needed only if there are several
  # fps: 30       # the camera takes the nearest rate and size that it has
