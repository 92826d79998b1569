"""Start-up, and each command, call and route on a small and a ten times larger input.

Usage: python -m benchmarks.interfaces
"""

import inspect
import logging
import os
import re
import subprocess
import time
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer

from benchmarks import comparing
from benchmarks.accuracy import Stage
from benchmarks.interfaces_inputs import Inputs
from benchmarks.interfaces_trials import COMMAND, calls, command, commands, routes, seconds
from benchmarks.serving import client
from sightlist import Sightlist
from sightlist.cli.main import app
from tests import datasets, model_files
from tests.scenes import encode

RUNS = 7
# Cameras have benchmarks of their own. `measure` takes 650 people, and LFW has not ten times that.
_LEFT_OUT = (
    "watch",
    "watch()",
    "serve",
    "serve()",
    "demo",
    "bench",
    "measure",
    "measure()",
    "close()",
)


def startup(folder):
    """Whole processes, with warm caches and 1,000 people listed."""
    _prepare(folder)
    Stage(folder)
    stills, data = sorted((datasets.root() / "portal/stills").iterdir())[:12], folder / "base"
    with Sightlist(data) as sightlist:
        sightlist.enroll(*stills)
    face = cv2.resize(cv2.imread(str(stills[0])), (240, 240))
    clip = encode(folder / "frame.mp4", [np.pad(face, [(240, 240), (520, 520), (0, 0)])])

    def first_hit():
        start, line = time.perf_counter(), [*COMMAND, "watch", clip, "--json", "--data", data]
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            first, taken = process.stdout.readline(), time.perf_counter() - start
            process.communicate()
        if b'"hit"' not in first:
            raise SystemExit(f"`watch` gave no hit: {first}")
        return taken

    trials = {
        "`--help`": lambda: seconds(command, "--help"),
        "`identify`, one photo": lambda: seconds(command, "identify", stills[0], "--data", data),
        "`watch`, to the hit in its first frame": first_hit,
    }
    rows = []
    for name, trial in trials.items():
        _, *times = (trial() for _ in range(1 + RUNS))
        rows.append((name, f"{np.median(times):.2f}", f"{min(times):.2f} to {max(times):.2f}"))
    return comparing.table(("Command", f"Seconds, median of {RUNS}", "Range"), rows)


def table(folder):
    """A row's time is that of its first name. The others do the same kind of work."""
    _prepare(folder)
    both, rows, tried = [Inputs(folder / f"x{scale}", scale) for scale in (1, 10)], [], []
    for trials in (commands, calls, routes):
        for (names, label, small), (*_, large) in zip(
            *(list(trials(g)) for g in both), strict=True
        ):
            tried += (own := names.split(", "))
            shown = ", ".join(f"`{name}`" for name in own)
            rows.append((shown, label, _time(small), _time(large), f"{large / small:.1f}"))
    patterns = [name.partition(" --")[0] for name in (*tried, *_LEFT_OUT)]
    if missing := [n for n in _everything(folder) if not any(fnmatchcase(n, p) for p in patterns)]:
        raise SystemExit(f"No trial stands for {', '.join(missing)}.")
    headings = "Command, call or route", "Small input", "Time", "On ten times that", "Ratio"
    return comparing.table(headings, rows)


def _everything(folder):
    for name, found in typer.main.get_command(app).commands.items():
        yield from (f"{name} {inner}".strip() for inner in getattr(found, "commands", [""]))
    for name, _ in inspect.getmembers(Sightlist, inspect.isfunction):
        if not name.startswith("_"):
            yield f"{name}()"
    with (
        Sightlist(folder / "none") as sightlist,
        sightlist.serve(port=0) as serving,
        client(sightlist, serving.url) as api,
    ):
        paths = api.get(f"{serving.url}/openapi.json").raise_for_status().json()["paths"]
    for path, methods in paths.items():
        short = re.sub(r"\{\w+\}", "{id}", path.removeprefix("/api/v1/"))
        yield from (f"{method.upper()} {short}" for method in methods)


def _prepare(folder):
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["SIGHTLIST_MODELS"] = str(model_files.folder())


def _time(taken):
    return f"{taken:.1f} s" if taken >= 0.995 else f"{float(f'{taken * 1000:.2g}'):g} ms"


def main():
    logging.getLogger("sightlist").setLevel(logging.ERROR)
    for part in (startup, table):
        with TemporaryDirectory() as folder:
            print(part(Path(folder)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
