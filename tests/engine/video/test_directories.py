"""A directory's files are judged by their content."""

import errno
import os
import random
import wave
from http.server import BaseHTTPRequestHandler

import cv2
import pytest

from sightlist import InputError
from sightlist.camera import cameras_of
from tests.recordings import make_images, mux, write_file
from tests.scenes import Actor, pictures
from tests.servers import http_server

UNKNOWN_CONTENT = b"PROPRIETARY\0" + random.Random(0).randbytes(100_000)


@pytest.fixture(scope="module")
def clip(faces):
    return mux("mpegts", list(pictures([Actor(faces.grace, 0, 1, (160, 120))], 1, (320, 240))))


def list_file_names(directory):
    return [os.path.relpath(camera.url, directory) for camera in cameras_of([directory])]


def write_sidecars(directory):
    write_file(directory / "notes.txt", b"Exported on Monday.\n" * 5000)
    write_file(directory / "export.log", "Exported on Monday.\n".encode("utf-16") * 5000)
    write_file(directory / "clip.srt", b"1\n00:00:01,000 --> 00:00:02,000\nDoor\n")
    write_file(directory / "clip.sig", UNKNOWN_CONTENT[:512])
    write_file(directory / "clip.THM", cv2.imencode(".jpg", make_images(1)[0])[1].tobytes())
    write_file(directory / "player.exe", UNKNOWN_CONTENT)
    write_file(directory / "lock", b"")
    with wave.open(str(directory / "clip.wav"), "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(100_000))
    os.mkfifo(directory / "pipe")
    (directory / "pipe.mp4").symlink_to("pipe")
    (directory / "parent").symlink_to(".")


def test_videos_are_found_whatever_their_suffix(tmp_path):
    contents = {
        "a.MOD": mux("mpeg", codec="mpeg2video"),
        "b.TOD": mux("mpegts"),
        "c.dav_": mux("avi", codec="mpeg4"),
        "d": mux("mp4"),
        "e.bin": mux("h264"),
        "f.jpg": mux("matroska"),
        "g.dat": mux("mjpeg", codec="mjpeg"),
        "h.txt": mux("mpegts"),
    }
    for name, content in contents.items():
        write_file(tmp_path / name, content)
    for name in ("still.jpg", "still", "still.mp4"):
        write_file(tmp_path / name, cv2.imencode(".jpg", make_images(1)[0])[1].tobytes())
    write_sidecars(tmp_path)
    assert list_file_names(tmp_path) == list(contents)


def test_photos_and_clips_are_identified_and_enrolled_by_content(empty, photos, clip, tmp_path):
    directory = tmp_path / "people"
    write_file(directory / "Eileen", (photos / "Eileen.jpg").read_bytes())
    write_file(directory / "Grace/a.g64", clip)
    write_file(directory / "Grace/b.jpg", clip + clip)
    write_file(directory / "Grace/c.mp4", (photos / "Grace.jpg").read_bytes())
    write_sidecars(directory)
    results = [result for result in empty.enroll(directory) if result.status != "skipped"]
    assert [(r.name, r.status) for r in results] == [
        ("Eileen", "enrolled"),
        *[("Grace", "enrolled")] * 3,
    ]
    people = [{face.person for face in result.faces} for result in empty.identify(directory)]
    assert people == [{"Eileen"}, {"Grace"}, {"Grace"}, {"Grace"}]
    assert [len(result.faces) for result in empty.detect(directory)] == [1, 1]


def test_unreadable_entries_fail_alone(listed, empty, clip, tmp_path, monkeypatch):
    directory = tmp_path / "footage"
    write_file(directory / "Grace.ts", clip)
    write_file(directory / "encrypted.xyz", UNKNOWN_CONTENT)
    (directory / "loop").symlink_to("loop")
    (directory / "private").mkdir()
    (directory / "unmounted").symlink_to("/missing/share")
    scandir = os.scandir

    def deny_private_directory(path):  # permissions do not stop root
        if str(path).endswith("private"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_private_directory)
    run = listed.watch(directory)
    assert [hit.person for hit in run] == ["Grace"]
    assert [(stream.name, stream.state) for stream in run.summary.streams] == [
        ("Grace", "finished"),
        *((name, "failed") for name in ("encrypted", "loop", "private", "unmounted")),
    ]
    assert run.summary.has_losses
    assert [bool(result.error) for result in listed.identify(directory)] == [False] + [True] * 4
    assert [result.status for result in empty.enroll(directory)] == ["enrolled"] + ["refused"] * 4
    assert [result.status for result in empty.enroll(directory / "private")] == ["refused"]


def test_unreadable_watchlist_file_is_in_the_summary(empty, photos, clip, tmp_path):
    write_file(tmp_path / "people/Grace.jpg", (photos / "Grace.jpg").read_bytes())
    unreadable = write_file(tmp_path / "people/Eileen.cr9", UNKNOWN_CONTENT)
    run = empty.watch(write_file(tmp_path / "a.ts", clip), watchlist=tmp_path / "people")
    assert [hit.person for hit in run] == ["Grace"]
    assert run.summary.watchlist_errors == [f"{unreadable}: not a photo in a known format"]
    assert run.summary.has_losses


def test_playlist_in_a_directory_opens_no_other_file_or_host(listed, clip, tmp_path):
    requested_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

    hidden = write_file(tmp_path / ".hidden/clip.ts", clip)
    script = b"ffconcat version 1.0\nfile link.ts\n"
    directory = tmp_path / "footage"
    write_file(directory / "empty-room.ts", mux("mpegts"))
    (directory / "link.ts").symlink_to(hidden)
    with http_server(Handler) as url:
        for name, target in (("local", hidden), ("remote", f"{url}/clip.ts")):
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            for suffix in (".m3u8", ".mp4"):
                write_file(directory / f"{name}{suffix}", playlist.encode())
        for name in ("script.mp4", "script.txt", "script"):
            write_file(directory / name, script)
        run = listed.watch(directory)
        assert [hit.stream for hit in run] == ["link"]
        with pytest.raises(InputError):
            listed.watch(directory / "remote.m3u8")
        assert sum(len(result.faces) for result in listed.identify(directory)) == 1
    failed_names = [stream.name for stream in run.summary.streams if stream.state == "failed"]
    assert (failed_names, requested_paths) == (["local", "remote", "script"], [])
    assert [hit.person for hit in listed.watch(directory / "local.m3u8")] == ["Grace"]
    with pytest.raises(InputError, match="not a video"):
        listed.watch(directory / "script.mp4")
