import shutil
import ssl
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from itertools import pairwise

import cv2
import numpy as np
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera, InputError
from sightlist.video.timeline import Timeline
from tests.scenes import Actor, encode, film, pictures
from tests.servers import http_server, refusing_port, wait_for


@pytest.fixture(scope="module")
def images(faces):
    return list(pictures([Actor(faces.grace, 0.5, 2, (200, 170))], 2))


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mkv", "libx265", "yuv420p10le"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.264", "libx264", "yuv420p"),
        ("nv12.nut", "rawvideo", "nv12"),
        ("grey.mkv", "ffv1", "gray"),
    ],
)
def test_formats_give_the_same_hit(listed, tmp_path, images, name, codec, layout):
    run = listed.watch(encode(tmp_path / name, images, codec, layout))
    (hit,) = run
    assert (hit.person, run.summary.frames) == ("Grace", 24)
    assert 6 <= hit.frame <= 9
    assert hit.box.centre == pytest.approx((200, 155), abs=15)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_camera_can_name_its_decoder(listed, tmp_path, images, name):
    path = encode(tmp_path / name, images)
    run = listed.watch(Camera(url=path, decoder="H264"), Camera(url=path, decoder="hevc"))
    assert [(hit.person, hit.offset) for hit in run] == [("Grace", 0.5)]
    named, wrong = run.summary.streams
    assert (named.decoder, named.frames) == ("h264", 24)
    assert "the video is h264, which hevc cannot decode" in wrong.error
    with pytest.raises(ValueError, match="has no decoder 'h264_absent'"):
        Camera(url=path, decoder="h264_absent")


def test_a_title_that_is_not_utf8_does_no_harm(listed, tmp_path, images):
    def title(container, _):
        container.metadata["title"] = "Kamera XX"

    path = encode(tmp_path / "a.avi", images, "mpeg4", prepare=title)
    path.write_bytes(path.read_bytes().replace(b"Kamera XX", b"Kamera \xe4\xfc"))
    assert [hit.person for hit in listed.watch(path)] == ["Grace"]


@pytest.mark.parametrize("decoder", ["auto", "h264"])
def test_rotation_metadata_is_honoured(listed, tmp_path, images, decoder):
    stored = [np.ascontiguousarray(np.rot90(image)) for image in images]
    path = encode(tmp_path / "a.mp4", stored, prepare=lambda _, s: s.set_display_rotation(-90))
    (hit,) = listed.watch(Camera(url=path, decoder=decoder))
    assert hit.box.centre == pytest.approx((200, 155), abs=15)


@pytest.mark.parametrize(
    ("turn", "centre"), [(90, (155, 440)), (180, (440, 205)), (270, (205, 200))]
)
def test_a_turned_camera_reports_boxes_in_its_own_pixels(listed, tmp_path, images, turn, centre):
    stored = [np.ascontiguousarray(np.rot90(image, turn // 90)) for image in images]
    (hit,) = listed.watch(Camera(url=encode(tmp_path / "a.mp4", stored), rotation=turn))
    assert hit.score > 0.8
    assert hit.box.centre == pytest.approx(centre, abs=15)


@pytest.mark.parametrize("name", ["12:30 %d.mp4", "concat:a|b.mp4", "Tür #1?.mp4"])
def test_a_file_name_is_only_a_name(listed, tmp_path, images, name, monkeypatch):
    shutil.move(encode(tmp_path / "a.mp4", images), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert [hit.stream for hit in listed.watch(name)] == [name[:-4]]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.mp4", b"", "not a video"),
        ("a.txt", b"Some notes.\n" * 500, "not a video"),
        ("a.mp4", None, "No such"),
    ],
)
def test_what_is_no_video_is_refused(listed, tmp_path, name, content, reason):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: {reason}"):
        listed.watch(tmp_path / name)


def test_a_bad_file_fails_alone(listed, tmp_path, images):
    run = listed.watch(tmp_path / "missing.mp4", encode(tmp_path / "a.mp4", images))
    assert [hit.person for hit in run] == ["Grace"]
    assert [stream.state for stream in run.summary.streams] == ["failed", "finished"]


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.264"])
def test_an_http_recording_is_read_whole_and_ends(listed, tmp_path, images, name):
    encode(tmp_path / name, images)
    with http_server(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        run = listed.watch(f"{url}/{name}")
        assert [hit.person for hit in run] == ["Grace"]
    assert (run.summary.frames, run.summary.dropped) == (24, 0)


def test_a_self_signed_certificate_is_named_and_can_be_accepted(listed, tmp_path, images):
    encode(tmp_path / "a.mkv", images)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with http_server(partial(SimpleHTTPRequestHandler, directory=tmp_path), tls) as url:
        with listed.watch(f"{url}/a.mkv") as run:
            assert "verify_tls" in wait_for(lambda: run.summary.streams[0].error)
        assert len(list(listed.watch(Camera(url=f"{url}/a.mkv", verify_tls=False)))) == 1


def test_an_mjpeg_camera_is_reconnected_and_its_sighting_goes_on(listed, images):
    jpeg = cv2.imencode(".jpg", images[-1])[1].tobytes()

    class Mjpeg(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write((head.encode() + jpeg + b"\r\n") * 20)

    with http_server(Mjpeg) as url, listed.watch(f"{url}/video") as run:
        wait_for(lambda: run.summary.hits)
        before = run.summary.streams[0].reconnects
        wait_for(lambda: run.summary.streams[0].reconnects >= before + 3)
        run.stop()
        assert [hit.person for hit in run] == ["Grace"]


def test_a_dead_camera_is_named_without_its_secrets_and_disturbs_nobody(
    listed, faces, tmp_path, caplog
):
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1)])
    with refusing_port() as port:
        url = f"rtsp://admin:hunter2@127.0.0.1:{port}/hunter2?key=hunter2"
        with listed.watch(url, clip) as run:
            wait_for(lambda: run.summary.hits and run.summary.streams[0].error)
    assert run.summary.streams[0].error == f"127.0.0.1:{port}: Connection refused"
    assert f"127.0.0.1:{port}: Connection refused" in caplog.text
    assert "hunter2" not in caplog.text + repr(run.summary) + repr(Camera(url=url))


def test_an_absent_device_is_named(listed, tmp_path):
    with listed.watch("/dev/video9999") as run:
        assert "/dev/video9999: No such" in wait_for(lambda: run.summary.streams[0].error)


@given(st.lists(st.none() | st.floats(-1e5, 1e5), min_size=2, max_size=30), st.booleans())
def test_time_never_runs_backwards_and_a_cameras_never_leaps(stamps, live):
    timeline = Timeline()
    offsets = [timeline.advance(s, index * 0.04, 0.04, live) for index, s in enumerate(stamps)]
    assert offsets[0] == 0
    assert all(a < b and (not live or b - a < 2.1) for a, b in pairwise(offsets))
