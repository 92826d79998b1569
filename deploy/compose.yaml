# Sightlist on the CPU, with the console on this machine's loopback. See docs/deployment.md.
name: sightlist

services:
  sightlist:
    build:
      context: ..
      dockerfile: deploy/cpu.Dockerfile
    # Plain HTTP is safe only while `ports` publishes on 127.0.0.1. To publish on another address,
    # replace --allow-insecure-http with --tls-cert and --tls-key.
    command: serve --config streams.yaml --json --host 0.0.0.0 --allow-insecure-http
    ports:
      - 127.0.0.1:8420:8420
    working_dir: /etc/sightlist
    env_file:
      - {path: environment, format: raw, required: false}
      - &broker-passwords {path: mosquitto.env, format: raw, required: false}
    volumes:
      # A directory, because a mount of the file alone would miss an editor's atomic save.
      - type: bind
        source: ./config
        target: /etc/sightlist
        read_only: true
        bind: {create_host_path: false}
      - data:/data
      - cache:/cache
    init: true
    <<: &service-defaults
      restart: unless-stopped
      cap_drop: [ALL]
      security_opt: ["no-new-privileges:true"]
      logging: {driver: local}  # it rotates, unlike the default

  mosquitto:
    profiles: [mqtt]
    image: eclipse-mosquitto:2.1-alpine
    user: mosquitto
    entrypoint: [sh, /start.sh, "0.0.0.0", "1883", /mosquitto/data]
    ports:
      - 127.0.0.1:1883:1883
    env_file:
      - *broker-passwords
    volumes:
      - ./mosquitto.sh:/start.sh:ro
      - mosquitto:/mosquitto/data
    <<: *service-defaults

volumes:
  data:
  cache:
  mosquitto:
