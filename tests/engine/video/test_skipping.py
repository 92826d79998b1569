import asyncio
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest

from sightlist import Camera, InputError
from sightlist.status import StreamStatus
from sightlist.timing import StageClock
from sightlist.video.reader import Reader
from sightlist.video.source import Source

COUNT = 150
WAYS = {"keep_between": True}, {}, {"threads": 4}


def record(path, rate, times=range(COUNT), keyint=40):
    """A gradient that slides, with three B-frames in every four."""
    options = {"x264-params": f"bframes=3:b-adapt=0:keyint={keyint}:scenecut=0:open-gop=1"}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, options, width=96, height=64)
        for index, time in enumerate(times):
            image = np.fromfunction(lambda y, x, i=index: x + y + 3 * i, (64, 96)).astype(np.uint8)
            frame = av.VideoFrame.from_ndarray(image, format="gray")
            frame.pts, frame.time_base = int(time), 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def analysed(path, rate=6, **options):
    """Each sample's number, offset and checksum, and last the count of frames."""

    async def read():
        status, seen = StreamStatus("clip"), []
        reader = Reader(Camera(url=path, rate=rate), status, StageClock(), **options)
        try:
            while sample := await reader.samples.next():
                pixels = zlib.crc32(sample.frame.pixels.to_ndarray().tobytes())
                seen.append((sample.moment.frame, round(sample.moment.offset, 6), pixels))
        except InputError:
            assert status.unread
        await reader.close()
        return [*seen, status.frames]

    return asyncio.run(read())


def assert_unchanged(path, rate=6):
    unskipped = analysed(path, rate, keep_between=True)
    assert len(unskipped) > 4
    assert analysed(path, rate) == unskipped
    assert analysed(path, rate, threads=4) == unskipped


def decoded(path):
    source = Source(Camera(url=path))
    count = sum(1 for _ in source.pictures(StageClock(), 6))
    source.close()
    return count


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "264"])
@pytest.mark.parametrize("frame_rate", [10, 24, Fraction(30000, 1001)], ids=str)
def test_the_same_frames_are_analysed(tmp_path, suffix, frame_rate):
    path = record(tmp_path / f"clip.{suffix}", frame_rate)
    for rate in (1, 6, 7.3):
        assert_unchanged(path, rate)


def test_most_unreferenced_frames_are_not_decoded(tmp_path):
    assert COUNT / 2 < decoded(record(tmp_path / "clip.mp4", 30)) < 0.7 * COUNT


@pytest.mark.parametrize("seed", range(6))
def test_uneven_times_and_gaps(tmp_path, seed):
    steps = np.random.default_rng(seed).choice([1, 2, 5, 90], COUNT, p=[0.7, 0.2, 0.09, 0.01])
    assert_unchanged(record(tmp_path / "clip.mkv", 30, steps.cumsum()))


@pytest.mark.parametrize("number", [21, 25, 29])
def test_damage_is_distrusted_for_no_longer(tmp_path, number):
    path = record(tmp_path / "clip.mp4", 30, range(240), keyint=250)
    with av.open(path) as container:
        packet = list(container.demux())[number]
        middle, end = packet.pos + packet.size // 2, packet.pos + packet.size
    content = bytearray(path.read_bytes())
    content[middle:end] = b"\xff" * (end - middle)
    path.write_bytes(content)
    numbers = [[sample[0] for sample in analysed(path, **how)[:-1]] for how in WAYS]
    assert 110 < max(np.diff(numbers[0])) < 135
    assert numbers[0] == numbers[1] == numbers[2]


def test_recordings_that_are_joined_or_cut(tmp_path):
    whole = record(tmp_path / "clip.ts", 30).read_bytes()
    cut = 188 * (len(whole) // 188 // 5)
    for index, content in enumerate((whole + whole, whole[cut:], whole[:-cut] + whole[cut:])):
        (path := tmp_path / f"{index}.ts").write_bytes(content)
        assert_unchanged(path)
