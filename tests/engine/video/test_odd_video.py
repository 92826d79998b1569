"""Recordings and cameras whose pictures or timestamps are not what they should be."""

import time
from fractions import Fraction
from http.server import BaseHTTPRequestHandler

import av
import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera, InputError
from sightlist.pipeline import follower
from sightlist.video import source
from sightlist.video.shedding import Shedder
from sightlist.video.timeline import Timeline
from tests.scenes import Actor, encode, film, pictures
from tests.servers import http_server, wait_for


def remux(original, path, change):
    """`change` takes each packet and its number, and gives the packet to write."""
    with av.open(original) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(p for p in old.demux() if p.size):
            packet = change(packet, number)
            packet.stream = stream
            new.mux(packet)
    return path


@pytest.fixture(scope="module")
def late(faces):
    return list(pictures([Actor(faces.grace, 2, 3, (200, 170))], 3))


def test_stray_timestamps_do_not_move_a_recordings_hits(listed, late, tmp_path):
    def shift(packet, number):
        packet.pts += round({5: 37_600, 9: 9_800, 10: 9_800}.get(number, 0) / packet.time_base)
        return packet

    plain = encode(tmp_path / "a.mp4", late, options={"bf": "0"})
    (hit,) = listed.watch(remux(plain, tmp_path / "b.ts", shift))
    assert (hit.frame, hit.offset) == (24, pytest.approx(2, abs=0.01))


def test_a_recorders_gap_and_a_variable_rate_are_kept(listed, late, tmp_path):
    def stretch(packet, number):
        seconds = number / 30 if number < 12 else 600 + number / 4
        packet.pts = packet.dts = round(seconds / packet.time_base)
        return packet

    plain = encode(tmp_path / "a.mp4", late, options={"bf": "0"})
    (hit,) = listed.watch(remux(plain, tmp_path / "b.mkv", stretch))
    assert (hit.frame, hit.offset) == (24, 606)


def test_smeared_frames_raise_no_alert_and_the_next_key_frame_does(listed, faces, tmp_path):
    def truncate(packet, number):
        if number != 6:
            return packet
        half = packet.size // 2
        cut = av.Packet((half - 4).to_bytes(4, "big") + bytes(packet)[4:half])
        cut.pts, cut.dts, cut.time_base = packet.pts, packet.dts, packet.time_base
        return cut

    images = list(pictures([Actor(faces.grace, 0.5, 3, (200, 170))], 3))
    options = {"bf": "0", "g": "24", "x264-params": "scenecut=0"}
    plain = encode(tmp_path / "a.mp4", images, options=options)
    run = listed.watch(remux(plain, tmp_path / "b.mp4", truncate))
    assert [hit.frame for hit in run] == [24]
    assert run.summary.streams[0].damaged == 18


def test_a_change_of_size_continues_the_sighting(listed, faces, tmp_path):
    with (tmp_path / "dusk.ts").open("wb") as both:
        for scale in (3, 1):
            cast = [Actor(faces.grace, 0, 2, (560 * scale, 180 * scale), width=130 * scale)]
            images = list(pictures(cast, 2, (640 * scale, 360 * scale)))
            both.write(encode(tmp_path / "part.ts", images, options={"bf": "0"}).read_bytes())
    run = listed.watch(tmp_path / "dusk.ts", annotate=tmp_path)
    assert len(list(run)) == 1
    assert (run.summary.frames, run.summary.streams[0].width) == (48, 640)
    assert listed.hits(stream="dusk")[0].last_offset > 3.5


def test_pixels_that_are_not_square_are_stretched_and_boxes_stay_in_them(listed, late, tmp_path):
    def tag(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    narrow = [cv2.resize(image, (320, 360), interpolation=cv2.INTER_AREA) for image in late]
    (hit,) = listed.watch(encode(tmp_path / "a.mp4", narrow, prepare=tag))
    assert hit.score > 0.8
    assert hit.box.centre == pytest.approx((100, 155), abs=12)


@pytest.mark.parametrize("layout", ["yuv420p", "yuvj420p"])
def test_night_video_is_matched_in_either_range(listed, late, tmp_path, layout):
    grey = [cv2.cvtColor(cv2.cvtColor(i, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) for i in late]
    (hit,) = listed.watch(encode(tmp_path / "a.mp4", grey, layout=layout))
    assert hit.person == "Grace"


def test_frames_past_the_limit_are_refused_at_once(listed, late, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_PIXELS", 200_000)
    with pytest.raises(InputError, match="megapixels"):
        listed.watch(encode(tmp_path / "a.mp4", late))


def test_faces_past_the_limit_are_left_out_with_a_warning(
    listed, faces, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(follower, "MAX_FACES", 1)
    cast = Actor(faces.grace, 0, 1, (150, 180)), Actor(faces.eileen, 0, 1, (450, 180))
    assert len(list(listed.watch(film(tmp_path / "a.mp4", cast)))) == 1
    assert caplog.text.count("shows over 1 faces") == 1


def test_a_camera_that_is_slow_to_answer_is_given_its_time(listed, late):
    jpeg = cv2.imencode(".jpg", late[-1])[1].tobytes()

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(3)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write((head.encode() + jpeg + b"\r\n") * 20)

    with http_server(Slow) as url, listed.watch(Camera(url=f"{url}/video")) as run:
        assert wait_for(lambda: run.summary.hits) == 1


@given(st.sampled_from([0, 0.01, 0.04, 1, -0.04]), st.sampled_from([0.02, 0.2, 1]))
def test_a_cameras_time_follows_our_clock_whatever_rate_it_claims(claimed, real):
    timeline = Timeline()
    *_, offset = (timeline.advance(n * claimed, n * real, 0.04, True) for n in range(2000))
    assert -1.001 <= offset - 1999 * real <= 10.001


def test_a_decoder_that_stays_late_skips_to_a_key_frame_and_a_hiccup_does_not():
    def admitted(delay):
        shedder = Shedder()
        return [shedder.admit(n % 60 == 0, n / 30, delay(n / 30)) for n in range(180)]

    assert all(admitted(lambda now: max(now, 1.8) if now > 1 else now))
    late = admitted(lambda now: now + 0.5 * (2.5 < now < 3.2))
    assert late.index(False) < 96
    assert late == sorted(late[:120], reverse=True) + [True] * 60


def test_a_camera_with_b_frames_recovers_from_skipping(listed, faces, tmp_path, monkeypatch):
    images = list(pictures([Actor(faces.grace, 1, 2)], 2))
    options = {"bf": "3", "g": "12", "x264-params": "scenecut=0:b-adapt=0"}
    admitted = iter([True] * 5 + [False] * 7)
    monkeypatch.setattr(Shedder, "admit", lambda *_: next(admitted, True))
    run = listed.watch(
        Camera(url=encode(tmp_path / "a.mp4", images, options=options), realtime=True)
    )
    assert [hit.person for hit in run] == ["Grace"]
    assert run.summary.dropped >= 2


@pytest.mark.parametrize("answer", ["a.jpg", "a.mkv"])
def test_a_camera_that_answers_with_a_file_is_down_and_not_finished(listed, late, tmp_path, answer):
    cv2.imwrite(str(tmp_path / "a.jpg"), late[0])
    encode(tmp_path / "a.mkv", late)
    jpeg, visits = (tmp_path / "a.jpg").read_bytes(), []

    class Fickle(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.send_response(200)
            if len(visits) == 1:
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                body = (head.encode() + jpeg + b"\r\n") * 20
            else:
                body = (tmp_path / answer).read_bytes()
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http_server(Fickle) as url, listed.watch(f"{url}/video") as run:
        wait_for(lambda: "it sent a" in (run.summary.streams[0].error or ""))
        assert run.summary.streams[0].state == "down"
