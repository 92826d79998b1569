# Overrides compose.yaml for an x86-64 server with NVIDIA GPUs. CUDA=12 suits drivers before 580.
services:
  sightlist:
    build:
      dockerfile: deploy/cuda.Dockerfile
      args:
        CUDA: ${CUDA:-13}
    gpus: all
