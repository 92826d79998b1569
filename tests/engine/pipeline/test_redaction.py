"""Search every image that leaves the product for the people who must not be recognizable in it."""

import av
import cv2
import numpy as np
import pytest

from sightlist import Box, Camera, Sightlist
from sightlist.pipeline import stream
from sightlist.video.photos import decode
from sightlist.video.redaction import redact_frame
from tests.scenes import Actor, film


def collect_images(sightlist, camera, monkeypatch, output_directory):
    """Return the previews, annotated frames and scenes of one run, by kind."""
    previews, original_init = [], stream.Stream.__init__

    def init_with_previews(self, shared, *arguments, **options):
        original_init(self, shared, *arguments, **options)
        shared.watch.on_preview = previews.append
        self.glance(blurred=True)

    monkeypatch.setattr(stream.Stream, "__init__", init_with_previews)
    monkeypatch.setattr(stream, "_GLANCE_SECONDS", 3600)
    monkeypatch.setattr(stream, "_PREVIEW_SECONDS", 0)
    hits = list(sightlist.watch(camera, annotate=output_directory))
    with av.open(output_directory / f"{camera.stream}.mp4") as container:
        frames = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    return {
        "previews": [decode(preview.jpeg) for preview in previews],
        "annotation": frames,
        "scenes": [decode(sightlist.scene(hit.id)) for hit in hits if camera.scene],
    }


def identify_names(sightlist, images, scales=(1,)):
    """A reduced copy makes a large blurred face look sharp to the detector."""
    copies = [
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for image in images
        for scale in scales
    ]
    results = sightlist.identify(*copies)
    return {face.person for result in results for face in result.faces} - {None}


@pytest.fixture(scope="module")
def only_grace(tmp_path_factory, photos):
    """Eileen is unlisted here, and listed in the fixture `listed`, which searches the output."""
    with Sightlist(tmp_path_factory.mktemp("only_grace")) as sightlist:
        sightlist.enroll(photos / "Grace.jpg")
        yield sightlist


@pytest.mark.parametrize(
    ("settings", "width"),
    [
        ({"rotation": 180}, 170),
        ({"rotation": 180}, 520),
        ({"min_face": 300}, 170),
        ({"zones": [[(0, 0), (0.05, 0.05)]]}, 520),
    ],
)
def test_undetected_unlisted_face_is_redacted(
    only_grace, listed, faces, tmp_path, monkeypatch, settings, width
):
    clip = film(tmp_path / "a.mp4", [Actor(faces.eileen, 0, 1, (380, 200), width=width)], rate=2)
    images = collect_images(only_grace, Camera(url=clip, **settings), monkeypatch, tmp_path / "out")
    for kind in ("previews", "annotation"):
        assert len(images[kind]) == 2
        assert identify_names(listed, images[kind][:1], scales=(1, 0.25)) == set()


@pytest.mark.parametrize("min_face", [40, 130])
def test_unlisted_face_next_to_listed_face_is_redacted(
    only_grace, listed, faces, tmp_path, monkeypatch, min_face
):
    actors = [
        Actor(faces.grace, 0, 1, (320, 200), width=420),
        Actor(faces.eileen, 0, 1, (425, 335), width=75),
    ]
    clip = film(tmp_path / "a.mp4", actors, size=(640, 420), rate=2)
    camera = Camera(url=clip, scene=True, min_face=min_face)
    for kind, images in collect_images(only_grace, camera, monkeypatch, tmp_path / "out").items():
        assert identify_names(listed, images[-1:], scales=(1, 2)) == {"Grace"}, kind


def test_face_that_takes_over_a_listed_track_is_redacted_in_its_first_frame(
    only_grace, listed, faces, tmp_path, monkeypatch
):
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 0.5), Actor(faces.eileen, 0.5, 1)])
    images = collect_images(only_grace, Camera(url=clip), monkeypatch, tmp_path / "out")
    for kind in ("previews", "annotation"):
        assert identify_names(listed, images[kind][2:9]) == {"Grace"}, kind


def test_snapshot_corners_are_redacted(only_grace, faces, tmp_path):
    image = faces.grace.copy()
    checkerboard = (np.indices(image.shape[:2]) // 4).sum(axis=0) % 2 * 255
    background = np.ones(image.shape[:2], np.uint8)
    box = only_grace.detect(image)[0].faces[0].box
    cv2.ellipse(background, (box.centre, (1.1 * box.w, 1.1 * box.h), 0), 0, cv2.FILLED)
    image[background > 0] = checkerboard[background > 0, None]
    (hit,) = only_grace.watch(film(tmp_path / "a.mp4", [Actor(image, 0, 1, width=200)], rate=2))
    snapshot = decode(only_grace.snapshot(hit.id))
    for corner in (snapshot[-12:, :12], snapshot[-12:, -12:]):
        assert corner.std(axis=(0, 1)).max() < 10
    assert identify_names(only_grace, [snapshot]) == {"Grace"}


def test_redacted_frame_keeps_colors_and_straight_lines():
    image = np.full((360, 640, 3), (200, 60, 20), np.uint8)
    image[:, 400:] = (20, 60, 200)
    image[:, 198:202] = 0  # narrower than the median kernel
    output = redact_frame(image, [], [])
    assert output[180, [100, 550]].tolist() == [[200, 60, 20], [20, 60, 200]]
    assert (output[20:-20, 190:210, 2].max(axis=1) > 100).all()


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 3)])
def test_redaction_accepts_any_image_size_and_boxes_outside_the_image(size):
    boxes = [Box(-50, -50, 20, 20), Box(0, 0, 0, 0), Box(0, 0, 5000, 5000)]
    assert redact_frame(np.zeros((*size, 3), np.uint8), boxes, boxes).shape == (*size, 3)
