"""Half an hour of `watch` on 8 failing cameras, on Linux: `python -m benchmarks.soak`."""

import argparse
import itertools
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests import datasets, model_files
from tests.relay import Relay
from tests.servers import MediaMtx

CAMERAS, FAULT_SECONDS, WARM_UP = 8, 3.0, 1 / 6


def footprint(pid):
    """Megabytes, threads and descriptors."""
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
    descriptors = len(list((process / "fd").iterdir()))
    return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), descriptors


def torment(relays, pid, seconds):
    """Each camera in turn is cut, refused or stalled. Gives the footprint at each fault."""
    samples, deadline = [], time.monotonic() + seconds
    faults = itertools.cycle([Relay.cut, Relay.refuse, Relay.cut, Relay.stall, Relay.cut])
    for relay, fault in zip(itertools.cycle(relays), faults, strict=False):
        if time.monotonic() > deadline:
            break
        fault(relay)
        time.sleep(FAULT_SECONDS)
        relay.heal()
        samples.append(footprint(pid))
    time.sleep(12)  # until the last stalled connection has timed out
    return samples, footprint(pid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    seconds, portal = 60 * parser.parse_args().minutes, datasets.root() / "portal"
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        server = stack.enter_context(MediaMtx(scratch))
        stack.enter_context(server.camera("cam", portal / "portal.mp4"))
        relays = [stack.enter_context(Relay(server.port)) for _ in range(CAMERAS)]
        sightlist = [sys.executable, "-m", "sightlist", "--json", "--data", scratch]
        sightlist += ["--models", model_files.folder()]
        subprocess.run([*sightlist, "enroll", portal / "stills"], check=True, capture_output=True)
        urls = [f"rtsp://127.0.0.1:{relay.port}/cam" for relay in relays]
        with (scratch / "out").open("w") as out:
            command = [*sightlist, "watch", *urls]
            process = subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
        try:
            warm, calm_before = torment(relays, process.pid, seconds * WARM_UP)
            samples, calm_after = torment(relays, process.pid, seconds * (1 - WARM_UP))
        finally:
            process.terminate()
            process.wait()
        summary = json.loads((scratch / "out").read_text().splitlines()[-1])
    span = max(len(warm) // 5, 1)
    first, last = (median(mb for mb, *_ in part[-span:]) for part in (warm, samples))
    reconnects = sum(stream["reconnects"] for stream in summary["streams"])
    print(f"{summary['seconds']:.0f} s, {reconnects} reconnects, {summary['hits']} hits")
    print(f"Memory after warm-up {first:.1f} MB, at the end {last:.1f} MB: {last / first - 1:+.1%}")
    print("By tenth:", *(f"{mb:.0f}" for mb, *_ in samples[:: max(len(samples) // 10, 1)]))
    print(f"Threads {calm_before[1]}, then {calm_after[1]}")
    print(f"Descriptors {calm_before[2]}, then {calm_after[2]}")


if __name__ == "__main__":
    main()
