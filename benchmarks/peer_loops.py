"""The peers' loops, as their own documentation has them.

Usage: python benchmarks/peer_loops.py FOLDER JOB ARGUMENT..., where JOB names a function of `JOBS`.
FOLDER has the float models. It imports nothing of ours, so that it runs in insightface's
environment too. Start-up is not held against a peer.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2


def opencv(folder, min_score=0.6, scale=1):
    """With a `scale`, it detects in a reduced frame and aligns from the full one."""
    detector = cv2.FaceDetectorYN.create(str(folder / "yunet.onnx"), "", (320, 320), min_score)
    recognizer = cv2.FaceRecognizerSF.create(str(folder / "sface.onnx"), "")

    def analyse(image):
        small = image if scale == 1 else cv2.resize(image, None, fx=scale, fy=scale)
        detector.setInputSize(small.shape[1::-1])
        faces = detector.detect(small)[1]
        faces = [] if faces is None else faces / scale
        return [(f[:4], recognizer.feature(recognizer.alignCrop(image, f))[0]) for f in faces]

    return analyse


def insightface(folder):
    """FaceAnalysis has no YuNet, so it detects with SCRFD-500M. It embeds with the same SFace."""
    import onnxruntime
    from insightface.app import FaceAnalysis

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    app = FaceAnalysis(
        name=str(folder / "insightface"), providers=["CPUExecutionProvider"], sess_options=options
    )
    app.prepare(ctx_id=-1, det_size=(640, 640))
    if set(app.models) != {"detection", "recognition"}:
        raise SystemExit(f"FaceAnalysis loaded {set(app.models)}")
    if app.models["recognition"].input_std != 1:
        raise SystemExit("FaceAnalysis has guessed SFace's scaling wrongly")

    def analyse(image):
        return [((*f.bbox[:2], *f.bbox[2:] - f.bbox[:2]), f.embedding) for f in app.get(image)]

    return analyse


PEERS = {
    "OpenCV, every frame": (opencv, None),
    "OpenCV, every frame, score 0.9": (lambda folder: opencv(folder, 0.9), None),
    "OpenCV, 5 Hz": (opencv, 5),
    "OpenCV, every frame, reduced": (lambda folder: opencv(folder, scale=0.4), None),
    "OpenCV, 5 Hz, reduced": (lambda folder: opencv(folder, scale=0.4), 5),
    "insightface, every frame": (insightface, None),
    "insightface, 5 Hz": (insightface, 5),
}


def frames(clip, rate):
    """Each frame's number and second, and its picture if it is to be analysed."""
    capture = cv2.VideoCapture(clip, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    frame_rate, number = capture.get(cv2.CAP_PROP_FPS), 0
    every = round(frame_rate / rate) if rate else 1
    while capture.grab():
        yield number, number / frame_rate, None if number % every else capture.retrieve()[1]
        number += 1


def plain(face):
    return [[float(value) for value in part] for part in face]


def enrol(folder, peer, photos):
    """The embedding of each photo's central face, by name."""
    analyse, listed = PEERS[peer][0](folder), {}
    for name, path in json.loads(Path(photos).read_text()).items():
        height, width, _ = (image := cv2.imread(path)).shape
        by_distance = {
            abs(complex(2 * x + w - width, 2 * y + h - height)): vector
            for (x, y, w, h), vector in analyse(image)
        }
        if by_distance:
            listed[name] = by_distance[min(by_distance)].tolist()
    return listed


def watch(folder, peer, clip):
    """On one thread."""
    (make, rate), faces = PEERS[peer], []
    analyse, start = make(folder), time.process_time()
    for number, _, image in frames(clip, rate):
        if image is not None:
            faces += [(number, face) for face in analyse(image)]
    cost = (time.process_time() - start) / (number + 1)
    return {"cost": cost, "faces": [(number, *plain(face)) for number, face in faces]}


def live(folder, peer, clip, count):
    """A thread for each camera, which plays the clip at its own speed. Gives each analysed frame's
    seconds from its due time to its embeddings, and gives up once that is 3 s."""
    make, rate = PEERS[peer]
    analysers, start = [make(folder) for _ in range(int(count))], time.perf_counter()

    def camera(index):
        ages = [0]
        for _, offset, image in frames(clip, rate):
            due = start + 2 * index / len(analysers) + offset
            time.sleep(max(due - time.perf_counter(), 0))
            if image is not None:
                analysers[index](image)
                ages.append(time.perf_counter() - due)
            if ages[-1] > 3:
                break
        return ages[1:]

    with ThreadPoolExecutor(len(analysers)) as pool:
        return [age for ages in pool.map(camera, range(len(analysers))) for age in ages]


JOBS = {job.__name__: job for job in (enrol, watch, live)}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    folder, job, *arguments = sys.argv[1:]
    print(json.dumps(JOBS[job](Path(folder), *arguments)))
