"""Delivery, pages of hits, and what serving costs the cameras: `python -m benchmarks.serving`."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import httpx
import numpy as np

from benchmarks.comparing import table
from sightlist import Camera, Receiver, Sightlist
from sightlist.alerts.ledger import Ledger
from sightlist.store import schema
from tests import datasets, model_files
from tests.servers import Hook, Mosquitto

CAMERAS, SECONDS = 8, 22


def milliseconds(seconds):
    return "{:.0f} ms at p50, {:.0f} at p95".format(*np.percentile(seconds, (50, 95)) * 1000)


def delivery(sightlist, folder):
    decided, add = {}, Ledger.add

    def timed(ledger, hit, *pictures):
        decided[hit.id] = time.time()
        add(ledger, hit, *pictures)

    cameras = [Camera(url=datasets.root() / "portal/portal.mp4", realtime=True)] * CAMERAS
    with (
        patch.object(Ledger, "add", timed),
        Hook() as hook,
        Mosquitto(folder) as broker,
        broker.subscriber() as (messages, _),
    ):
        receivers = [
            Receiver(name="hook", url=hook.url, secret=hook.SECRET),
            Receiver(name="broker", url=broker.url),
        ]
        list(sightlist.watch(*cameras, receivers=receivers))
    arrivals = {
        "a webhook": [(event, at) for event, _, _, at in hook.requests],
        "an MQTT subscriber": [
            (json.loads(m), at) for topic, m, at in messages if topic.endswith("/events")
        ],
    }
    for kind, events in arrivals.items():
        delays = [at - decided[event["id"]] for event, at in events if event["type"] == "hit"]
        yield (
            f"From the decision to {kind}, {len(delays)} of {len(decided)} hits",
            milliseconds(delays),
        )


def add_hits(sightlist, count):
    """One every 2 s until now. `person1` has 29% of them, and most of the others have few."""
    draw, now = random.Random(0), datetime.now(UTC)
    reviews = ["confirmed"] * 90 + ["rejected"] * 9 + ["pending"]

    def row(number):
        time = now - timedelta(seconds=2 * (count - number))
        return {
            **dict.fromkeys(("track", "score", "threshold", "offset", "frame"), 1),
            **{"last_offset": 1, "best_score": 1, "time": time, "last_seen": time},
            "id": str(uuid.UUID(int=draw.getrandbits(128))),
            "person": f"person{int(draw.paretovariate(0.5)) % 1000}",
            "stream": f"camera{draw.randrange(16)}",
            "list": draw.choice(["a", "a", "a", "b"]),
            "review": draw.choice(reviews),
            "box": [0, 0, 1, 1],
        }

    with sightlist.runtime.database.write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -1000000")
        for start in range(0, count, 20_000):
            numbers = range(start, min(start + 20_000, count))
            connection.execute(schema.hits.insert(), list(map(row, numbers)))


def pages(sightlist, _, count=1_000_000):
    add_hits(sightlist, count)
    middle = datetime.now(UTC) - timedelta(seconds=count)
    queries = [
        *("hits", f"hits?after={middle:%Y%m%dT%H%M%S.%f}_0", "hits?person=person1"),
        *("hits?person=person900", "hits?stream=camera3&review=pending&list=b"),
        *("hits?person=person1&stream=none", "hits?review=confirmed&list=none"),
        *("hits?person=person1&list=none", "hits?person=person1&stream=camera3&review=pending"),
        *(f"hits?until={middle:%Y-%m-%dT%H:%M}&review=rejected", "reviews", "status"),
    ]
    with sightlist.serve(port=0) as serving, client(sightlist, serving.url) as api:
        times = {
            query: [api.get(query).raise_for_status().elapsed.total_seconds() for _ in range(20)]
            for query in queries
        }
    yield "A page of 50 among a million hits, with no cameras", milliseconds(times["hits"])
    slowest = max(times, key=lambda query: np.median(times[query]))
    yield f"The slowest of {len(times)} such queries, `{slowest}`", milliseconds(times[slowest])


def client(sightlist, url):
    _, token = sightlist.accounts.add_token(uuid.uuid4().hex, "administrator")
    headers = {"authorization": f"Bearer {token}"}
    return httpx.Client(base_url=f"{url}/api/v1/", headers=headers, timeout=120)


@contextmanager
def running(folder, command, summary, seconds=SECONDS):
    """The command, on live cameras. Its summary goes into `summary`."""
    streams = [{"url": str(datasets.root() / "portal/portal.mp4"), "realtime": True}] * CAMERAS
    (folder / "streams.yaml").write_text(json.dumps({"streams": streams}))
    line = [
        sys.executable,
        "-m",
        "sightlist",
        "--json",
        "--data",
        folder / "data",
        *command.split(),
    ]
    with (folder / "out").open("w") as out:
        process = subprocess.Popen(
            [*line, "--config", folder / "streams.yaml"],
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
        )
    try:
        awaited = r"http://\S+" if "serve" in command else "Using"
        url = next(match[0] for text in process.stderr if (match := re.search(awaited, text)))
        deadline = time.monotonic() + seconds
        yield url, deadline
        time.sleep(max(deadline - time.monotonic(), 0))
    finally:
        process.terminate()
        process.communicate()
    summary |= json.loads((folder / "out").read_text().splitlines()[-1])


def overhead(_, folder):
    costs = {"watch": [], "serve --port 0": []}
    for command in [*costs] * 3:
        with running(folder, command, summary := {}, seconds=25.5):
            pass  # both read the clip to its end
        costs[command].append(1000 * summary["cpu_seconds"] / summary["frames"])
    watch, serve = (np.median(values) for values in costs.values())
    yield "CPU time a frame, `serve` with no viewer against `watch`", f"{serve / watch - 1:+.1%}"


def identify(sightlist, folder, clients=20):
    photos = [files[0].read_bytes() for files in list(datasets.lfw("test").values())[:200]]

    def keep_asking(number):
        times = []
        while time.monotonic() < deadline:
            answer = api.post("identify", files={"file": photos[(number + len(times)) % 200]})
            times.append(answer.raise_for_status().elapsed.total_seconds())
        return times

    for count in (0, clients):
        with (
            running(folder, "serve --port 0", summary := {}) as (url, deadline),
            client(sightlist, url) as api,
            ThreadPoolExecutor(clients) as pool,
        ):
            times = [t for some in pool.map(keep_asking, range(count)) for t in some]
        dropped, late = summary["dropped"], summary["latency_ms"]["p99"]
        cameras = f"{dropped} frames dropped, {late:.0f} ms at p99"
        yield f"The cameras, with {count} clients calling `identify`", cameras
    yield "Those clients", f"{len(times) / SECONDS:.0f} answers a second, {milliseconds(times)}"


def main():
    parts = {part.__name__: part for part in (delivery, overhead, identify, pages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    os.environ["SIGHTLIST_MODELS"] = str(model_files.folder())
    rows = []
    for name in parser.parse_args().parts:
        with TemporaryDirectory() as scratch, Sightlist(Path(scratch, "data")) as sightlist:
            sightlist.enroll(datasets.root() / "portal/stills")
            rows += parts[name](sightlist, Path(scratch))
    print(table(("What", "Result"), rows))


if __name__ == "__main__":
    main()
