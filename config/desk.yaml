# Stop and look, with no gates: point the camera at a table, and put things down one by one.
mode: stop
camera: {fps: 30}
