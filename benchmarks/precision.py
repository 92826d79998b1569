"""What FP16 and INT8 cost in accuracy, and what INT8 gains in speed, on the CPU.

Usage: python -m benchmarks.precision [--ranges FILE] [lfw] [widerface] [speed]

Both networks of the pair run at the named precision. A CPU rounds an FP16 graph's weights, but not
its activations.
"""

import argparse
import time
from contextlib import closing
from functools import partial

import numpy as np

from benchmarks.comparing import table
from sightlist import InputError, Sightlist
from sightlist.backends.cpu.choice import fastest
from sightlist.backends.cpu.network import Network
from sightlist.evaluation import evaluate_widerface
from sightlist.evaluation.lfw import read_pairs
from sightlist.models.graphs import Models
from sightlist.options import models_folder
from sightlist.pipeline import queries
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import EventLoop
from sightlist.timing import StageClock
from sightlist_calibration.metrics import found_at, pair_accuracy
from sightlist_export import probing, runtimes
from tests import datasets

PRECISIONS = ("fp32", "fp16", "int8")
LIST = 1000


def vectors_of(models, photos, precision):
    """Each photo's vector as enrolment takes it, or zeros where enrolment refuses."""
    clock, refused = StageClock(), np.zeros(models.embedder.card.dimensions)
    with closing(fastest(models, precision, clock)) as backend, closing(EventLoop()) as loop:
        job = partial(queries.portrait, Engine(models, backend, clock))
        subjects = zip(photos, loop.in_order(map(job, photos), 8), strict=True)
        return {p: refused if isinstance(s, InputError) else s.vector for p, s in subjects}


def lfw(models, _ranges):
    pairs = [pair for fold in read_pairs(datasets.root() / "lfw") for pair in fold]
    photos = sorted({photo for pair in pairs for photo in pair[:2]})
    vectors = {precision: vectors_of(models, photos, precision) for precision in PRECISIONS}
    people = sorted(datasets.lfw("test").values(), key=lambda files: len(files) < 2)
    mates = [(i, photo) for i, files in enumerate(people[:LIST]) for photo in files[1:]]
    strangers = [photo for files in people[LIST:] for photo in files]
    print(f"{len(mates)} photos of listed people, {len(strangers)} of strangers")
    print("| Enrolled at | Searched at | LFW pairs | Found at 1% false alerts |")
    mixed = [("fp32", "int8"), ("int8", "fp32"), ("fp16", "int8"), ("int8", "fp16")]
    for first, second in [(p, p) for p in PRECISIONS] + mixed:
        a, b = vectors[first], vectors[second]
        scores = np.array([a[left] @ b[right] for left, right, _ in pairs])
        accuracy = pair_accuracy(scores, np.array([same for *_, same in pairs]))
        gallery = np.array([a[files[0]] for files in people[:LIST]])
        searches = np.array([b[photo] for _, photo in mates]) @ gallery.T
        right = searches.argmax(axis=1) == [index for index, _ in mates]
        impostors = (np.array([b[photo] for photo in strangers]) @ gallery.T).max(axis=1)
        found = found_at(0.01, impostors, np.where(right, searches.max(axis=1), -np.inf))
        print(f"| {first} | {second} | {accuracy:.2%} | {found:.2%} |")


def widerface(_models, ranges):
    print("| Precision | Easy | Medium | Hard |")
    for precision in PRECISIONS:
        chosen = ranges if precision == "int8" else None
        with Sightlist(device="cpu", precision=precision, ranges=chosen) as sightlist:
            report = evaluate_widerface(sightlist, datasets.root() / "widerface")
        levels = (level.ap for level in report.levels.values())
        print(f"| {precision} |", " | ".join(f"{value:.4f}" for value in levels), "|")


def speed(models, _ranges):
    """The embedder's graphs take turns on one core, 100 faces at a time."""
    core, model = runtimes.openvino().Core(), models.embedder
    kinds = {"FP32": ("fp32", "f32"), "INT8, the rest in FP32": ("int8", "f32")}
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        kinds["INT8, the rest in bf16, as Sightlist runs it here"] = "int8", "bf16"
    networks = {
        label: Network(core, model, form, arithmetic, (model.card.size,) * 2)
        for label, (form, arithmetic) in kinds.items()
    }
    image, times = probing.pattern(model.card), {label: [] for label in kinds}
    for _ in range(10):
        for label, network in networks.items():
            for _ in range(100):
                start = time.thread_time()
                network.rehearse(image)
                times[label].append((time.thread_time() - start) * 1000)
    costs = {label: np.median(cost) for label, cost in times.items()}
    rows = [(label, f"{ms:.2f}", f"{costs['FP32'] / ms:.2f}") for label, ms in costs.items()]
    print(table(("Graph", "CPU ms a face", "Speed"), rows))


def main():
    parts = {part.__name__: part for part in (lfw, widerface, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--ranges")
    arguments = parser.parse_args()
    models = Models.open(models_folder(None), ranges=arguments.ranges)
    for name in arguments.parts or parts:
        parts[name](models, arguments.ranges)


if __name__ == "__main__":
    main()
