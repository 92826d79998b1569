"""Two Ray nodes and PostgreSQL, against one process: `python -m benchmarks.cluster`."""

import logging
import os
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.faults import enrol_portraits
from sightlist import Camera, Sightlist
from tests import datasets, faults, model_files
from tests.clusters import RAY_SETTINGS, Postgres, RayNodes
from tests.servers import MediaMtx, wait_for

CAMERAS = 8


@contextmanager
def two_nodes():
    with RayNodes() as nodes:
        nodes.add()
        nodes.add()
        yield nodes


def machine_seconds():
    """Of all this benchmark's processes, Ray's and PostgreSQL's included."""
    import psutil  # Ray brings its own

    return sum(sum(p.cpu_times()[:4]) for p in (psutil.Process(), *psutil.Process().children(True)))


def cost(sightlist, cameras, seconds, **options):
    """CPU milliseconds a frame once all are running: in the pipelines, and in everything."""
    with sightlist.watch(*cameras, **options) as run:
        wait_for(lambda: run.summary.frames > 30 * len(cameras), 120)
        before, began = run.summary, machine_seconds()
        time.sleep(seconds)
        after, spent = run.summary, machine_seconds() - began
    frames = (after.frames - before.frames) / 1000
    return (after.cpu_seconds - before.cpu_seconds) / frames, spent / frames


def compare(postgres, scratch):
    """Ray is not running while one machine alone is measured."""
    portal = datasets.root() / "portal"
    live = [Camera(url=portal / "portal.mp4", realtime=True)] * 12
    with Sightlist(scratch / "alone") as alone, Sightlist(postgres.new_database()) as shared:
        for sightlist in (alone, shared):
            sightlist.enroll(portal / "stills")
        by_itself = [cost(alone, live, 18) for _ in range(2)]
        with two_nodes() as nodes:
            together = [cost(shared, live, 18, cluster=nodes.address) for _ in range(2)]
    runs = list(zip(by_itself, together, strict=True))
    for index, where in enumerate(("the pipelines", "all processes")):
        one, many = (median(run[side][index] for run in runs) for side in (0, 1))
        print(f"CPU ms a frame, {where}: {one:.2f} alone, {many:.2f} on Ray, {many / one - 1:+.1%}")


def failures(nodes, postgres, scratch):
    with ExitStack() as stack:
        sightlist = stack.enter_context(Sightlist(postgres.new_database()))
        clip = faults.clips(scratch, enrol_portraits(sightlist, scratch))["h264"]
        url = stack.enter_context(stack.enter_context(MediaMtx(scratch)).camera("cam", clip))
        cameras = [Camera(name=str(number), url=url, cooldown=0) for number in range(CAMERAS)]
        run = stack.enter_context(sightlist.watch(*cameras, cluster=nodes.address))
        hits = stack.enter_context(faults.collecting(run))

        def until_all_hit(what, fault):
            began = datetime.now(UTC)
            fault()
            complete = datetime.now(UTC)

            def first(own):
                return next((at for hit, at in own if hit.time > complete), None)

            wait_for(lambda: len(hits) == CAMERAS and all(map(first, hits.values())), 90)
            print(f"{what}: {(max(map(first, hits.values())) - began).total_seconds():.1f} s")

        def hosts():
            return {s.node[-7:-1] for s in run.summary.streams if s.state == "running"}

        until_all_hit("Start, to a hit on every camera", lambda: None)
        doomed = wait_for(hosts).pop()
        until_all_hit("A node is killed, to a hit on every camera", lambda: nodes.kill(doomed))
        began, newcomer = time.monotonic(), nodes.add()
        wait_for(lambda: newcomer in hosts(), 90)
        print(f"A node is started, to its first camera: {time.monotonic() - began:.1f} s")
        time.sleep(3)
        freeze = partial(nodes.signal, newcomer, signal.SIGSTOP)
        until_all_hit("A node falls silent, to a hit on every camera", freeze)
        nodes.signal(newcomer, signal.SIGCONT)

        postgres.stop()
        time.sleep(5)
        postgres.start()
        wait_for(lambda: not run.summary.unstored and not run.summary.store_error)
        announced = [hit for own in list(hits.values()) for hit, _ in list(own)]
        missing = {hit.id for hit in announced} - {hit.id for hit in sightlist.hits(limit=10**6)}
        late = sum(not hit.stored for hit in announced)
        print(f"{len(announced)} hits, {late} while the database was down; missing: {len(missing)}")

        # The store refuses a removed person's hits at once. Without it, only the galleries can.
        sightlist.remove("Grace")
        time.sleep(1)
        postgres.stop()
        time.sleep(6)
        postgres.start()
        unstored = [hit.person for own in list(hits.values()) for hit, _ in own if not hit.stored]
        named = Counter(unstored) - Counter(hit.person for hit in announced if not hit.stored)
        print(f"Named from 1 s after Grace's removal, with the database down: {dict(named)}")


def main():
    os.environ |= RAY_SETTINGS | {"SIGHTLIST_MODELS": str(model_files.folder())}
    logging.disable(logging.ERROR)
    with TemporaryDirectory() as scratch, Postgres() as postgres:
        with two_nodes() as nodes:
            failures(nodes, postgres, Path(scratch))
        compare(postgres, Path(scratch))


if __name__ == "__main__":
    main()
