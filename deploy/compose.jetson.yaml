# Overrides compose.yaml for Jetson.
services:
  sightlist:
    build:
      dockerfile: deploy/jetpack7.Dockerfile
      args:
        RENDER_GID: ${RENDER_GID:?set it to the ID that `getent group render` prints}
    runtime: nvidia
