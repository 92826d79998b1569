"""What only the stand-ins can show: which calls the CUDA backend makes, and how it fails."""

import logging
import subprocess
from types import SimpleNamespace

import av
import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera, DeviceError, Sightlist
from sightlist.backends.cuda import kernels, speed
from sightlist.gallery.entry import Entry
from sightlist.gallery.index import Gallery
from sightlist.video import nvdec
from sightlist_calibration.cohort import EmptyCohort
from sightlist_calibration.tail import ImpostorTail
from sightlist_calibration.vectors import unit
from sightlist_export.cuda import Gpu
from tests import own_models, standins

pytestmark = pytest.mark.compilers("c++")


@pytest.mark.compilers("nvcc")
@pytest.mark.parametrize("arch", ["sm_87", "sm_90"])
def test_the_kernels_compile(tmp_path, arch):
    command = ["nvcc", "--cubin", f"-arch={arch}", "-Werror=all-warnings", kernels.SOURCE]
    subprocess.run([*command, "-o", tmp_path / "a.cubin"], check=True)
    assert all(name.encode() in (tmp_path / "a.cubin").read_bytes() for name in kernels._ARGUMENTS)


@pytest.mark.parametrize("nvidia", standins.VERSIONS, indirect=True)
def test_frames_go_up_once_little_comes_down_and_buffers_are_reused(
    nvidia, photos, footage, tmp_path, caplog
):
    caplog.set_level(logging.INFO)
    calls = nvidia[0].calls
    with Sightlist(tmp_path) as sightlist:
        sightlist.enroll(photos)
        list(sightlist.watch(footage))
        calls.clear()
        run = sightlist.watch(footage)
        assert [hit.person for hit in run] == ["Grace", "Eileen"]
    (stream,), frame_bytes = run.summary.streams, 640 * 360 * 3 // 2
    assert 1 <= calls["bytes up"] / (stream.analysed * frame_bytes) < 1.15
    assert calls["bytes down"] < 0.03 * calls["bytes up"]
    assert calls["mem_alloc"] + calls["pagelocked_empty"] < calls["memcpy_htod_async"] / 10
    assert calls["launch compact"] <= stream.analysed + stream.looks
    assert calls["Stream.synchronize"] == calls["Stream"] == calls["Event"] == 0
    assert not nvidia[0]._allocations
    assert "Using the GPU: TensorRT" in caplog.text
    assert (stream.decoder, caplog.text.count("decoded in software")) == ("software", 1)


def test_running_out_of_memory_is_one_clear_message(nvidia, faces, tmp_path):
    with Sightlist(tmp_path, device="cuda") as sightlist:
        sightlist.detect(faces.grace)
        nvidia[0].memory_limit = 0
        with pytest.raises(DeviceError, match=r"GPU 0 \(stand-in GPU\) is out of memory"):
            sightlist.detect(np.zeros((700, 700, 3), np.uint8))
        nvidia[0].memory_limit = 1 << 30
        assert len(sightlist.detect(faces.grace)[0].faces) == 1


def test_nvdec_is_made_in_our_context_and_keeps_its_frames(nvidia, footage, monkeypatch):
    def create(_codec, hwaccel):
        nvidia[0].mem_get_info()  # it fails without the context
        return SimpleNamespace(hwaccel=hwaccel)

    with av.open(footage) as container:
        probed = container.streams.video[0].codec_context
        monkeypatch.setattr(
            nvdec,
            "av",
            SimpleNamespace(CodecContext=SimpleNamespace(create=create), VideoCodecContext=object),
        )
        decoder = nvdec.decoder_like(probed, probed.codec, Gpu())
        assert decoder.extradata == probed.extradata
    assert decoder.hwaccel.is_hw_owned
    assert decoder.hwaccel.options == {"primary_ctx": "0", "current_ctx": "1"}


def test_demanding_nvdec_where_there_is_none_fails(nvidia, footage, tmp_path):
    with Sightlist(tmp_path) as sightlist:
        list(run := sightlist.watch(Camera(url=footage, decoder="nvdec")))
    assert "NVDEC is not available" in run.summary.streams[0].error


def test_engines_are_compared_by_precision_and_batch(nvidia, tmp_path, monkeypatch):
    monkeypatch.setattr(speed, "_BATCHES", (1, 2))
    monkeypatch.setattr(speed, "_MOST_RUNS", 1)
    with Sightlist(tmp_path, embedder=own_models.embedder(tmp_path)) as sightlist:
        rows = speed.engine_speeds(sightlist.runtime.gpu, sightlist.runtime.models)
    precisions = {"tiny": ["fp32", "fp16"], "yunet": ["fp32", "fp16", "int8"]}
    expected = [(m, p, batch) for m, ps in precisions.items() for p in ps for batch in (1, 2)]
    assert [(row.model, row.precision, row.batch) for row in rows] == expected
    assert all(row.latency_ms > 0 < row.images_per_second for row in rows)


def test_doctor_reports_each_part(nvidia, cli):
    findings = {line["topic"]: line for line in cli("doctor", "--json").json}
    assert {topic for topic, line in findings.items() if line["status"] != "ok"} == {
        "NVDEC",
        "Search on the GPU",
    }
    assert "rung 1" in findings["Engine build"]["detail"]
    assert {"Packages", "Decoders", "Against FP32 on the CPU", "Benchmark"} < findings.keys()
    cli.environment["STANDIN_GPUS"] = "0"
    assert "failed  GPU: No NVIDIA GPU" in cli("doctor", "--device", "cuda", code=1).out


class GpuIndexFlatIP:
    """faiss-gpu's has no ids and removes nothing."""

    def __init__(self, resources, dimensions, config):
        assert config.device == 1
        self._index = index = faiss.IndexFlatIP(dimensions)
        self.add, self.reset, self.search = index.add, index.reset, index.search

    ntotal = property(lambda self: self._index.ntotal)


@given(st.lists(st.tuples(*[st.sets(st.integers(0, 9))] * 2), max_size=8))
def test_the_gpus_copy_of_the_list_follows_every_change(changes):
    random = np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        resources = SimpleNamespace(setTempMemory=int, setPinnedMemory=int)
        patch.setattr(faiss, "GpuIndexFlatIP", GpuIndexFlatIP, raising=False)
        patch.setattr(faiss, "GpuIndexFlatConfig", SimpleNamespace, raising=False)
        patch.setattr(faiss, "StandardGpuResources", lambda: resources, raising=False)
        plain, mirrored = (
            Gallery(8, EmptyCohort(), ImpostorTail(0, 0.35), gpu) for gpu in (None, 1)
        )
        mirror = mirrored._shelves["default"].mirror
    assert mirrored.search(unit(np.ones(8))) == []
    for added, removed in changes:
        entries = [Entry(str(n), unit(random.normal(size=8)), n) for n in added]
        query, found = unit(random.normal(size=8)), []
        for gallery in (plain, mirrored):
            gallery.update(entries, removed)
            found.append([(m.entry.name, m.score) for m in gallery.search(query, 5)])
        assert found[0] == found[1]
        assert mirror._index.ntotal == len(plain)
