# An x86-64 server with an NVIDIA GPU. CUDA 13 needs driver 580 or later; else --build-arg CUDA=12.
# docker build -f deploy/cuda.Dockerfile -t sightlist .
ARG CUDA=13
FROM nvidia/cuda:12.9.2-devel-ubuntu24.04 AS cuda12
FROM nvidia/cuda:13.3.1-devel-ubuntu26.04 AS cuda13
# hadolint ignore=DL3006
FROM cuda${CUDA}
ARG CUDA

# Any driver of the same major version will do, as the kernels are compiled to machine code and not
# to PTX. The forward compatibility libraries would fail on GeForce cards.
ENV NVIDIA_REQUIRE_CUDA="cuda>=${CUDA}.0" NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# KubeRay's probes run wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-dev python3-venv wget \
    && rm -rf /var/lib/apt/lists/* /usr/local/cuda/compat

# pycuda is compiled here, against the driver's stub. nvcc stays, to compile the kernels for the GPU.
ARG LIBRARY_PATH=/usr/local/cuda/lib64/stubs
# For KubeRay: --build-arg EXTRAS=kuberay
ARG EXTRAS=postgres
COPY . /src
RUN /src/deploy/install.sh /opt/sightlist "cuda$CUDA${EXTRAS:+,$EXTRAS}" --no-cache

RUN useradd --system --uid 10001 --groups video --create-home sightlist \
    && install -d -o sightlist -m 700 /data /cache
USER 10001
ENV PATH=/opt/sightlist/bin:/usr/local/cuda/bin:$PATH \
    SIGHTLIST_DATA=/data SIGHTLIST_SPOOL=/data/spool SIGHTLIST_CACHE=/cache
VOLUME ["/data", "/cache"]
ENTRYPOINT ["/opt/sightlist/bin/sightlist"]
CMD ["watch", "--config", "/etc/sightlist/streams.yaml", "--json"]
