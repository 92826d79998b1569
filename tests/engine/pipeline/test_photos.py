"""Enrolment, identify, verify and detect."""

import shutil
import weakref

import cv2
import numpy as np
import PIL.Image
import pytest

from sightlist import InputError, NoFaceError, Sightlist, demo
from sightlist.pipeline import media
from tests.portraits import EILEEN
from tests.scenes import Actor, film

BLANK = np.full((300, 300, 3), 128, np.uint8)


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
    return path


def who(sightlist, image):
    (result,) = sightlist.identify(image)
    return [face.person for face in sorted(result.faces, key=lambda face: face.box.x)]


def test_names_come_from_stems_and_folders_and_good_files_are_kept(
    empty, faces, carphone, tmp_path
):
    folder = tmp_path / "people"
    write(folder / "Dr. Grace_M O'Hopper 2.JPG", faces.grace)
    write(folder / "Zoe\u0308 李/2019/a.jpg", faces.eileen)
    write(folder / "wall.jpg", BLANK)
    write(folder / "pair.jpg", np.hstack([faces.grace, faces.grace]))
    (folder / "Driver").mkdir()
    shutil.copy(carphone, folder / "Driver")
    for name in ("broken.png", "notes.txt", ".DS_Store", "Thumbs.db", "a.jpg:Zone.Identifier"):
        (folder / name).write_text("text")
    results = {result.name: result for result in empty.enroll(folder, tmp_path / "gone.jpg")}
    assert {name: result.status for name, result in results.items()} == {
        **dict.fromkeys(["Dr. Grace_M O'Hopper 2", "Driver", "Zo\u00eb 李"], "enrolled"),
        **dict.fromkeys(["wall", "pair", "broken", "gone"], "refused"),
        "notes": "skipped",
    }
    reasons = {
        "wall": "no face",
        "pair": "none dominates",
        "broken": "not a photo",
        "gone": "No such",
    }
    assert all(reason in results[name].reason for name, reason in reasons.items())
    crowd = np.hstack([faces.grace, faces.driver, faces.eileen])
    assert who(empty, crowd) == [person.name for person in empty.people()]


def test_enrolling_twice_adds_nothing(empty, photos):
    empty.enroll(photos)
    assert [result.status for result in empty.enroll(photos)] == ["unchanged"] * 2
    assert [person.sources for person in empty.people()] == [["Eileen.jpg"], ["Grace.jpg"]]


def test_the_dominant_face_is_enrolled(empty, faces, tmp_path):
    image = cv2.copyMakeBorder(faces.grace, 0, 0, 110, 110, cv2.BORDER_CONSTANT)
    demo.paste(image, faces.eileen, 55, 90, 100)
    empty.enroll(write(tmp_path / "Grace.jpg", image))
    assert who(empty, np.hstack([faces.grace, faces.eileen])) == ["Grace", None]


def test_the_middle_of_a_group_does_not_dominate(empty, faces, tmp_path):
    row = np.hstack([faces.grace] * 3)
    image = cv2.copyMakeBorder(row, 100, 300, 100, 100, cv2.BORDER_CONSTANT)
    assert "none dominates" in empty.enroll(write(tmp_path / "a.jpg", image))[0].reason


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("a.heic", lambda photo: photo),
        ("a.webp", lambda photo: photo),
        ("cmyk.jpg", lambda photo: photo.convert("CMYK")),
        ("palette.png", lambda photo: photo.convert("P")),
        ("16bit.png", lambda p: PIL.Image.fromarray(np.asarray(p.convert("L"), np.uint16) * 257)),
        ("large.jpg", lambda photo: photo.resize((4096, 4800))),
        ("passport.jpg", lambda photo: photo.crop((165, 105, 365, 335)).resize((800, 920))),
    ],
)
def test_photos_as_people_have_them(listed, photos, tmp_path, name, convert):
    with PIL.Image.open(photos / "Grace.jpg") as photo:
        convert(photo).save(tmp_path / name)
    assert who(listed, tmp_path / name) == ["Grace"]
    assert listed.verify(tmp_path / name, photos / "Grace.jpg").same


def test_large_photos_take_turns_and_results_keep_no_pixels(listed, tmp_path, monkeypatch):
    alive, most = [], []

    def read(path):
        most.append(sum(image() is not None for image in alive))
        alive.append(weakref.ref(image := BLANK.copy()))
        return image

    monkeypatch.setattr(media, "pixels_in", lambda path: 100_000_000)
    monkeypatch.setattr(media, "read_photo", read)
    assert all(result.error for result in listed.identify(*[tmp_path / "a.jpg"] * 12))
    assert max(most) <= 3


def test_too_many_faces_are_refused_except_by_detect(listed, faces, monkeypatch):
    monkeypatch.setattr(media, "MAX_FACES", 2)
    crowd = np.hstack([faces.grace] * 3)
    assert "3 faces, and the limit is 2" in str(listed.identify(crowd)[0].error)
    assert len(listed.detect(crowd)[0].faces) == 3


def test_identify_gives_one_result_for_each_track_of_a_clip(listed, faces, tmp_path):
    cast = Actor(faces.grace, 0, 2, (150, 180)), Actor(faces.eileen, 1, 3, (450, 180))
    (result,) = listed.identify(film(tmp_path / "a.mp4", cast))
    assert [face.person for face in result.faces] == ["Grace", "Eileen"]
    assert all(actor.shown_in(face) for actor, face in zip(cast, result.faces, strict=True))
    assert [candidate.person for candidate in result.faces[0].candidates] == ["Grace", "Eileen"]


def test_verify_takes_photos_folders_and_clips(listed, faces, carphone, photos, tmp_path):
    write(tmp_path / "a.jpg", faces.driver)
    write(tmp_path / "b.jpg", BLANK)
    assert listed.verify(tmp_path, carphone).same
    assert not listed.verify(photos / "Grace.jpg", carphone).same
    with pytest.raises(NoFaceError, match=r"b\.jpg: no face"):
        listed.verify(tmp_path / "b.jpg", carphone)


def test_thorough_finds_tinier_faces(listed, faces):
    image = BLANK.copy()
    for x in range(30, 300, 40):
        demo.paste(image, faces.eileen, x, 150, 16)
    assert len(listed.detect(image, thorough=True)[0].faces) == 7
    assert len(listed.detect(image)[0].faces) < 7


def test_the_threshold_rises_with_the_list_and_with_strictness(empty, photos, tmp_path):
    def threshold(sightlist):
        return sightlist.identify(photos / "Grace.jpg")[0].faces[0].threshold

    short = threshold(empty)
    with Sightlist(tmp_path / "data", false_alert_rate=1e-5) as strict:
        assert threshold(strict) > short > 0.363
    for number in range(80):
        write(tmp_path / f"many/{number}.jpg", EILEEN.cut_out())
    empty.enroll(tmp_path / "many")
    assert threshold(empty) > short


def test_an_array_of_the_wrong_kind_is_refused(listed):
    with pytest.raises(InputError, match="uint8"):
        listed.detect(np.zeros((10, 10)))
