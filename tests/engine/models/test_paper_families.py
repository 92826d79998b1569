"""A detector without landmarks, and a network that places them. YuNet's weights stand in both."""

from contextlib import closing

import numpy as np
import pytest

from sightlist import ModelError, Sightlist
from sightlist.backends.base import Candidates
from sightlist.models import detection
from sightlist.models.graphs import Models
from sightlist.video.frame import Frame, View
from tests import model_files, own_models


@pytest.fixture(scope="module")
def chain(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("chain")
    return {
        "detector": own_models.dpssd(folder, models.detector),
        "landmarks": own_models.all_in_one(folder, models.detector),
    }


def test_a_detector_without_landmarks_asks_for_a_model_that_has_them(cli, chain, photos):
    cli("detect", photos, "--detector", f"yunet,{chain['detector']}", code=1)
    assert "dpssd places no landmarks. Add --landmarks" in cli.err
    for choice, message in (
        ({"landmarks": chain["detector"]}, "family: should be 'all-in-one', 'yunet' or 'scrfd'"),
        ({"landmarks": [chain["landmarks"], "yunet"]}, "works alone"),
        ({"detector": chain["landmarks"]}, "family: should be 'yunet', 'scrfd' or 'dpssd'"),
    ):
        with pytest.raises(ModelError, match=message):
            Models.open(model_files.folder(), **choice)


def test_a_card_of_the_wrong_family_or_strides_is_refused(tmp_path, models, chain):
    for change, message in (
        ({"file": str(models.detector.file)}, "has the outputs logits, boxes"),
        ({"strides": [8, 16, 32, 64]}, "follow from `strides`"),
    ):
        card = own_models.dpssd(tmp_path, models.detector, **change)
        with pytest.raises(ModelError, match=message):
            Models.open(model_files.folder(), card, landmarks="yunet").detector.graph("fp32")


def test_the_last_cell_of_a_coarse_level_may_be_a_part_of_one(chain):
    card = Models.open(model_files.folder(), **chain).detector.card
    last = 20 * 12 + 10 * 6 + 5 * 3 + 3 * 2 + 2 * 1 - 1
    found = Candidates(np.array([last]), np.array([0.9]), np.array([[0.25, 0.5, *[0] * 12]]))
    (face,) = detection.decode(card, View.whole(Frame(None, 160, 96)), found)
    assert (face.box, face.landmarks) == ((96, 0, 128, 128), [])


def test_detect_takes_landmarks_from_the_close_up(chain, listed, faces):
    with Sightlist(**chain) as sightlist:
        (ours,), (theirs,) = (s.detect(faces.grace)[0].faces for s in (sightlist, listed))
    assert ours.box == pytest.approx(theirs.box, abs=3)
    assert np.abs(np.subtract(ours.landmarks, theirs.landmarks)).max() < 0.08 * ours.box.w


def test_a_face_that_the_close_up_misses_is_unusable(tmp_path, models, chain, photos):
    blind = own_models.all_in_one(tmp_path, models.detector, deviation=[1000] * 3)
    with closing(Sightlist(tmp_path, detector=chain["detector"], landmarks=blind)) as sightlist:
        assert sightlist.detect(photos / "Grace.jpg")[0].faces[0].landmarks == []
        assert [face.usable for face in sightlist.identify(photos / "Grace.jpg")[0].faces] == [
            False
        ]


@pytest.mark.compilers("c++")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_chain_watches_on_each_backend(nvidia, tmp_path, chain, photos, footage, device):
    with Sightlist(tmp_path, device=device, **chain) as sightlist:
        assert [h.person for h in sightlist.watch(footage, watchlist=photos)] == ["Grace", "Eileen"]


def test_dpssd_joins_another_family(tmp_path, chain, photos, footage):
    with Sightlist(tmp_path, detector=[chain["detector"], "yunet"], landmarks="yunet") as sightlist:
        assert [h.person for h in sightlist.watch(footage, watchlist=photos)] == ["Grace", "Eileen"]


def test_both_are_calibrated_and_gated(tmp_path, chain, footage):
    with Sightlist(tmp_path, precision="int8", **chain) as sightlist:
        report = sightlist.export(footage, out=tmp_path / "out", onnx_only=True)
    checks = {v.model: [check.name for check in v.checks] for v in report.verdicts}
    assert "landmark error" in checks["placer"]
    assert "box error" in checks["dpssd"]
    assert "landmark error" not in checks["dpssd"]
    assert all(calibration.ranges for calibration in report.calibrations)
