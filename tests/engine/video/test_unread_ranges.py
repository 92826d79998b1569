"""A recording fails with the ranges that were not read, and an intact one never does."""

import random

import av
import pytest

from tests.recordings import FRAGMENTED, make_images, mux, read_recording, write_file
from tests.scenes import Actor, pictures

FORMATS = {
    "mp4": {},
    "matroska": {},
    "mpegts": {},
    "flv": {},
    "avi": {"codec": "mpeg4"},
    "asf": {"codec": "wmv2"},
    "nut": {},
}


def get_packet_positions(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize(
    "settings", [{"options": {"output_ts_offset": "5000"}}, {"audio_seconds": 9}], ids=str
)
def test_late_timestamps_and_longer_audio_are_not_truncation(tmp_path, format_name, settings):
    content = mux(format_name, **FORMATS[format_name] | settings)
    status = read_recording(write_file(tmp_path / "intact", content))
    assert (status.frames, status.error, status.unread) == (24, None, ())
    assert status.duration < 10 or format_name == "avi"  # AVI pads the offset with empty frames


@pytest.mark.parametrize("format_name", ["mp4", "matroska", "mpegts", "flv"])
def test_random_pauses_with_b_frames_are_not_losses(tmp_path, format_name):
    generator = random.Random(0)
    for index in range(8):
        with av.open(path := tmp_path / str(index), "w", format=format_name) as container:
            options = {"x264-params": "bframes=3:b-adapt=0:keyint=15"}
            stream, pts = container.add_stream("libx264", 25, options, width=96, height=64), 0
            for image in make_images(30 + index, 96, 64):
                frame = av.VideoFrame.from_ndarray(image, format="bgr24")
                frame.pts, pts = pts, pts + generator.choice([1, 1, 2, 5, 45])
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        status = read_recording(path)
        assert (status.frames, status.error) == (30 + index, None)


@pytest.mark.parametrize("format_name", ["matroska", "flv", "avi"])
def test_truncated_recording_reports_its_missing_end(tmp_path, format_name):
    content = mux(format_name, make_images(72), **FORMATS[format_name])
    path = write_file(tmp_path / "cut", content)
    status = read_recording(write_file(path, content[: get_packet_positions(path)[24]]))
    (unread,) = status.unread
    assert (unread.start, unread.end) == pytest.approx((2, 6), abs=0.5)
    assert status.error.endswith("s (the file is truncated)")


@pytest.mark.parametrize(
    ("format_name", "options"),
    [("mp4", {}), ("mp4", FRAGMENTED), ("matroska", {}), ("mpegts", {}), ("flv", {})],
    ids=str,
)
def test_frames_lost_to_random_damage_are_always_reported(tmp_path, format_name, options):
    content, generator = mux(format_name, make_images(60), options=options), random.Random(0)
    lossy_count = 0
    for index in range(15):
        start = generator.randrange(len(content) // 5, len(content) * 3 // 5)
        size = generator.choice([600, 2000, len(content) // 8])
        damaged = content[:start] + generator.choice([bytes, generator.randbytes])(size)
        status = read_recording(
            write_file(tmp_path / str(index), damaged + content[len(damaged) :])
        )
        if status.frames < 60:
            lossy_count += 1
            assert status.unread
            assert status.error.startswith("not read: ")
    assert lossy_count


def test_transport_stream_cut_before_a_key_frame_reports_its_start(tmp_path):
    path = write_file(tmp_path / "a.ts", content := mux("mpegts", make_images(36)))
    status = read_recording(write_file(path, content[get_packet_positions(path)[5] :]))
    assert status.frames == 24
    assert status.error == "not read: at 0.0 s (7 frames before the first key frame)"


@pytest.mark.parametrize("format_name", ["mpegts", "mpeg", "matroska", "flv"])
def test_padding_is_no_loss_and_reading_goes_on_after_a_zeroed_range(tmp_path, format_name):
    content, zeros = mux(format_name, make_images(72)), bytes(200_000)
    status = read_recording(write_file(tmp_path / "padded", content + zeros))
    assert (status.frames, status.error) == (72, None)
    middle = len(content) // 2
    damaged = content[:middle] + zeros + content[middle + 5000 :]
    status = read_recording(write_file(tmp_path / "damaged", damaged))
    assert status.frames > 50
    assert status.unread


def test_unreadable_segment_is_reported_and_later_ones_are_read(tmp_path):
    whole = mux("mp4")
    unfinished = whole[: len(whole) // 2]  # no `moov` box
    status = read_recording(write_file(tmp_path / "a.mp4", whole + unfinished + whole))
    assert status.frames == 48
    assert f"at 1.9 s (bytes {len(whole)} to {len(whole + unfinished)}: not a video" in status.error


def test_truncated_clip_keeps_its_faces_and_fails_every_command(
    cli, empty, photos, faces, tmp_path
):
    images = list(pictures([Actor(faces.grace, 0, 1, (160, 120))], 4, (320, 240)))
    path = write_file(tmp_path / "cut.mkv", content := mux("matroska", images))
    write_file(path, content[: get_packet_positions(path)[12]])
    empty.enroll(photos / "Grace.jpg")

    hit, summary = cli("watch", path, "--workers", 1, "--json", code=1).json
    (stream,) = summary["streams"]
    assert (hit["person"], stream["state"]) == ("Grace", "failed")
    assert [unread["reason"] for unread in stream["unread"]] == ["the file is truncated"]
    assert "cut.mkv: not read: 0.9 to " in cli.err

    (identification,) = empty.identify(path)
    assert [face.person for face in identification.faces] == ["Grace"]
    assert "truncated" in str(identification.error)
    (enrollment,) = empty.enroll(path, name="Grace")
    assert (enrollment.status, "truncated" in enrollment.read_error) == ("enrolled", True)


def test_clip_that_starts_between_key_frames_is_used_and_reported(
    cli, empty, faces, photos, tmp_path
):
    images = list(pictures([Actor(faces.grace, 0, 2, (160, 120))], 2, (320, 240)))
    path = write_file(tmp_path / "guests/Grace.ts", content := mux("mpegts", images))
    write_file(path, content[get_packet_positions(path)[5] :])
    reason = "not read: at 0.0 s (7 frames before the first key frame)"

    (enrollment,) = cli("enroll", path, "--json", code=1).json
    assert (enrollment["status"], enrollment["read_error"]) == ("enrolled", reason)
    assert reason in cli.err
    assert [face.person for face in empty.identify(photos / "Grace.jpg")[0].faces] == ["Grace"]

    verification = empty.verify(path, photos / "Grace.jpg")
    assert (verification.same, verification.errors) == (True, (f"{path}: {reason}",))
    with empty.watch(path, watchlist=path.parent) as run:
        assert run.summary.watchlist_errors == [f"{path}: {reason}"]


def test_verify_fails_for_an_unreadable_file_but_not_for_a_faceless_one(cli, photos, tmp_path):
    photo = (photos / "Grace.jpg").read_bytes()
    write_file(tmp_path / "a/good.jpg", photo)
    write_file(tmp_path / "a/broken.jpg", photo[:100])
    write_file(tmp_path / "a/faceless.mkv", mux("matroska"))
    (result,) = cli("verify", "a", photos / "Grace.jpg", "--json", code=1).json
    assert result["same"]
    assert [error.split(":")[0] for error in result["errors"]] == ["a/broken.jpg"]
