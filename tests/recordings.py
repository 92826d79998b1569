"""Small recordings in any container, and a way to read them without the models."""

import asyncio
import io

import av
import numpy as np

from sightlist import Camera, InputError
from sightlist.status import StreamStatus
from sightlist.timing import StageClock
from sightlist.video.reader import Reader

FRAME_RATE = 12
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}


def make_images(count=24, width=160, height=120):
    blocks = np.random.default_rng(0).integers(0, 255, (height // 8, width // 8, 3), np.uint8)
    image = blocks.repeat(8, 0).repeat(8, 1)
    return [np.roll(image, index, 1) for index in range(count)]


def mux(format_name, *tracks, codec="libx264", options=None, audio_seconds=0, has_timing=True):
    """Return a file with one video track for each list of images, and a key frame each second."""
    content, tracks = io.BytesIO(), tracks or [make_images()]
    x265_params = f"log-level=none:pools=none:open-gop=0:vui-timing-info={int(has_timing)}"
    codec_options = {
        "libx264": {"preset": "veryfast"},
        "libx265": {"preset": "ultrafast", "x265-params": x265_params},
    }.get(codec, {})
    with av.open(content, "w", format=format_name, options=options or {}) as container:
        streams = [container.add_stream(codec, FRAME_RATE, codec_options) for _ in tracks]
        for stream, images in zip(streams, tracks, strict=True):
            encoder = stream.codec_context
            encoder.height, encoder.width, _ = images[0].shape
            encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            encoder.gop_size, encoder.thread_count, encoder.bit_rate = FRAME_RATE, 1, 1_000_000
        audio = container.add_stream("aac", 8000, layout="mono") if audio_seconds else None
        for images in zip(*tracks, strict=True):
            for stream, image in zip(streams, images, strict=True):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        for stream in streams:
            container.mux(stream.encode(None))
        if audio:
            samples = np.zeros((1, 8000 * audio_seconds), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode(None)])
    return content.getvalue()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def read_recording(path, **settings):
    """Decode and sample it. Return its `StreamStatus`, with any error in `error`."""

    async def read():
        status = StreamStatus("recording")
        reader = Reader(Camera(url=path, **settings), status, StageClock())
        try:
            while await reader.samples.next():
                status.analysed += 1
        except InputError as error:
            status.error = str(error)
        await reader.close()
        return status

    return asyncio.run(read())
