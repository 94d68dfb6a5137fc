# A phone or a network camera over a belt. Add gates as in sorter.yaml.
camera:
  kind: stream
  url: "http://phone.local:8080/video"  # MJPEG; or "rtsp://user:password@camera.local/stream"
  # delay_ms: 120  # from the belt to the picture; `sorter calibrate` finds it
  # width_px: 640  # shrinks the picture; by default it keeps the stream's size
