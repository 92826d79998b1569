"""What users bring: annotation files, folders and options. None of this needs PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sightlist import InputError, SettingsError
from sightlist_export.progress import quietly
from sightlist_training.annotations import read_annotations, write_annotations
from sightlist_training.landmarks.pose import HEAD, pose_of
from sightlist_training.recipes import RECIPES, recipe_of
from sightlist_training.sources import Source, hold_out

WIDER = """0--Parade/a.jpg
3
10 20 30 40 0 0 0 0 0 0 
50 60 7 8 2 0 0 1 0 0 
1 1 0 0 0 0 0 0 0 0 
0--Parade/b.jpg
0
0 0 0 0 0 0 0 0 0 0 
0--Parade/c d.jpg
1
5 6 7 8
"""  # noqa: W291
POINTS = """# 0--Parade/a.jpg
10 20 30 40 15 30 0.0 35 30 0.0 25 40 1.0 17 50 0.0 33 50 0.0 0.82
50 60 7 8 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 -1.0 0.2
# 0--Parade/b.jpg
"""


@pytest.fixture
def file(tmp_path):
    """Where WIDER FACE's archives put it."""
    (images := tmp_path / "WIDER_train/images/0--Parade").mkdir(parents=True)
    for name in ("a", "b", "c d"):
        (images / f"{name}.jpg").touch()
    (tmp_path / "wider_face_split").mkdir()
    return tmp_path / "wider_face_split/wider_face_train_bbx_gt.txt"


def test_wider_faces_file_is_read_with_its_quirks(file):
    file.write_text("\ufeff" + WIDER.replace("\n", "\r\n").replace("/b", "\\b"), "utf-8")
    a, b, c = read_annotations(file)
    assert (a.faces[:, :4].tolist(), a.unsure.tolist()) == ([[10, 20, 30, 40]], [[50, 60, 7, 8]])
    assert np.isnan(a.faces[:, 4:]).all()
    assert (len(b.faces), c.name, len(c.faces)) == (0, "0--Parade/c d.jpg", 1)
    with pytest.raises(InputError, match=r"a\.jpg: the file is empty"):
        a.read()


def test_landmarks_are_read_and_written_as_retinaface_has_them(file):
    file.write_text(POINTS)
    for _ in range(2):
        a, b = photos = read_annotations(file)
        assert a.faces[0, 4:].tolist() == [15, 30, 35, 30, 25, 40, 17, 50, 33, 50]
        assert np.isnan(a.faces[1, 4:]).all()
        assert len(b.faces) == 0
        write_annotations(file, photos)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (WIDER.replace("\n3\n", "\n4\n"), "line 6: expected x y w h"),
        (WIDER.replace("\n3\n", "\n2\n"), "line 5: expected a photo's path, after as many"),
        (WIDER.replace("\n1\n", "\n2\n"), "line 9: it ends before this photo's 2 faces"),
        (WIDER.replace("10 20", "nan 20"), "line 3: expected x y w h"),
        ("0--Parade/a.jpg\n0--Parade/b.jpg\n", "line 2: .* its number of faces"),
        ("image,x,y,w,h", "line 1: .* its number of faces"),
        (WIDER.replace("/a.", "/z."), "cannot find 0--Parade/z.jpg near it.*--images"),
        (WIDER.replace("/b.", "/z."), r"z\.jpg: No such file"),
        (POINTS.replace(" 1.0 17", ""), "line 2: .* each of five points"),
    ],
)
def test_a_wrong_annotation_file_names_its_fault(file, text, message):
    file.write_text(text)
    with pytest.raises(InputError, match=message):
        read_annotations(file)


def test_wider_faces_other_files_point_to_the_text_one(file):
    with pytest.raises(InputError, match="give a text file, such as wider_face_train"):
        read_annotations(file.with_suffix(".mat"))


def test_a_folder_is_labelled_once_and_a_damaged_photo_is_left_out(tmp_path, people, caplog):
    source, labels = Source(tmp_path), tmp_path / "run/labels.txt"
    with pytest.raises(InputError, match="no photo in this folder"):
        source.photos(labels, quietly)
    (tmp_path / "broken.jpg").write_text("no")
    with pytest.raises(InputError, match="no face found in any photo"):
        source.photos(labels, quietly)
    (tmp_path / "grace").symlink_to(people / "grace")
    caplog.clear()
    for _ in range(2):
        photos = source.photos(labels, quietly)
        assert [np.isfinite(photo.faces).sum() for photo in photos] == [14] * 4
    assert caplog.text.count("broken.jpg is left out") == 1
    (tmp_path / "more").symlink_to(people / "grace")
    assert [len(source.photos(labels, quietly, resuming)) for resuming in (True, False)] == [4, 8]


def test_whole_groups_are_held_out(people):
    photos = read_annotations(people / "labels.txt")
    parts = hold_out(photos, lambda photo: photo.name.split("/")[0])
    kept, held = ({photo.name.split("/")[0] for photo in part} for part in parts)
    assert (len(kept), len(held), kept & held) == (2, 1, set())
    with pytest.raises(InputError, match="--validation"):
        hold_out(photos, lambda _: "one")


def test_the_papers_schedules():
    detector, embedder = RECIPES["detector"]["paper"], RECIPES["embedder"]["paper"]
    steps = 29_999, 30_000, 50_000, 69_999
    assert list(map(detector.rate_at, steps)) == [0.001, 0.0005, 0.00025, 0.000125]
    assert [embedder.rate_at(s) for s in (0, 50_000, 249_999)] == pytest.approx([0.1, 0.02, 1.6e-4])
    small = recipe_of("embedder", "small", ["rate=1", "warm_up=3", "steps=1000"])
    assert [small.rate_at(s) for s in (0, 500)] == pytest.approx([0.25, 0.5])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("large", "steps=1", "are paper, small"),
        ("small", "step=1", "Did you mean 'steps'"),
        ("small", "steps", "key=value"),
        ("small", "size=200", "--set size: should be a multiple of 32"),
        ("small", "drops=1,x", "--set drops: "),
    ],
)
def test_a_wrong_recipe_names_its_fault(name, change, message):
    with pytest.raises(SettingsError, match=message):
        recipe_of("detector", name, [change])


def test_pose_is_recovered_from_five_points():
    angles = [0.5, -0.2, 0.3]
    turned = Rotation.from_euler("xyz", np.take(angles, [1, 0, 2])).apply(HEAD)
    assert pose_of(3 * turned[:, :2] + 70) == pytest.approx(angles, abs=1e-6)


def test_without_the_extra_the_command_says_how_to_get_it(tmp_path):
    program = "import sys, sightlist_training.cli as c; sys.modules['torch'] = None; c.main()"
    command = [sys.executable, "-c", program, "run", "detector", "a.txt", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "pip install '.[training]'" in result.stderr
