"""Join a Ray cluster, and say which pipelines its nodes should have."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from sightlist.cluster.actor import Pipeline
from sightlist.errors import SettingsError
from sightlist.pipeline.run import Job
from sightlist.processes import ONE_THREAD
from sightlist.runtime import Settings
from sightlist.workers.supervisor import CORES_A_CPU_WORKER

_PORT = 6379
# From this version on, a client rejects a cluster that has no token unless RAY_AUTH_MODE=disabled.
# Earlier clients join such a cluster even when they have a token themselves.
_MIN_RAY_VERSION = (2, 61)
_LOGIN = "PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGSSLMODE"
_RELEASE_SECONDS = 10.0
_CORES_A_GPU_PIPELINE, _MOST_A_GPU = 4, 4


@dataclass(frozen=True)
class Seat:
    """One pipeline's part of a node."""

    node_id: str
    number: int
    name: str
    cpus: float
    gpus: float


@contextmanager
def joined(address: str) -> Iterator[ModuleType]:
    """Gives `ray`. A program that has joined a cluster already keeps its connection."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise SettingsError("A cluster needs its extra: pip install '.[cluster]'") from None
    if tuple(map(int, ray.__version__.split(".")[:2])) < _MIN_RAY_VERSION:
        raise SettingsError(
            f"Ray {ray.__version__} does not enforce token authentication. Install Ray "
            f"{'.'.join(map(str, _MIN_RAY_VERSION))} or later: pip install '.[cluster]'"
        )
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(_reachable(address), log_to_driver=False, logging_level=logging.ERROR)
    except ray.exceptions.AuthenticationError:
        ray.shutdown()
        raise SettingsError(
            f"Cannot join the Ray cluster at {address}: token authentication failed. Start each "
            "node with the token from `ray get-auth-token --generate`, and put the same token in "
            "~/.ray/auth_token or RAY_AUTH_TOKEN here. To use a cluster without a token, on which "
            "any host that reaches it can run code and read camera passwords, set "
            "RAY_AUTH_MODE=disabled on the nodes and here."
        ) from None
    except Exception as error:  # of many kinds: no cluster, another version
        ray.shutdown()
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise SettingsError(f"Cannot join the Ray cluster at {address}: {reason}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _reachable(address: str) -> str:
    """Ray itself would keep trying for many minutes."""
    if address == "auto":
        return address
    parts = urlsplit(f"//{address}")
    if "/" in address or not parts.hostname:
        raise ValueError("give its head's HOST:PORT, or `auto`")
    socket.create_connection((parts.hostname, parts.port or _PORT), timeout=5).close()
    return address if parts.port else f"{address}:{_PORT}"


def require_room(ray: ModuleType) -> None:
    """A run that has just ended takes a moment to give its share back."""
    deadline = time.monotonic() + _RELEASE_SECONDS
    while ray.cluster_resources().get("CPU") and ray.available_resources().get("CPU", 0) < 0.5:
        if time.monotonic() > deadline:
            raise SettingsError(
                "All the cluster's CPUs are taken, perhaps by another Sightlist. A cluster runs "
                "one command at a time; add the sources to that one's streams.yaml."
            )
        time.sleep(0.2)


def seats(ray: ModuleType, each: int | None, use_gpus: bool) -> list[Seat]:
    """`each` is the number for each GPU, or for each node without one."""
    found = []
    for node in ray.nodes():
        cpus, gpus = (node["Resources"].get(key, 0) for key in ("CPU", "GPU"))
        if not (node["Alive"] and cpus):
            continue
        if gpus := int(gpus) if use_gpus else 0:
            usual = min(cpus // (gpus * _CORES_A_GPU_PIPELINE), _MOST_A_GPU)
        else:
            usual = cpus // CORES_A_CPU_WORKER
        count = (each or max(int(usual), 1)) * max(gpus, 1)
        name = f"{node['NodeManagerHostname']} ({node['NodeID'][:6]})"
        shares = _share(cpus, count), _share(gpus, count)
        found += [Seat(node["NodeID"], number, name, *shares) for number in range(count)]
    return found


def _share(amount: float, count: int) -> float:
    """Ray takes whole numbers, and fractions below 1."""
    return amount // count or int(1000 * amount / count) / 1000


def start(ray: ModuleType, seat: Seat, settings: Settings, job: Job) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    actor = ray.remote(Pipeline).options(
        num_cpus=seat.cpus,
        num_gpus=seat.gpus,
        max_restarts=-1,
        scheduling_strategy=NodeAffinitySchedulingStrategy(seat.node_id, soft=False),
        runtime_env={"env_vars": ONE_THREAD},
        enable_task_events=False,
    )
    if seat.gpus:
        settings = replace(settings, device="cuda")
    # As an argument, since Ray shows and logs an actor's environment.
    login = {key: os.environ[key] for key in _LOGIN if key in os.environ}
    return actor.remote(settings, job, max(int(seat.cpus), 1), login)
