"""Photos that are stored sideways or upside down."""

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest

from sightlist.arrays import Box
from sightlist.models.detection import Face
from sightlist.pipeline import media
from sightlist.pipeline.orientation import find_upright_faces
from sightlist.video.frame import Frame

each_rotation = pytest.mark.parametrize("quarter_count", [1, 2, 3])


def rotate_image(image, quarter_count):
    return np.rot90(image, quarter_count).copy()


def list_names(sightlist, image):
    (result,) = sightlist.identify(image)
    return sorted(str(face.person) for face in result.faces)


@each_rotation
def test_rotated_photo_is_identified_and_verified(listed, faces, quarter_count):
    group = rotate_image(np.hstack([faces.grace, faces.driver, faces.eileen]), quarter_count)
    assert list_names(listed, group) == ["Eileen", "Grace", "None"]
    assert listed.verify(rotate_image(faces.eileen, quarter_count), faces.eileen).score > 0.7


def test_rotated_portraits_are_enrolled_upright(empty, faces, tmp_path):
    for quarter_count, (name, image) in enumerate(vars(faces).items(), 1):
        cv2.imwrite(str(tmp_path / f"{name}.png"), rotate_image(image, quarter_count))
    empty.enroll(*tmp_path.glob("*.png"))
    assert list_names(empty, np.hstack(list(vars(faces).values()))) == sorted(vars(faces))


@each_rotation
def test_detect_reports_source_coordinates(listed, faces, quarter_count):
    image = cv2.copyMakeBorder(faces.grace, 20, 100, 200, 0, cv2.BORDER_CONSTANT)
    upright, rotated = listed.detect(image, rotate_image(image, quarter_count))
    (expected,), (actual,) = upright.faces, rotated.faces
    points, (height, width, _) = np.array([expected.box.centre, *expected.landmarks]), image.shape
    for _ in range(quarter_count):  # counterclockwise, as np.rot90
        points = np.column_stack([points[:, 1], width - 1 - points[:, 0]])
        height, width = width, height
    assert np.array([actual.box.centre, *actual.landmarks]) == pytest.approx(points, abs=3)


def test_heic_with_exif_orientation_and_no_irot_is_identified(listed, faces, tmp_path):
    path, exif = tmp_path / "sideways.heic", PIL.Image.Exif()
    exif[0x0112] = 1
    sideways = PIL.Image.fromarray(rotate_image(faces.grace[..., ::-1], 1))
    sideways.save(path, exif=exif.tobytes())
    # The encoder would add `irot` for orientation 6, so the tag is changed in the file.
    tag, content = bytes.fromhex("0112 0003 00000001 00"), path.read_bytes()
    path.write_bytes(content.replace(tag + b"\x01", tag + b"\x06"))
    assert b"irot" not in content
    assert pillow_heif.set_orientation(pillow_heif.open_heif(path).info) == 6
    assert list_names(listed, path) == ["Grace"]


def test_one_upside_down_face_does_not_rotate_an_upright_group(listed, faces):
    blurred_pair = cv2.GaussianBlur(np.hstack([faces.grace, faces.eileen]), (0, 0), 2)
    image = np.hstack([blurred_pair, rotate_image(faces.driver, 2)])
    assert {"Eileen", "Grace"} <= set(list_names(listed, image))


def test_upright_photo_is_scanned_once(listed, faces, monkeypatch):
    rotations, find_faces = [], media.find_faces

    def record_rotation(*arguments, rotation_degrees, **options):
        rotations.append(rotation_degrees)
        return find_faces(*arguments, rotation_degrees=rotation_degrees, **options)

    monkeypatch.setattr(media, "find_faces", record_rotation)
    listed.identify(*vars(faces).values(), np.full((300, 300, 3), 128, np.uint8))
    assert rotations == [0] * 4


def test_second_detection_on_an_upside_down_chin_does_not_prevent_rotation(listed, faces):
    engine, frame = listed.runtime.engine, Frame.of_image(rotate_image(faces.grace, 2))

    async def scan(rotation_degrees):
        (face, *_) = await media.find_faces(engine, frame, rotation_degrees=rotation_degrees)
        x, y, width, height = face.box
        chin = Face(Box(x + width / 4, y - height / 5, width / 2, height / 2), 0.75, [])
        return [face] if rotation_degrees else [face, chin]

    assert listed.runtime.loop.submit(find_upright_faces(engine, frame, scan)).result()[1] == 180
