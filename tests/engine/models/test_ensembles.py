"""Several detectors or embedders at once, another model for landmarks, and thorough searches."""

import json

import cv2
import numpy as np
import pytest

from sightlist import Camera, ModelError, Sightlist, demo
from sightlist.pipeline import pyramid
from sightlist_export import probing, sessions
from sightlist_export.card import BUILT_IN
from tests import datasets, own_models
from tests.scenes import Actor, film


def variant(folder, name, **changes):
    card = json.loads((BUILT_IN / f"{name}.json").read_text()) | {"name": "other"} | changes
    (path := folder / f"other-{name}.json").write_text(json.dumps(card | {"fingerprint": []}))
    return path


def test_two_embedders_give_the_mean_of_their_scores(tmp_path, faces):
    other = variant(tmp_path, "sface", channels="bgr")
    scores = []
    for embedder in ("sface", other, f"sface,{other}"):
        with Sightlist(tmp_path, embedder=embedder, precision="fp32") as sightlist:
            scores.append(sightlist.verify(faces.grace, faces.grace[20:, ::-1]).score)
    assert scores[0] != scores[1]
    assert scores[2] == pytest.approx(np.mean(scores[:2]), abs=2e-3)
    with (
        pytest.raises(ModelError, match="1 to 4 models"),
        Sightlist(embedder=["sface"] * 5) as many,
    ):
        many.detect(faces.grace)


def test_the_smaller_of_two_embedders_gets_a_reduced_crop(tmp_path):
    with Sightlist(
        tmp_path, embedder=["sface", own_models.embedder(tmp_path, side=64)]
    ) as sightlist:
        both = sightlist.runtime.models.embedder
    crop = probing.pattern(both.card)
    ((joined,),) = sessions.runner(both.graph("fp32"))([crop])
    ((alone,),) = sessions.runner(both.members[1].graph("fp32"))([cv2.resize(crop, (64, 64))])
    assert np.corrcoef(joined[128:], alone)[0, 1] > 0.999


@pytest.mark.compilers("c++")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_merged_detectors_and_a_landmark_model_give_one_hit_each(
    nvidia, tmp_path, photos, footage, device
):
    other = variant(tmp_path, "yunet", channels="rgb")
    with Sightlist(
        tmp_path, detector=["yunet", other], landmarks="yunet", device=device
    ) as sightlist:
        assert [h.person for h in sightlist.watch(footage, watchlist=photos)] == ["Grace", "Eileen"]
        assert len(sightlist.runtime.models.distinct) == 3


@pytest.mark.datasets
def test_models_of_different_families_work_and_export_together(tmp_path, photos, footage):
    options = {
        "detector": "yunet,scrfd-500m",
        "embedder": "sface,mobilefacenet",
        "landmarks": "scrfd-2.5g",
    }
    with Sightlist(
        tmp_path / "data", datasets.all_models(tmp_path), precision="int8", **options
    ) as sightlist:
        assert [h.person for h in sightlist.watch(footage, watchlist=photos)] == ["Grace", "Eileen"]
        report = sightlist.export(out=tmp_path / "out", onnx_only=True)
    assert {v.model for v in report.verdicts} == {
        "yunet+scrfd-500m",
        "sface+mobilefacenet",
        "scrfd-2.5g",
    }


def test_tiles_find_each_face_once_also_on_their_seams(listed, faces, monkeypatch):
    monkeypatch.setattr(pyramid, "_TILE", 640)
    image, places = np.full((700, 1500, 3), 120, np.uint8), range(60, 1450, 105)
    for x in places:
        demo.paste(image, faces.eileen, x, 480, 90)
    for thorough in (False, True):
        found = sorted(
            listed.detect(image, thorough=thorough)[0].faces, key=lambda face: face.box.x
        )
        assert [face.box.centre[0] for face in found] == pytest.approx(places, abs=8)
        assert all(face.landmarks[0][0] < face.landmarks[1][0] for face in found)


def test_a_thorough_camera_finds_a_close_up_beside_tiny_faces(listed, faces, tmp_path):
    near = Actor(cv2.resize(faces.grace, None, fx=4, fy=4), 0, 0.5, (600, 500), width=1900)
    clip = film(
        tmp_path / "a.mp4",
        [near, Actor(faces.eileen, 0, 0.5, (1750, 300), width=70)],
        size=(1920, 1080),
        rate=6,
    )
    hits = sorted(
        listed.watch(Camera(url=clip, min_face=16, thorough=True)), key=lambda h: h.person
    )
    assert [(hit.person, hit.box.w > 600) for hit in hits] == [("Eileen", False), ("Grace", True)]
