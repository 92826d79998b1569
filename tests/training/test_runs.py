"""The loop, on tiny networks."""

import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from sightlist import InputError, ModelError, SettingsError, Sightlist
from sightlist_training.annotations import read_annotations
from sightlist_training.recipes import recipe_of
from sightlist_training.sources import Source

if find_spec("timm"):
    import torch

    from sightlist_training.job import task_of, train

pytestmark = pytest.mark.training

TINY = {
    "detector": ["backbone=test_resnet", "width=16", "size=128", "crop=0.7,1"],
    "landmarks": ["width=4"],
    "embedder": ["backbone=test_resnet", "size=32", "dimensions=16", "prelu=true"],
}
SHORT = ["steps=4", "batch=4", "validate_every=2", "warm_up=0", "precision=fp32"]


def run(job, people, out, *changes, **options):
    labels = Source(people / "labels.txt")
    recipe = recipe_of(job, "small", [*TINY[job], *SHORT, *changes])
    return train(recipe, labels, out, **{"validation": labels, "device": "cpu"} | options)


@pytest.mark.parametrize(
    ("job", "changes"),
    [
        ("detector", []),
        ("landmarks", []),
        *(
            ("embedder", [f"loss={loss}"])
            for loss in ("crystal", "softmax", "sphereface", "cosface", "arcface")
        ),
    ],
)
def test_a_network_overfits_a_tiny_batch(people, job, changes):
    photos, random = read_annotations(people / "labels.txt"), np.random.default_rng(0)
    task = task_of(recipe_of(job, "small", [*TINY[job], *changes]), photos, photos)
    torch.manual_seed(0)
    batch = list(map(torch.stack, zip(*(task.example(i, random) for i in (0, 4, 8)), strict=True)))
    objective, losses = task.objective(), []
    optimiser = torch.optim.Adam(objective.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 60)
    for _ in range(60):
        optimiser.zero_grad()
        (loss := sum(objective(*batch).values())).backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    assert losses[-1] < 0.1 * losses[0]


@pytest.mark.parametrize(
    ("job", "changes"),
    [
        ("detector", ["optimiser=sgd"]),
        ("landmarks", ["precision=mixed"]),
        ("embedder", ["loss=sphereface"]),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(people, tmp_path, job, changes):
    def interrupt(title, done, total):
        if done == 3:
            raise KeyboardInterrupt

    whole, broken = tmp_path / "a/net", tmp_path / "b/net"
    expected = run(job, people, whole, *changes)
    with pytest.raises(KeyboardInterrupt):
        run(job, people, broken, *changes, progress=interrupt)
    steps = []
    resumed = run(job, people, broken, *changes, workers=1, progress=lambda *a: steps.append(a[1]))
    assert (steps, resumed.history) == ([3, 4], expected.history)
    assert (broken / "net.onnx").read_bytes() == (whole / "net.onnx").read_bytes()


def test_torchrun_trains_from_a_folder_and_the_runtime_takes_the_card(people, tmp_path, faces):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "sightlist_training"]
    command += ["run", "embedder", people, "--validation", people, "--out", tmp_path / "mine"]
    command += ["--device=cpu", "--json", *(f"--set={c}" for c in (*TINY["embedder"], *SHORT))]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("in 2 processes") == 1
    trained = json.loads(result.stdout.splitlines()[-1])  # Gloo prints there too
    assert [line["step"] for line in trained["history"]] == [2, 4]
    with Sightlist(tmp_path / "data", embedder=trained["card"]) as sightlist:
        assert sightlist.runtime.models.embedder.batches
        with pytest.raises(ModelError, match="sightlist measure"):
            sightlist.verify(faces.grace, faces.eileen)


def test_aligned_crops_need_no_detector_and_a_broken_one_is_passed_over(tmp_path, caplog):
    for number, crop in enumerate(np.random.default_rng(0).integers(0, 256, (4, 48, 48, 3), "u1")):
        (folder := tmp_path / f"crops/{number % 2}").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / f"{number}.png"), crop)
    crops = Source(tmp_path / "crops", aligned=True, models=tmp_path / "none")
    recipe = recipe_of("embedder", "small", [*TINY["embedder"], *SHORT])
    assert len(train(recipe, crops, tmp_path / "a", validation=crops).history) == 2
    (folder / "3.png").write_text("damaged")
    train(recipe, crops, tmp_path / "b", validation=crops)
    assert caplog.text.count("3.png: not a photo in a known format") == 2

    (card := tmp_path / "a/a.json").write_text(measured := card.read_text() + " ")
    train(recipe, crops, tmp_path / "a", validation=crops)
    assert card.read_text() == measured
    (tmp_path / "a/checkpoint.pt").unlink()
    with pytest.raises(SettingsError, match="would be overwritten"):
        train(recipe, crops, tmp_path / "a", validation=crops)


@pytest.mark.parametrize(("job", "shared"), [("landmarks", "Photos"), ("embedder", "People")])
def test_validating_on_the_training_data_gives_a_warning(people, tmp_path, caplog, job, shared):
    run(job, people, tmp_path / "net", "steps=1")
    assert f"{shared} in both the data and --validation" in caplog.text


@pytest.mark.parametrize("job", ["detector", "embedder"])
def test_a_wrong_backbone_is_named_before_any_labelling(people, tmp_path, job):
    with pytest.raises(SettingsError, match=r"no backbone named 'resnet19'\. Did you mean"):
        train(recipe_of(job, "small", ["backbone=resnet19"]), Source(people), tmp_path / "net")
    assert not (tmp_path / "net/labels.txt").exists()


def test_mistakes_in_a_run_are_named(people, tmp_path):
    run("embedder", people, out := tmp_path / "net")
    (damaged := tmp_path / "damaged.pt").write_bytes((out / "checkpoint.pt").read_bytes()[:999])
    new, start = tmp_path / "new", {"start_from": out / "checkpoint.pt"}
    for job, folder, changes, options, message in (
        ("embedder", out, ["seed=1"], {}, "differs in: seed"),
        ("embedder", out, ["steps=3"], {}, "at step 4 already"),
        ("embedder", tmp_path / "a b", [], {}, "names the model too"),
        ("embedder", new, ["rate=1e30", "validate_every=9"], {}, "not finite at step"),
        ("embedder", new, [], {"validation": None}, "Validation takes two people"),
        ("embedder", new, [], {"start_from": damaged}, "damaged, or not"),
        ("landmarks", new, [], start, "another network"),
        ("landmarks", new, [], {"pretrained": True}, "no pretrained weights"),
    ):
        with pytest.raises((InputError, SettingsError), match=message):
            run(job, people, folder, *changes, **options)
    run("embedder", people, new, "steps=1", "rate=1e-9", "seed=1", **start)
    first, second = (torch.load(f / "checkpoint.pt")["network"] for f in (out, new))
    assert torch.allclose(first["embedding.1.weight"], second["embedding.1.weight"], atol=1e-6)
