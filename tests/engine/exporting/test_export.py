"""`sightlist export`, with the real models."""

import json
import sys
from pathlib import Path

import av
import numpy as np
import onnx
import pytest

from sightlist import Camera, GateError, InputError, ModelError, SettingsError, Sightlist
from sightlist.exporting import samples
from sightlist.video.sampling import spread
from sightlist_export.qdq_rules import violations
from tests import own_models
from tests.scenes import Actor, film


def export(folder, *footage, **options):
    with Sightlist(folder / "data", **options) as sightlist:
        return sightlist.export(*footage, out=folder / "out", onnx_only=True)


def test_int8_is_calibrated_on_footage_and_its_ranges_are_used_again(
    cli, footage, photos, tmp_path
):
    command = "export", "--precision", "int8", "--onnx-only", "--footage", footage
    (report,) = cli(*command, "--out", "out", "--json").json
    out = tmp_path / "out"
    assert report == json.loads((out / "report.json").read_text())
    assert report["passed"]
    assert [c["method"] for c in report["calibrations"]] == ["percentile"] * 2
    assert (out / "report.png").read_bytes().startswith(b"\x89PNG")
    assert len(graphs := list(out.glob("*.onnx"))) == 4
    assert [violations(onnx.load(path)) for path in graphs] == [[]] * 4
    assert (out / "ranges.json").stat().st_size < 4000

    ranges = {"precision": "int8", "ranges": out / "ranges.json"}
    with Sightlist(tmp_path / "data", **ranges) as sightlist:
        assert (
            sightlist.runtime.models.embedder.graph("int8")
            == (out / "sface-int8.onnx").read_bytes()
        )
        assert {hit.person for hit in sightlist.watch(footage, watchlist=photos)} == {
            "Grace",
            "Eileen",
        }
    with pytest.raises(ModelError, match="made for yunet and sface, not for this tiny"):
        export(tmp_path, embedder=own_models.embedder(tmp_path), **ranges)


def test_with_no_footage_it_uses_what_is_at_hand_and_says_what_it_missed(empty, photos, tmp_path):
    empty.enroll(photos)
    report = export(tmp_path)
    assert {Path(file).name for file in report.files} == {
        *("yunet-fp16.onnx", "sface-fp16.onnx", "report.json", "report.png")
    }
    unchecked = " ".join(report.unchecked)
    assert all(part in unchecked for part in ("2 enrolment crops", "TensorRT", "impostor tail"))
    weights = onnx.load(tmp_path / "out/sface-fp16.onnx").graph.initializer
    assert onnx.TensorProto.FLOAT not in {tensor.data_type for tensor in weights}


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize(("top", "reason"), [(1, "is black"), (256, "usable faces in 0")])
def test_footage_without_faces_is_refused(tmp_path, precision, top, reason):
    wall = np.random.default_rng(0).integers(0, top, (36, 64, 3), np.uint8)
    clip = film(tmp_path / "a.mp4", [Actor(wall, 0, 2, width=700)])
    with pytest.raises(GateError, match=reason):
        export(tmp_path, clip, precision=precision)
    assert not (tmp_path / "out").exists()


def test_fp16_overflow_is_refused_and_nothing_is_written(cli, tmp_path):
    card = own_models.embedder(tmp_path, gain=5000)
    (report,) = cli("export", "--onnx-only", "--embedder", card, "--json", code=1).json
    assert not report["passed"]
    assert "tiny, fp16 graph: FP16 overflow" in report["failures"][0]
    assert report["failures"][0] in cli.err
    assert not (tmp_path / "sightlist-export").exists()


def test_an_unmeasured_card_that_makes_everyone_alike_is_refused(tmp_path):
    with pytest.raises(GateError, match="two different people a cosine of"):
        export(tmp_path, embedder=own_models.embedder(tmp_path, mean=[9000] * 3))


def test_int8_without_ranges_or_footage_is_an_error(tmp_path):
    with pytest.raises(ModelError, match=r"no INT8 ranges.*--footage"):
        export(tmp_path, precision="int8", embedder=own_models.embedder(tmp_path))


def test_mistakes_are_refused_before_the_work(tmp_path, empty, monkeypatch):
    with pytest.raises(InputError, match=r"gone\.mp4: No such"):
        export(tmp_path, tmp_path / "gone.mp4")
    with pytest.raises(SettingsError, match="bf16 is for CPUs"):
        export(tmp_path, precision="bf16")
    (tmp_path / "out").touch()
    with pytest.raises(SettingsError, match="Cannot write"):
        export(tmp_path)
    monkeypatch.setitem(sys.modules, "pycuda", None)
    with pytest.raises(Exception, match=r"deploy/install\.sh.*--onnx-only"):
        empty.export()


def test_engines_are_written_for_the_shapes_in_use(nvidia, faces, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGHTLIST_CACHE", str(tmp_path / "cache"))
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 0.5)], size=(1280, 360))
    with Sightlist(embedder=own_models.embedder(tmp_path)) as sightlist:
        nvidia[1]._faults.add(("accuracy", "strong FP16"))
        with pytest.raises(GateError, match="yunet, fp16 engine"):
            sightlist.export(out=tmp_path / "out")
        assert not [*tmp_path.glob("out/*"), *tmp_path.glob("cache/engines/*fp16*")]
        nvidia[1]._faults.clear()
        for _ in range(2):
            report = sightlist.export(Camera(url=clip, min_face=14), out=tmp_path / "out")
    assert [(engine.file, engine.rung) for engine in report.engines] == [
        ("yunet-fp16-128x128.engine", 1),
        ("yunet-fp16-max1024x1024.engine", 1),
        ("yunet-fp16-max2048x1024.engine", 1),
        ("tiny-fp16-112x112.engine", 1),
    ]
    assert len(list(tmp_path.glob("out/*.engine"))) == 4 == nvidia[1]._log["builds"] - 1


def test_the_gate_never_sees_what_calibration_saw(models, footage):
    scenes = samples.gather(models, samples.footage_of([footage, footage]))
    first, second = (samples.Samples.of(half) for half in samples.split(scenes))
    assert min(len(first.crops), len(second.crops)) >= 10
    seen = {image.tobytes() for image in first.pictures + first.crops}
    assert not seen & {image.tobytes() for image in second.pictures + second.crops}


@pytest.mark.parametrize("count", [5, 40])
def test_frames_come_from_all_over_a_recording(tmp_path, count):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 2, {"g": "6"}, width=64, height=64)
        for level in range(240):
            image = np.full((64, 64, 3), level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))
    times = [frame.pixels.time for frame in spread(Camera(url=tmp_path / "a.mp4"), count, 0)]
    assert times == pytest.approx(np.arange(count) * 120 / count, abs=12)


def test_unreadable_footage_is_listed_and_fails_the_command(cli, photos, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"broken")
    footage = "--footage", photos / "Grace.jpg", "--footage", "broken.mp4"
    (report,) = cli("export", *footage, "--precision", "fp16", "--onnx-only", "--json", code=1).json
    assert report["passed"]
    assert [error.split(":")[0] for error in report["errors"]] == ["broken.mp4"]
