"""The same files through OpenCV's FaceDetectorYN and FaceRecognizerSF."""

import cv2
import numpy as np
import onnx
import pytest

from sightlist import Sightlist, demo
from sightlist.backends.choice import open_backend
from sightlist.models.alignment import aligned_view
from sightlist.timing import StageClock
from sightlist.video.frame import Frame
from sightlist_calibration.vectors import unit
from sightlist_export.prepare import load_as_float
from tests import datasets
from tests.portraits import EILEEN


@pytest.fixture(scope="module")
def opencv(models, tmp_path_factory):
    # OpenCV 5 cannot load SFace as it is stored. test_graphs.py checks the folded weights.
    sface = tmp_path_factory.mktemp("opencv") / "sface.onnx"
    onnx.save(load_as_float(models.embedder.file), sface)
    yunet = str(models.detector.file)
    detector = cv2.FaceDetectorYN.create(yunet, "", (32, 32), 0.6, 0.3)

    def detect(image):
        detector.setInputSize(image.shape[1::-1])
        return detector.detect(image)[1]

    return detect, cv2.FaceRecognizerSF.create(str(sface), "")


@pytest.fixture(scope="module")
def images(faces):
    return [demo.LISTED.read(), EILEEN.read(), np.hstack(list(vars(faces).values()))]


def test_detections_agree(opencv, images):
    with Sightlist(precision="fp32") as sightlist:
        results = sightlist.detect(*images)
    for image, result in zip(images, results, strict=True):
        actual = [[*face.box, *np.ravel(face.landmarks), face.score] for face in result.faces]
        expected = opencv[0](image)
        np.testing.assert_allclose(actual, expected, atol=0.1)
        np.testing.assert_allclose(np.array(actual)[:, -1], expected[:, -1], atol=1e-3)


@pytest.mark.datasets
def test_detections_agree_on_crowds(opencv):
    paths = sorted((datasets.root() / "widerface/images").glob("*/*.jpg"))[::20]
    with Sightlist(precision="fp32") as sightlist:
        results = sightlist.detect(*paths)
    matched = []
    for path, result in zip(paths, results, strict=True):
        ours = np.array([face.landmarks for face in result.faces]).reshape(-1, 10)
        theirs = opencv[0](cv2.imread(str(path)))
        for face in [] if theirs is None else theirs:
            matched.append(np.abs(ours - face[4:14]).max(axis=1).min() < 0.2)
    assert len(matched) > 50
    assert np.mean(matched) > 0.97


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999), ("auto", 0.98)])
def test_embeddings_agree(opencv, images, models, precision, least):
    detect, recognizer = opencv
    backend = open_backend(models, precision, StageClock())
    for image in images[1:]:
        for face in detect(image):
            view = aligned_view(Frame.of_image(image), face[4:14].reshape(5, 2), 112)
            (actual,) = backend.embed(backend.crop([view]).result()).result()
            expected = recognizer.feature(recognizer.alignCrop(image, face))[0]
            assert unit(actual) @ unit(expected) > least
    backend.close()
