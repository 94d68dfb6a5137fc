# A laptop's webcam, pointed at a plain table: put things under it, name them, see them recognised.
# `sorter run --config config/webcam.yaml`, then open http://127.0.0.1:8080. No pin is used.
mode: stop

camera:
  kind: usb
  # device: C920  # part of a name that `sorter cameras` lists; needed only if there are several
