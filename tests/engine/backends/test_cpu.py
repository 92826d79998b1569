import errno

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist.backends.base import Search
from sightlist.backends.choice import open_backend
from sightlist.backends.cpu import network
from sightlist.backends.cpu.resample import resample
from sightlist.models.detection import scan_view
from sightlist.timing import StageClock
from sightlist.video.frame import Frame, View, zoom


def smooth(width, height):
    noise = np.random.default_rng(0).integers(30, 226, (4, 5, 3), np.uint8)
    return cv2.resize(noise, (width, height))


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p", "yuv444p"])
@pytest.mark.parametrize(("space", "tag"), [("ITU601", 5), ("ITU709", 1)])
@pytest.mark.parametrize(("levels", "range_tag"), [("MPEG", 1), ("JPEG", 2)])
def test_yuv_gives_back_its_colours(layout, space, tag, levels, range_tag):
    image = smooth(404, 236)
    picture = av.VideoFrame.from_ndarray(image, format="bgr24").reformat(
        format=layout, dst_colorspace=space, src_color_range="JPEG", dst_color_range=levels
    )
    picture.colorspace, picture.color_range = tag, range_tag
    result = resample(View.whole(Frame(picture, 404, 236)))
    assert np.abs(result.astype(int) - image)[2:-2, 2:-2].mean() < 1.2


@given(st.sampled_from([0, 90, 180, 270]), st.integers(1, 40), st.integers(1, 40))
def test_a_turned_frame_is_shown_upright(turn, width, height):
    stored = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    shown = np.rot90(stored, -turn // 90)
    frame = Frame(stored, shown.shape[1], shown.shape[0], turn)
    assert np.array_equal(resample(View.whole(frame)), shown)


@given(st.floats(1, 12), st.integers(0, 100), st.integers(0, 100))
def test_reduction_keeps_positions(step, x, y):
    image = smooth(640, 640)
    result = resample(View(Frame.of_image(image), zoom(step, x, y), 40, 40))
    expected = cv2.warpAffine(image, zoom(step, x, y)[:2], (40, 40), flags=cv2.WARP_INVERSE_MAP | 1)
    assert np.abs(result.astype(int) - expected)[1:, 1:].mean() < 0.8


def test_large_reductions_do_not_alias():
    stripes = np.zeros((400, 400, 3), np.uint8)
    stripes[:, ::2] = 255
    result = resample(View(Frame.of_image(stripes), zoom(4.7), 80, 80))
    assert np.abs(result.astype(int) - 128).max() <= 2


@given(st.floats(0.2, 50), st.integers(-3000, 3000), st.integers(-3000, 3000))
def test_outside_the_frame_is_black(step, x, y):
    picture = av.VideoFrame.from_ndarray(smooth(64, 48), format="bgr24").reformat(format="yuv420p")
    view = View(Frame(picture, 64, 48), zoom(step, x, y), 16, 16)
    points = cv2.transform(np.dstack(np.meshgrid(range(16), range(16))) * 1.0, view.matrix[:2])
    outside = (np.abs(points - (32, 24)) > 34 + 3 * step).any(axis=2)
    assert not resample(view)[outside].any()


def test_a_recurring_size_gives_the_same_faces_even_with_no_cache(
    models, faces, caplog, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    backend, view = (
        open_backend(models, "auto", StageClock()),
        scan_view(Frame.of_image(faces.grace), 0.7),
    )
    (once,) = backend.detect([Search(view, 0.6)]).result()
    monkeypatch.setattr(network, "cached", full)
    (again,) = backend.detect([Search(view, 0.6, recurs=True)]).result()
    backend.close()
    assert again.scores.max() == pytest.approx(once.scores.max(), abs=0.01)
    assert "No space left on device. The network is compiled without it" in caplog.text


def test_results_do_not_depend_on_batch_mates(models, faces):
    backend = open_backend(models, "auto", StageClock())
    frames = [Frame.of_image(face) for face in vars(faces).values()]
    searches = [Search(scan_view(f, 1 / (i + 1)), 0.3) for i, f in enumerate(frames)]
    for search, together in zip(searches, backend.detect(searches).result(), strict=True):
        (alone,) = backend.detect([search]).result()
        assert len(alone.anchors) > 0
        assert np.array_equal(together.offsets, alone.offsets)
    crops = backend.crop([View(frame, zoom(1.7), 112, 112) for frame in frames]).result()
    for crop, together in zip(crops, backend.embed(crops).result(), strict=True):
        assert np.array_equal(together, backend.embed([crop]).result()[0])
    backend.close()
