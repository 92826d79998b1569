# Jetson Orin or Thor on JetPack 7.2: CUDA 13.2, and TensorRT 10.16, which has no Python 3.14 build.
# For Thor on JetPack 7.0 or 7.1: --build-arg TAG=25.08-py3. Build on the board:
# docker build -f deploy/jetpack7.Dockerfile -t sightlist \
#     --build-arg RENDER_GID="$(getent group render | cut -d: -f3)" .
ARG TAG=26.05-py3
FROM nvcr.io/nvidia/tensorrt:${TAG}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

# pycuda is compiled here, against the driver's stub. nvcc stays, to compile the kernels for the GPU.
ENV PATH=/usr/local/cuda/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
ARG LIBRARY_PATH=/usr/local/cuda/lib64/stubs
# The image pins packages of its own.
ENV PIP_CONSTRAINT=""
COPY . /src
RUN python3 -m venv --system-site-packages /opt/sightlist \
    && /opt/sightlist/bin/pip install --no-cache-dir --constraint /src/constraints.txt \
        --constraint /src/deploy/constraints-gpu.txt "/src[jetson]"

# cuInit opens /dev/nvmap (group video) and /dev/dri/renderD* (group render, whose ID varies by host).
ARG RENDER_GID
RUN groupadd --non-unique --gid "${RENDER_GID:?pass the ID of the group render on the host}" host-render \
    && useradd --system --uid 10001 --groups video,host-render --create-home sightlist \
    && install -d -o sightlist -m 700 /data /cache
USER 10001
ENV SIGHTLIST_DATA=/data SIGHTLIST_SPOOL=/data/spool SIGHTLIST_CACHE=/cache
VOLUME ["/data", "/cache"]
ENTRYPOINT ["/opt/sightlist/bin/sightlist"]
CMD ["watch", "--config", "/etc/sightlist/streams.yaml", "--json"]
