"""The files of `tracks` and `annotate`."""

import os
import stat

import pytest

from tests.scenes import Actor, film


@pytest.fixture(scope="module")
def clip(tmp_path_factory, faces):
    actors = [Actor(faces.grace, 0, 1, (160, 120))]
    return film(tmp_path_factory.mktemp("clip") / "door.mp4", actors, size=(320, 240))


def test_outputs_are_private_also_when_they_replace_public_ones(listed, clip, tmp_path):
    previous_umask = os.umask(0)
    try:
        for _ in range(2):
            list(listed.watch(clip, tracks=tmp_path, annotate=tmp_path))
            for path in (tmp_path / "door.txt", tmp_path / "door.mp4"):
                assert stat.S_IMODE(path.stat().st_mode) == 0o600
                assert path.stat().st_size
                path.chmod(0o644)
    finally:
        os.umask(previous_umask)


def test_output_name_that_is_too_long_fails_the_run(cli, empty, photos, clip, tmp_path):
    empty.enroll(photos / "Grace.jpg")
    (source := tmp_path / f"{'12:30 ' * 40}.mp4").symlink_to(clip)
    hit, summary = cli("watch", source, "--tracks", "out", "--workers", 1, "--json", code=1).json
    (stream,) = summary["streams"]
    assert (hit["person"], stream["state"]) == ("Grace", "finished")
    assert stream["output_error"].endswith(".txt: File name too long")
