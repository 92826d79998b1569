"""Cameras that go wrong, each behind its own relay. The tests and a benchmark share them."""

import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from sightlist import Camera
from tests.relay import Relay, losing, restamping, truncating
from tests.scenes import Actor, encode, pictures
from tests.servers import PATIENCE, MediaMtx, wait_for

SECOND = 90_000
_X264 = {"bf": "0", "x264-params": "scenecut=0:b-adapt=0"}
_B_FRAMES = {"bf": "3"}


def _tamper(tamper):
    return lambda relay: setattr(relay, "tamper", tamper)


def _muted(relay):
    relay.tamper = lambda _: None
    relay.cut()


def _silenced(relay):
    relay.cut()
    relay.stall()


RELAYED = {
    "refuses": Relay.refuse,
    "accepts and stays silent": _silenced,
    "answers and sends no video": _muted,
    "stalls": Relay.stall,
    "loses packets": _tamper(losing(0.3)),
    "truncates slices": _tamper(truncating),
    "sends no timestamps": _tamper(restamping(lambda _: 0)),
    "runs backwards": _tamper(restamping(lambda stamp: -stamp)),
    "jumps back hours": _tamper(restamping(lambda stamp: stamp - 9_800 * SECOND)),
    "jumps on hours": _tamper(restamping(lambda stamp: stamp + 20_000 * SECOND)),
}
ENCODINGS = {
    "h264": ("libx264", "yuv420p", _X264, (480, 320)),
    "h264, larger": ("libx264", "yuv420p", _X264, (720, 480)),
    "h264 with B-frames": ("libx264", "yuv420p", _X264 | _B_FRAMES, (480, 320)),
    "h265": (
        "libx265",
        "yuv420p",
        {"x265-params": "open-gop=0:scenecut=0:log-level=none"},
        (480, 320),
    ),
    "mjpeg": (
        "mjpeg",
        "yuvj420p",
        {"huffman": "default", "force_duplicated_matrix": "1"},
        (480, 320),
    ),
    "av1": ("libsvtav1", "yuv420p", {"preset": "10", "b": "0", "crf": "30"}, (480, 320)),
}
CASES = {
    **{fault: ("h264", fault) for fault in RELAYED},
    "h265 loses packets": ("h265", "loses packets"),
    "mjpeg stalls": ("mjpeg", "stalls"),
    "av1 loses packets": ("av1", "loses packets"),
    "B-frames stall": ("h264 with B-frames", "stalls"),
    "restarts": ("h264", "h264"),
    "changes size": ("h264", "h264, larger"),
    "changes codec": ("h264", "h265"),
}
"""What each camera sends, and then its relay's fault or what it sends after a restart."""


@dataclass
class Outcome:
    during: object
    """The stream's status at the end of the fault."""
    after: object
    hits: list
    seconds: float
    """From the camera's return to the next hit."""


def clips(folder, faces):
    """Grace and Eileen take turns each second. A key frame comes every other second."""
    made = {}
    for number, (name, (codec, layout, options, size)) in enumerate(ENCODINGS.items()):
        place, width = (size[0] / 2, size[1] / 2), size[0] / 3
        cast = [Actor(f, i, i + 1, place, width=width) for i, f in enumerate(faces)]
        images = list(pictures(cast, 2, size))
        options = options | {"g": "24"}
        made[name] = encode(folder / f"{number}.mp4", images, codec, layout, options=options)
    return made


@contextmanager
def collecting(run):
    """By stream, each hit with the time at which it was announced."""
    hits = defaultdict(list)

    def collect():
        for hit in run:
            hits[hit.stream].append((hit, datetime.now(UTC)))

    (thread := threading.Thread(target=collect)).start()
    try:
        yield hits
    finally:
        run.stop()
        thread.join()


def endure(sightlist, folder, films, seconds, noticed=lambda statuses: True):
    """All the cases at once, with faults that last so long, and then until they are `noticed`."""
    with ExitStack() as stack:
        server = stack.enter_context(MediaMtx(folder))
        senders, relays, cameras = {}, {}, []
        for number, (case, (encoding, _)) in enumerate(CASES.items()):
            senders[case] = stack.enter_context(ExitStack())
            senders[case].enter_context(server.camera(f"cam{number}", films[encoding]))
            relays[case] = stack.enter_context(Relay(server.port))
            url = f"rtsp://127.0.0.1:{relays[case].port}/cam{number}"
            cameras.append(Camera(name=case, url=url, cooldown=0))
        run = stack.enter_context(sightlist.watch(*cameras))
        hits = stack.enter_context(collecting(run))

        def statuses_once(condition):
            """By case. If the wait is in vain, they are given as they are, to tell why."""
            deadline = time.monotonic() + PATIENCE / 3
            while True:
                statuses = {status.name: status for status in run.summary.streams}
                if condition(statuses) or time.monotonic() > deadline:
                    return statuses
                time.sleep(0.02)

        wait_for(lambda: hits.keys() == CASES.keys())

        for case, (_, fault) in CASES.items():
            RELAYED[fault](relays[case]) if fault in RELAYED else senders[case].close()
        time.sleep(seconds)
        during, back = statuses_once(noticed), {}
        for number, (case, (_, fault)) in enumerate(CASES.items()):
            relays[case].heal()
            back[case] = datetime.now(UTC)
            if fault not in RELAYED:
                senders[case].enter_context(server.camera(f"cam{number}", films[fault]))

        def resumed(case):
            return next((at for hit, at in hits[case] if hit.time > back[case]), None)

        wait_for(lambda: all(map(resumed, CASES)))
        after = statuses_once(lambda now: all(s.state == "running" for s in now.values()))
        return {
            case: Outcome(
                during[case],
                after[case],
                [hit for hit, _ in hits[case]],
                (resumed(case) - back[case]).total_seconds(),
            )
            for case in CASES
        }
