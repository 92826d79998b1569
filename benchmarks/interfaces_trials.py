"""Each command, call and route, tried on `Inputs`.

A trial gives the names that it stands for, the label of its input, and its seconds.
"""

import re
import subprocess
import sys
import time
from functools import partial

import httpx
import numpy as np

from benchmarks.interfaces_inputs import (
    CLIP,
    EMBEDDINGS,
    FEW_PHOTOS,
    GROUP,
    PARADE,
    PHOTOS,
    PORTRAIT,
    SOURCES,
    STORE,
)
from benchmarks.serving import client
from sightlist import Camera, Sightlist

COMMAND = [sys.executable, "-m", "sightlist"]
_PASSWORD = "correct horse battery"


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def typical(work, *arguments, **options):
    """The median of five runs, or of as many as begin in half a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        times.append(seconds(work, *arguments, **options))
    return np.median(times)


def command(*arguments):
    """A refused photo is no failure, though it sets the exit code of `enroll` and `import`."""
    run = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, input="")
    if run.returncode and not re.search(r"\d refused.*\.$", run.stderr):
        raise SystemExit(f"{arguments} failed:\n{run.stderr}")


def commands(given):
    """The whole process. A long job's Python call takes as long, less the start."""
    store, backup = given.copy_of_store(), given.new(".db")
    empty, out = given.new, ("--out", given.new())

    def trial(names, label, *arguments, data=store):
        first = names.split(", ")[0].split()
        return names, label, seconds(command, *first, *arguments, "--data", data)

    yield trial("enroll", PHOTOS, given.photos, data=empty())
    yield trial("people import, import_people()", "30 rows", given.sheet, data=empty())
    yield trial(
        "people import-embeddings, import_embeddings()", EMBEDDINGS, given.embeddings, data=empty()
    )
    yield trial("identify", STORE, given.photo)
    yield trial("verify", PORTRAIT, given.portrait, given.photo)
    yield trial("detect", PHOTOS, given.photos)
    yield trial("people list", STORE)
    yield trial("people show, people edit, log, retention, users *, tokens *", STORE, "person1")
    yield trial("hits", f"{STORE}, all printed", "--limit", 10**6)
    yield trial("people audit, audit()", STORE)
    yield trial("people export, export_people()", STORE, given.new(".xlsx"))
    yield trial("backup, backup()", STORE, backup)
    yield trial("restore, restore(), migrate, migrate()", STORE, backup, data=empty())
    yield trial("calibrate, calibrate()", PARADE, given.parade, *out)
    yield trial("people remove", STORE, "person1")
    yield trial("evaluate folder", PHOTOS, given.photos)
    yield trial("evaluate video", PARADE, given.parade, "--truth", given.truth)
    yield trial("evaluate lfw", "16 pairs", given.lfw, "--pairs", given.pairs)
    yield trial("evaluate widerface", FEW_PHOTOS, given.wider)
    yield trial("evaluate ijb", "30 templates", given.ijb)
    footage = "--precision", "int8", "--footage", given.few_photos
    yield trial("export --onnx-only, export()", f"{FEW_PHOTOS}, at INT8", *footage, *out)
    yield trial("probe, probe()", SOURCES, *[given.clip] * given.scale)
    yield trial("doctor", f"{STORE}, which it does not read")


def calls(given):
    """On an object that has its models and its list loaded."""
    with Sightlist(given.copy_of_store()) as sightlist:
        sightlist.identify(given.group)
        media = {
            PHOTOS: given.photos,
            PORTRAIT: given.portrait,
            GROUP: given.group,
            CLIP: given.clip,
        }
        yield "identify()", STORE, typical(sightlist.identify, given.photo)
        for label, path in media.items():
            yield "identify()", label, typical(sightlist.identify, path)
        for label in (PHOTOS, PORTRAIT, GROUP):
            yield "detect()", label, typical(sightlist.detect, media[label])
        for label in (PHOTOS, PORTRAIT, CLIP):
            yield "verify()", label, typical(sightlist.verify, media[label], given.photo)
        for label in (PHOTOS, PORTRAIT, CLIP):
            yield "enroll()", label, seconds(sightlist.enroll, media[label])
        yield "people()", STORE, typical(sightlist.people)
        yield "person()", STORE, typical(sightlist.person, "person1")
        yield "edit(), snooze()", STORE, seconds(sightlist.edit, "person1", reason="A test")
        yield "hits()", STORE, typical(sightlist.hits)
        yield "snapshot(), scene()", STORE, typical(sightlist.snapshot, given.hit)
        yield "review()", STORE, typical(sightlist.review, "confirmed", given.hit)
        yield "log(), retention(), undo_calibration()", STORE, typical(sightlist.log)
        yield "remove()", STORE, seconds(sightlist.remove, "person1")


def routes(given):
    """From a client in the server's process, on loopback. Paths are under /api/v1."""
    with Sightlist(given.copy_of_store()) as sightlist:
        sightlist.identify(given.group)  # loads the models and the list
        sightlist.accounts.add_user("ada", _PASSWORD, "viewer")
        with sightlist.serve(port=0) as serving, client(sightlist, serving.url) as api:
            yield from _of_the_store(given, api, serving.url)
        cameras = [Camera(url=given.clip, name=f"c{n}", realtime=True) for n in range(given.scale)]
        with sightlist.serve(*cameras, port=0) as serving, client(sightlist, serving.url) as api:
            ask = partial(_ask, api)
            yield ask("GET cameras/picture", SOURCES, "cameras/picture?stream=c0")
            yield ask("GET cameras", SOURCES)
            yield ask("GET status, GET /healthz", f"{SOURCES}, {STORE}")
            yield ask("GET /metrics", SOURCES, f"{serving.url}/metrics")

            def listen():
                with api.stream("GET", "events") as events:
                    next(events.iter_lines())

            yield "GET events", f"{SOURCES}, to the first line", typical(listen)


def _of_the_store(given, api, url):
    ask, hit = partial(_ask, api), f"hits/{given.hit}"
    photo, portrait, group = (p.read_bytes() for p in (given.photo, given.portrait, given.group))
    yield ask("GET hits", STORE)
    yield ask("GET hits", f"{STORE}, none of which fits", "hits?person=person1&stream=none")
    yield ask("GET hits.csv", STORE)
    yield ask("GET hits/{id}, GET hits/{id}/snapshot, GET hits/{id}/scene", STORE, hit)
    yield ask("GET reviews", STORE)
    yield ask("POST reviews", STORE, json={"hits": [given.hit], "verdict": "confirmed"})
    yield ask("GET people", STORE)
    yield ask("GET people", f"{STORE}, by part of a name", "people?q=nobody")
    yield ask("GET people/{id}, GET people/{id}/photos", STORE, "people/1")
    yield ask("GET people/{id}/portrait, GET people/{id}/photos/{id}", STORE, "people/1/portrait")
    yield ask("PATCH people/{id}, PUT people/{id}/snooze", STORE, "people/1", json={"reason": "A"})
    yield ask("GET lists", STORE)
    yield ask("POST identify", STORE, files={"file": photo})
    yield ask("POST identify", GROUP, files={"file": group})
    yield ask("POST verify", PORTRAIT, files={"a": portrait, "b": photo})
    files = [("files", (path.name, path.read_bytes())) for path in given.few_photos.glob("*/*")]
    yield ask("POST people, POST people/{id}/photos", FEW_PHOTOS, timer=seconds, files=files)
    yield ask("DELETE people/{id}, DELETE people/{id}/photos/{id}", STORE, "people/1", seconds)
    yield ask("GET log, * retention, * users*, * tokens*, GET me, POST logout", STORE)
    with httpx.Client(base_url=url) as browser:
        login = {"name": "ada", "password": _PASSWORD}
        yield _ask(browser, "POST /login, PUT me/password", STORE, json=login)


def _ask(api, names, label, path=None, timer=typical, **body):
    method, first = names.split(", ")[0].split()
    return (
        names,
        label,
        timer(lambda: api.request(method, path or first, **body).raise_for_status()),
    )
