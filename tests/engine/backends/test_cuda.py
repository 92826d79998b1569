"""The CUDA backend and its kernels against the CPU backend."""

import math
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera, Sightlist
from sightlist.backends.base import Search
from sightlist.backends.cpu.choice import reference
from sightlist.models.detection import decode, scan_view
from sightlist.timing import StageClock
from sightlist.video import nvdec
from sightlist.video.frame import Frame, View, zoom
from sightlist.video.nvdec import DevicePicture
from sightlist.video.source import Source
from sightlist_calibration.vectors import unit
from sightlist_export.cuda import NON_BLOCKING
from tests import datasets
from tests.portraits import EILEEN
from tests.scenes import Actor, film

pytestmark = pytest.mark.compilers("c++")

PHOTO = EILEEN.read()[:399, :451]


def yuv(layout="yuv420p", space=1, levels=1, image=PHOTO):
    picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
    picture = picture.reformat(format=layout)
    picture.colorspace, picture.color_range = space, levels
    return picture


def turned(degrees, step, x, y):
    cos, sin = step * math.cos(math.radians(degrees)), step * math.sin(math.radians(degrees))
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def assert_alike(actual, expected):
    """OpenCV rounds after each halving, and places samples to 1/32 of a pixel."""
    errors = np.abs(actual.astype(int) - expected)
    assert errors.mean() < 1.0
    assert np.quantile(errors, 0.999) <= 6


@given(
    st.sampled_from(["bgr", "yuv420p", "yuv422p", "yuv444p"]),
    st.sampled_from([(1, 1), (2, 2), (9, 1)]),
    st.sampled_from([0, 90, 180, 270]),
    st.tuples(st.integers(-180, 180), st.sampled_from([0.3, 1, 1.7, 2.6, 4.3, 9])),
    st.tuples(st.integers(-60, 460), st.integers(-60, 460)),
)
def test_any_view_of_any_frame(cuda, cpu, layout, colour, turn, pose, corner):
    """Odd sizes, padded rows, views over the edge, and a mixed batch."""
    pixels = PHOTO if layout == "bgr" else yuv(layout, *colour)
    frame = Frame(pixels, *((399, 451) if turn % 180 else (451, 399)), turn)
    views = [View(frame, turned(*pose, *corner), 61, 47), View(frame, zoom(2.5), 192, 160)]
    for pair in zip(cuda.download(views).result(), cpu.download(views).result(), strict=True):
        assert_alike(*pair)


def test_large_reductions_do_not_alias(cuda):
    stripes = np.zeros((800, 800, 3), np.uint8)
    stripes[:, ::2] = 255
    (image,) = cuda.download([View(Frame.of_image(stripes), zoom(9.3), 80, 80)]).result()
    assert np.abs(image.astype(int) - 128).max() <= 1


@pytest.mark.parametrize("sample_bytes", [1, 2], ids=["nv12", "p010"])
def test_a_decoders_frame_is_read_where_it_lies(gpu, cuda, cpu, sample_bytes):
    """With a padded pitch, and filled on the default stream, as FFmpeg does."""
    picture, pitch, planes = yuv(), 1024, []
    y, u, v = (
        np.frombuffer(memoryview(p), np.uint8).reshape(p.height, -1)[:, : p.width]
        for p in picture.planes
    )
    with gpu.current():
        stream = gpu.cuda.Stream(NON_BLOCKING)
        for samples in (y[..., None], np.dstack([u, v])):
            height, width, _ = samples.shape
            rows = samples.reshape(height, -1)
            host = gpu.cuda.pagelocked_empty((height, pitch), np.uint8)
            host[:, sample_bytes - 1 :: sample_bytes][:, : rows.shape[1]] = rows
            gpu.cuda.memcpy_htod_async(memory := gpu.cuda.mem_alloc(host.nbytes), host, stream)
            sizes = {"line_size": pitch, "width": width, "height": height}
            planes.append(SimpleNamespace(buffer_ptr=int(memory), kept=(memory, host), **sizes))
        if hasattr(gpu.cuda, "STAND_IN"):
            gpu.cuda.enqueue(0, stream.synchronize)
        else:
            stream.synchronize()
        tags = {"colorspace": 1, "color_range": 1, "format": SimpleNamespace(name="cuda")}
        on_device = DevicePicture(SimpleNamespace(planes=planes, **tags), sample_bytes)
        (actual,) = cuda.download([View.whole(Frame(on_device, 451, 399))]).result()
    assert_alike(actual, cpu.download([View.whole(Frame(picture, 451, 399))]).result()[0])


def test_crops_their_sharpness_and_their_embeddings(cuda, cpu):
    frames = Frame(yuv(), 451, 399), Frame.of_image(cv2.GaussianBlur(PHOTO, (0, 0), 3))
    views = [View(f, turned(5, 1.1, x, 50), 112, 112) for f in frames for x in (165, -40, 400)]
    ours, theirs = cuda.crop(views).result(), cpu.crop(views).result()
    assert [c.sharpness for c in ours] == pytest.approx([c.sharpness for c in theirs], rel=0.05)
    for pair in zip(cuda.download(ours).result(), cpu.download(theirs).result(), strict=True):
        assert_alike(*pair)
    actual, expected = (
        unit(np.array(b.embed(c).result())) for b, c in ((cuda, ours), (cpu, theirs))
    )
    assert (actual * expected).sum(axis=1).min() > 0.995


@pytest.mark.parametrize("min_score", [0.6, 0.0])
def test_a_mixed_batch_finds_the_same_faces(cuda, cpu, models, faces, min_score):
    """At a score of 0 every anchor comes back, which takes a second copy."""
    card, images = models.detector.card, [*vars(faces).values(), PHOTO, np.zeros_like(PHOTO)]
    views = [scan_view(Frame.of_image(image), 0.5) for image in images * 6]
    searches = [Search(view, min_score) for view in views]
    for view, ours, theirs in zip(
        views, cuda.detect(searches).result(), cpu.detect(searches).result(), strict=True
    ):
        if not min_score:
            assert np.array_equal(ours.anchors, theirs.anchors)
            continue
        actual, expected = (
            [(*f.box, *np.ravel(f.landmarks)) for f in decode(card, view, c)]
            for c in (ours, theirs)
        )
        assert len(actual) == len(expected) == view.frame.pixels.any()
        np.testing.assert_allclose(actual, expected, atol=6)  # FP16 can tip a tie of anchors


def test_batches_in_flight_do_not_disturb_each_other(cuda):
    random = np.random.default_rng(0)
    images = [random.integers(0, 256, (90 + i, 120, 3), np.uint8) for i in range(24)]
    frames = list(map(Frame.of_image, images))
    futures = [cuda.download([View.whole(f) for f in frames[i : i + 4]]) for i in range(21)]
    for start, future in enumerate(futures):
        for actual, expected in zip(future.result(), images[start:], strict=False):
            assert np.array_equal(actual, expected)


@pytest.mark.datasets
def test_the_portal_gives_the_cpus_hits(gpu, tmp_path, monkeypatch):
    stills = sorted((datasets.root() / "portal/stills").iterdir())[::2]
    monkeypatch.setattr("sightlist.backends.cpu.choice.fastest", lambda m, _, c: reference(m, c))
    hits = {}
    for device in ("cpu", "cuda"):
        with Sightlist(tmp_path / device, device=device) as sightlist:
            sightlist.enroll(*stills)
            found = sightlist.watch(datasets.root() / "portal/portal.mp4")
            hits[device] = sorted(found, key=lambda hit: hit.person)
            snapshot = np.frombuffer(sightlist.snapshot(hits[device][0].id), np.uint8)
            assert cv2.imdecode(snapshot, cv2.IMREAD_COLOR).std() > 10
    assert [hit.person for hit in hits["cuda"]] == [path.stem for path in stills]
    for ours, theirs in zip(hits["cuda"], hits["cpu"], strict=True):
        assert ours.person == theirs.person
        assert abs(ours.offset - theirs.offset) <= 1
        assert datasets.portal_person(ours.frame, ours.box) == ours.person


def test_the_decoder_in_use_is_named_and_gives_softwares_picture(gpu, cuda, faces, tmp_path):
    camera = Camera(url=film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1)], size=(642, 362)))
    images = []
    for source in (Source(camera, gpu=gpu), Source(camera)):
        decoded = list(source.pictures(StageClock()))[5]
        expected = "nvdec" if not images and not nvdec.problem(gpu) else "software"
        assert source.decoded_by(decoded) == expected
        images += cuda.download([View.whole(decoded.frame())]).result()
        source.close()
    assert_alike(*images)


def test_workers_share_the_gpu(gpu, photos, footage, tmp_path):
    with Sightlist(tmp_path, device="cuda") as sightlist:
        hits = list(sightlist.watch(footage, footage, watchlist=photos, workers=2))
    assert sorted((hit.stream, hit.person) for hit in hits) == [
        (stream, person) for stream in ("walks", "walks-2") for person in ("Eileen", "Grace")
    ]
