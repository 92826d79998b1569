"""What the benchmarks against peers and against decoding share."""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import av
import onnx
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from benchmarks import peer_loops
from sightlist.models.graphs import Models
from sightlist.options import models_folder
from sightlist_export.prepare import load_as_float
from tests import datasets

COLOURS = {"Sightlist": "tab:blue", "OpenCV": "tab:orange", "insightface": "tab:green"}


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--insightface",
        metavar="PYTHON",
        help="insightface brings a second OpenCV, so it needs an environment of its own",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG")
    return parser.parse_args()


class Peers:
    def __init__(self, folder, insightface):
        """They get the published weights as floats: OpenCV 5 cannot load SFace as it is stored."""
        models = Models.open(models_folder(None))
        for model in (models.detector, models.embedder):
            onnx.save(load_as_float(model.file), folder / f"{model.card.name}.onnx")
        (folder / "insightface").mkdir()
        for model in (folder / "sface.onnx", datasets.root() / "models/scrfd_500m_bnkps.onnx"):
            shutil.copy(model, folder / "insightface")
        self._folder, self._pythons = folder, {"OpenCV": sys.executable, "insightface": insightface}
        self.names = [peer for peer in peer_loops.PEERS if self._pythons[library(peer)]]
        if not insightface:
            print("insightface is left out, for want of --insightface.", file=sys.stderr)

    def run(self, job, peer, *arguments):
        command = self._pythons[library(peer)], peer_loops.__file__, self._folder, job, peer
        output = subprocess.check_output([*command, *map(str, arguments)], text=True)
        return json.loads(output.splitlines()[-1])


def library(label):
    return label.split()[0].rstrip(",")


def decoding(clip):
    """CPU seconds a frame, on one thread."""
    start = time.process_time()
    with av.open(clip) as container:
        container.streams.video[0].codec_context.thread_count = 1
        frames = sum(1 for _ in container.decode(video=0))
        return (time.process_time() - start) / frames


def table(head, rows):
    return "\n".join(
        f"| {' | '.join(map(str, row))} |" for row in (head, ["---"] * len(head), *rows)
    )


def chart(logarithmic, **labels):
    """Axes whose `logarithmic` one, "x" or "y", has plain numbers."""
    axes = Figure(figsize=(7.5, 4.2), dpi=110, layout="constrained").subplots()
    axes.set(**{f"{logarithmic}scale": "log"}, **labels)
    axis = getattr(axes, f"{logarithmic}axis")
    axis.set_major_formatter(ScalarFormatter())
    axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    return axes
