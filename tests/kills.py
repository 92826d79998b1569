"""Kill `enroll` and `watch` at random moments. The tests and a benchmark share it."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

from sightlist import Sightlist


def killed(command, draw):
    """What it printed before SIGKILL, which comes soon after a random one of its first lines."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        lines = [process.stdout.readline() for _ in range(draw.choice([0, 1, 1, 2, 3, 5, 8]))]
        time.sleep(draw.uniform(0, 0.05 if lines else 1))
        process.kill()
        lines += process.stdout.readlines()
    assert process.returncode == -9, "it ended by itself"
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def endure(folder, portrait, clip, kills):
    """The hits and enrolments that were confirmed, and those of them that are missing."""
    data, draw = folder / "data", random.Random(0)
    sightlist = [sys.executable, "-m", "sightlist", "--json", "--data", data]
    confirmed, missing = {"hits": set(), "people": set()}, set()
    for number in range(kills):
        if number % 2:
            lines = killed([*sightlist, "watch", *[clip] * 40], draw)
            confirmed["hits"] |= {line["id"] for line in lines if line["stored"]}
        else:
            (batch := folder / f"batch{number}").mkdir()
            for index in range(100):
                shutil.copy(portrait, batch / f"{number}-{index}.jpg")
            lines = killed([*sightlist, "enroll", batch], draw)
            confirmed["people"] |= {line["name"] for line in lines if line["status"] == "enrolled"}
        with Sightlist(data) as reopened:
            if not number:
                reopened.enroll(portrait)
            missing |= confirmed["hits"] - {hit.id for hit in reopened.hits(limit=10**9)}
            missing |= confirmed["people"] - {p.name for p in reopened.people() if p.sources}
    with closing(sqlite3.connect(data / "sightlist.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return confirmed, missing
