# Cameras for `sightlist watch --config streams.yaml`. Only `url` is required.
# This is an example, with no real camera. docs/configuration.md describes every key.
streams:
  - name: front-door
    url: rtsp://front-door.example:554/stream1
    # ${NAME} is taken from the environment. Any character works in these two.
    username: viewer
    password: ${FRONT_DOOR_PASSWORD}
    # For rtsps:// and https://. A camera with a self-signed certificate needs false.
    verify_tls: true

    # Frames analysed a second.
    rate: 6
    # The smallest face wanted, in pixels across. Doubling it makes detection 4 times cheaper.
    min_face: 36
    # Degrees clockwise that bring faces upright: 0, 90, 180 or 270.
    rotation: 0
    # Seconds that a person can be out of sight and still count as the same sighting.
    cooldown: 10

    # Search at more scales, for tiny faces and close-ups. It is 5 times dearer.
    thorough: false
    # The share of passing strangers that may raise an alert here, if not --false-alert-rate.
    false_alert_rate: 0.001

    # Search only these lists here. Without the key, all are searched.
    lists: [default]
    # Keep a picture of the whole view with each hit, with everyone else blurred.
    scene: false
    # Each hit gets this link into your recorder.
    recorder: https://recorder.example/play?camera={stream}&start={epoch-10}

    # auto: NVDEC on a GPU that has it. Or software, nvdec, or an FFmpeg decoder such as h264_nvmpi.
    decoder: auto

    # Points are [x, y], as fractions of the picture from its top left corner.
    # Two points are a rectangle's opposite corners; more are a polygon.
    zones:
      - [[0.2, 0.0], [1.0, 1.0]]
    ignore:
      - [[0.8, 0.1], [0.95, 0.1], [0.95, 0.4], [0.8, 0.4]]

  # - name: yard
  #   url: http://yard.example/video.mjpg
  # - name: webcam
  #   url: /dev/video0
  # - name: recording
  #   url: footage/monday.mp4    # relative to this file
  #   realtime: true             # play it like a camera, not as fast as possible
  #   fps: 12.5                  # its true frame rate, if it declares none or a wrong one
  #   video_track: 2             # read only this one; by default each track is a stream

# Where alerts go. docs/alerts.md describes every key.
# receivers:
#   - name: guard-desk
#     url: https://alerts.example/sightlist
#     secret: ${WEBHOOK_SECRET}  # from: echo whsec_$(openssl rand -base64 32)
#   - name: home
#     url: mqtts://broker.example
#     username: sightlist
#     password: ${BROKER_PASSWORD}
#     home_assistant: true
