# Any x86-64 or Arm machine.
# docker build -f deploy/cpu.Dockerfile -t sightlist .
FROM python:3.14-slim-trixie

# KubeRay's probes run wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

# For KubeRay: --build-arg EXTRAS=kuberay
ARG EXTRAS=postgres
COPY . /src
RUN python3 -m venv /opt/sightlist \
    && /opt/sightlist/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[$EXTRAS]"

RUN useradd --system --uid 10001 --groups video --create-home sightlist \
    && install -d -o sightlist -m 700 /data /cache
USER 10001
ENV PATH=/opt/sightlist/bin:$PATH \
    SIGHTLIST_DATA=/data SIGHTLIST_SPOOL=/data/spool SIGHTLIST_CACHE=/cache
VOLUME ["/data", "/cache"]
ENTRYPOINT ["/opt/sightlist/bin/sightlist"]
CMD ["watch", "--config", "/etc/sightlist/streams.yaml", "--json"]
