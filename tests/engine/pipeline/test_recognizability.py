"""Crops that carry no usable identity are neither enrolled nor matched."""

import json

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from sightlist import InputError
from sightlist.demo import read_package_image
from sightlist.exporting.recognizability import fit_recognizability
from sightlist.gallery.crops import embed_crops
from sightlist.models.recognizability import is_recognizable
from sightlist.pipeline import media
from sightlist.store.people import NewFace, NewMedium
from sightlist.video import photos
from sightlist_export.card import EmbedderCard
from tests.scenes import Actor, film


def run_coroutine(sightlist, coroutine):
    return sightlist.runtime.loop.submit(coroutine).result()


@pytest.fixture(scope="module")
def face_crops(listed, faces):
    engine = listed.runtime.engine
    subjects = [run_coroutine(listed, media.main_subject(engine, f)) for f in vars(faces).values()]
    return run_coroutine(listed, engine.download([subject.looks[0].crop for subject in subjects]))


@pytest.fixture(scope="module")
def cat_crop():
    image = read_package_image("scikit-image", "skimage/data/chelsea.png")
    return cv2.resize(image[:300, 90:390], (112, 112), interpolation=cv2.INTER_AREA)


def test_stored_embeddings_of_non_faces_are_rejected(listed, face_crops, cat_crop):
    crops = [*face_crops, cat_crop, np.rot90(face_crops[0], 2).copy()]
    embeddings = np.array(run_coroutine(listed, embed_crops(listed.runtime.engine, crops)))
    accepted = is_recognizable(listed.runtime.engine.embedder, embeddings, has_norm=False)
    assert accepted.tolist() == [True] * 3 + [False] * 2


def test_heavily_blurred_face_is_refused_and_unusable(empty, faces, tmp_path):
    image = cv2.GaussianBlur(faces.eileen, (0, 0), 7)
    cv2.imwrite(str(path := tmp_path / "blurred.png"), image)
    (enrollment,) = empty.enroll(path)
    assert enrollment.status == "refused"
    assert "no usable identity" in enrollment.reason
    assert [face.usable for face in empty.identify(image)[0].faces] == [False]
    with pytest.raises(InputError, match="no usable identity"):
        empty.verify(image, image)


def test_upside_down_face_in_video_is_neither_enrolled_nor_matched(empty, faces, tmp_path):
    clip = film(tmp_path / "clip.mp4", [Actor(np.rot90(faces.grace, 2).copy(), 0, 1)])
    assert [enrollment.status for enrollment in empty.enroll(clip)] == ["refused"]
    assert not empty.identify(clip)[0].faces


def test_fitted_classifier_rejects_a_cat(listed, face_crops, cat_crop):
    engine = listed.runtime.engine
    crops = [crop for crop in face_crops for _ in range(12)]
    classifier = run_coroutine(listed, fit_recognizability(engine, crops))
    embeddings = np.array(run_coroutine(listed, embed_crops(engine, [*face_crops, cat_crop])))
    *face_scores, cat_score = classifier.compute_scores(embeddings, has_norm=False)
    assert cat_score < 0 < min(face_scores)


def test_card_without_classifier_accepts_every_crop(models):
    fields = json.loads(models.embedder.card.to_json())
    classifier = fields.pop("recognizability")
    outputs = -np.array([classifier["weights"]])
    assert not is_recognizable(models.embedder.card, outputs).any()
    assert is_recognizable(EmbedderCard.model_validate(fields), outputs).all()
    with pytest.raises(ValidationError, match="dimensions=128"):
        EmbedderCard.model_validate(fields | {"recognizability": classifier | {"weights": [1]}})


def test_stored_non_face_is_kept_and_audited_but_not_matched(empty, faces, face_crops, cat_crop):
    """Release 0.1.0 stored such crops."""
    engine = empty.runtime.engine
    crops = {"Grace": face_crops[0], "Cat": cat_crop}
    embeddings = run_coroutine(empty, embed_crops(engine, crops.values()))
    for (name, crop), embedding in zip(crops.items(), embeddings, strict=True):
        face = NewFace(photos.encode(crop, ".png"), 0.9, False, embedding)
        medium = NewMedium(f"{name}.jpg", name, engine.embedder.identity, [face])
        empty.runtime.people.save(name, {}, medium)
    (identified,) = empty.identify(faces.grace)[0].faces
    assert [candidate.person for candidate in identified.candidates] == ["Grace"]
    assert [person.name for person in empty.people()] == ["Cat", "Grace"]
    findings = [(finding.kind, finding.person, finding.source) for finding in empty.audit()]
    assert findings == [("unrecognizable", "Cat", "Cat.jpg")]
