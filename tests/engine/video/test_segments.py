"""Intact recordings that FFmpeg alone reads in part, or at the wrong speed."""

import random
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler

import av
import cv2
import pytest

from sightlist import Camera, InputError
from sightlist.camera import cameras_of
from tests.recordings import FRAGMENTED, make_images, mux, read_recording, write_file
from tests.scenes import Actor, pictures
from tests.servers import http_server

NEW_PID = {"mpegts_start_pid": "300"}
NEW_PROGRAM = NEW_PID | {"mpegts_pmt_start_pid": "4000", "mpegts_service_id": "7"}


@pytest.fixture(scope="module")
def clips(faces):
    """One second of Grace, and one of Eileen."""
    actors = (Actor(face, 0, 1, (160, 120)) for face in (faces.grace, faces.eileen))
    return [list(pictures([actor], 1, (320, 240))) for actor in actors]


@pytest.mark.parametrize(
    ("format_name", "first", "second"),
    [
        ("mpegts", {}, {}),
        ("mpegts", {}, {"options": NEW_PID}),
        ("mpegts", {}, {"options": NEW_PROGRAM}),
        ("mpegts", {}, {"codec": "libx265"}),
        ("mpegts", {"options": {"mpegts_m2ts_mode": "1"}}, {"codec": "libx265"}),
        ("mp4", {}, {}),
        ("mp4", {"options": FRAGMENTED}, {"options": FRAGMENTED}),
        ("mp4", {"options": FRAGMENTED}, {"options": FRAGMENTED, "codec": "libx265"}),
        ("matroska", {}, {"codec": "mpeg4"}),
        ("avi", {"codec": "mpeg4"}, {"codec": "mjpeg"}),
        ("flv", {}, {}),
        ("asf", {"codec": "wmv2"}, {"codec": "wmv2"}),
    ],
    ids=str,
)
def test_concatenated_files_are_read_whole(tmp_path, format_name, first, second):
    parts = mux(format_name, **first), mux(format_name, make_images(24, 96, 64), **second)
    status = read_recording(write_file(tmp_path / "joined", parts[0] + parts[1] + parts[0]))
    assert (status.frames, status.error, status.reconnects) == (72, None, 0)
    assert status.offset == pytest.approx(71 / 12, abs=0.01)


@pytest.mark.parametrize(("first", "second"), [("h264", "hevc"), ("mpeg", "mpeg")])
def test_codec_change_without_a_new_header_is_followed(tmp_path, first, second):
    content = mux(first) + mux(second, codec="libx265") + mux(first)
    status = read_recording(write_file(tmp_path / "joined", content))
    assert (status.frames, status.error) == (72, None)


def test_random_sequences_of_transport_streams_are_read_whole(tmp_path, monkeypatch):
    @cache
    def make_part(codec, pid, program_number):
        options = {"mpegts_start_pid": str(pid), "mpegts_service_id": str(program_number)}
        return mux("mpegts", make_images(12, 96, 64), codec=codec, options=options)

    monkeypatch.setattr("sightlist.video.segments._CHUNK_BYTES", 4000)
    generator, choices = (
        random.Random(0),
        (["libx264", "libx265", "mpeg2video"], [256, 300], [1, 7]),
    )
    for index in range(20):
        parts = [make_part(*map(generator.choice, choices)) for _ in range(4)]
        path = write_file(tmp_path / f"{index}.ts", b"".join(parts))
        status = read_recording(path)
        assert (status.frames, status.error, len(cameras_of([path]))) == (48, None, 1)


def test_mp4_fragments_whose_timestamps_restart_are_read(tmp_path):
    content = mux(
        "mp4", options={"movflags": "frag_keyframe+empty_moov+default_base_moof+skip_trailer"}
    )
    fragments = content[content.index(b"moof") - 4 :]
    status = read_recording(write_file(tmp_path / "a.mp4", content + fragments))
    assert (status.frames, status.error) == (48, None)


@pytest.mark.parametrize("realtime", [False, True])
def test_people_after_a_codec_change_are_found(listed, clips, tmp_path, realtime):
    content = mux("mpegts", clips[0]) + mux("mpegts", clips[1], codec="libx265", options=NEW_PID)
    run = listed.watch(Camera(url=write_file(tmp_path / "a.ts", content), realtime=realtime))
    assert [hit.person for hit in run] == ["Grace", "Eileen"]
    assert [(stream.state, stream.frames) for stream in run.summary.streams] == [("finished", 24)]


def test_each_video_track_is_a_stream(listed, clips, tmp_path):
    path = write_file(tmp_path / "lens.mkv", mux("matroska", *clips))
    hits = {(hit.stream, hit.person) for hit in listed.watch(path, Camera(url=path, name="door"))}
    assert hits == {
        ("lens", "Grace"),
        ("lens-track2", "Eileen"),
        ("door", "Grace"),
        ("door-track2", "Eileen"),
    }
    assert [hit.person for hit in listed.watch(Camera(url=path, video_track=2))] == ["Eileen"]
    with pytest.raises(InputError, match="`video_track` is 3, but it has only 2"):
        listed.watch(Camera(url=path, video_track=3))
    (result,) = listed.identify(path)
    assert ([face.person for face in result.faces], result.error) == (["Grace", "Eileen"], None)


def test_video_tracks_that_get_no_stream_are_reported(listed, tmp_path):
    two_tracks = mux("matroska", make_images(), make_images())
    joined = write_file(tmp_path / "joined.mkv", mux("matroska") + two_tracks)
    write_file(tmp_path / "remote.mkv", two_tracks)
    with http_server(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        run = listed.watch(joined, f"{url}/remote.mkv")
        list(run)
    assert [stream.frames for stream in run.summary.streams] == [48, 24]
    assert all("1 of 2 video tracks" in stream.error for stream in run.summary.streams)


def test_http_recording_follows_a_pid_change_and_reports_a_codec_change(listed, tmp_path):
    write_file(tmp_path / "pid.ts", mux("mpegts") + mux("mpegts", options=NEW_PID))
    write_file(tmp_path / "codec.ts", mux("mpegts") + mux("mpegts", codec="libx265"))
    with http_server(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        run = listed.watch(*(Camera(url=f"{url}/{n}.ts", name=n) for n in ("pid", "codec")))
        list(run)
    pid, codec = run.summary.streams
    assert (pid.state, pid.frames, codec.state) == ("finished", 48, "failed")


def test_cover_art_is_not_a_video_track(tmp_path):
    plain, path = write_file(tmp_path / "plain.mkv", mux("matroska")), tmp_path / "cover.mkv"
    with av.open(plain) as source, av.open(path, "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        cover = cv2.imencode(".jpg", make_images(1, 640, 480)[0])[1].tobytes()
        output.add_attachment("cover.jpg", "image/jpeg", cover)
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            output.mux(packet)
    with av.open(path) as container:
        assert len(container.streams.video) == 2
    assert len(cameras_of([path])) == 1
    status = read_recording(path)
    assert (status.frames, status.width, status.error) == (24, 160, None)


def test_raw_h264_plays_at_its_frame_rate_not_its_field_rate(tmp_path):
    status = read_recording(write_file(tmp_path / "a.264", mux("h264")))
    assert (status.frame_rate, status.offset) == (12, pytest.approx(23 / 12))


@pytest.mark.parametrize(("format_name", "codec"), [("hevc", "libx265"), ("mjpeg", "mjpeg")])
def test_raw_stream_without_timing_has_every_frame_analysed(tmp_path, caplog, format_name, codec):
    path = write_file(tmp_path / "raw", mux(format_name, codec=codec, has_timing=False))
    status = read_recording(path, fps=3)
    assert (status.analysed, status.offset, caplog.text) == (24, pytest.approx(23 / 3), "")
    assert read_recording(path).analysed == 24
    assert "Set `fps`" in caplog.text


def test_fps_replaces_wrong_timestamps(tmp_path):
    status = read_recording(write_file(tmp_path / "a.mp4", mux("mp4")), fps=2)
    assert (status.analysed, status.offset, status.duration, status.error) == (24, 11.5, 12, None)
