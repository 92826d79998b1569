"""A GPU that takes no time: the real CUDA backend on a driver that does nothing, with decoding and
inference answered from a recording."""

from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from sightlist.backends.base import Crop
from sightlist.backends.cpu.backend import CpuBackend
from sightlist.backends.cuda import backend as cuda_backend
from sightlist.backends.cuda import batches
from sightlist.backends.cuda.surfaces import Square
from sightlist.video import nvdec, reader
from sightlist.video.decoded import Traits
from sightlist.video.source import Source


def _key(view):
    pixels = view.frame.pixels
    return getattr(pixels, "picture", pixels).time, view.matrix.tobytes()


class Recording:
    """Of one clip, watched by an unused CPU `Sightlist` with the settings of the replay."""

    def __init__(self, sightlist, camera):
        self.candidates, self.crops, self.embeddings = {}, {}, {}
        detect, crop, embed = CpuBackend._detect, CpuBackend.crop, CpuBackend._embed
        made_from = {}

        def note_crops(backend, views):
            future = crop(backend, views)
            for view, result in zip(views, future.result(), strict=True):
                self.crops[_key(view)], made_from[id(result)] = result, _key(view)
            return future

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CpuBackend, "crop", note_crops)
            patch.setattr(
                CpuBackend,
                "_detect",
                lambda b, s: self.candidates.setdefault(_key(s.view), detect(b, s)),
            )
            patch.setattr(
                CpuBackend,
                "_embed",
                lambda b, c: self.embeddings.setdefault(made_from[id(c)], embed(b, c)),
            )
            self.hits = list(sightlist.watch(camera))
        with closing(Source(camera)) as source:
            self.period, self.duration = source.period, source.duration
            self.pictures = list(map(_on_device, source._container.decode(video=0)))

    @contextmanager
    def replayed(self):
        """Inside, `device="cuda"` gets the GPU that takes no time."""
        detect, crop, embed = batches.detect, batches.crop, batches.embed

        def replay_detect(lane, searches):
            detect(lane, searches)
            return [self.candidates[_key(search.view)] for search in searches]

        def replay_crop(memory, lane, views):
            squares = (made.pixels for made in crop(memory, lane, views))
            return [
                Crop(
                    _Known(s.row, s.owner, s.side, key),
                    self.crops[key].sharpness,
                    self.crops[key].colour,
                )
                for s, key in zip(squares, map(_key, views), strict=True)
            ]

        def replay_embed(lane, crops):
            embed(lane, crops)
            return [self.embeddings[crop.pixels.key] for crop in crops]

        with pytest.MonkeyPatch.context() as patch:
            for name, function in (
                ("detect", replay_detect),
                ("crop", replay_crop),
                ("embed", replay_embed),
            ):
                patch.setattr(batches, name, function)
            patch.setattr("sightlist.backends.choice.Gpu", _Gpu)
            patch.setattr(cuda_backend, "Kernels", lambda _: SimpleNamespace(launch=_nothing))
            patch.setattr(cuda_backend, "engine_loaders", lambda *_: [_Executor] * 2)
            patch.setattr(nvdec, "problem", _nothing)
            patch.setattr(reader, "open_segments", partial(_open_segments, self))
            yield


@dataclass(frozen=True)
class _Known(Square):
    key: object


def _nothing(*_):
    pass


def _on_device(picture):
    width, height = picture.width, picture.height
    planes = [
        SimpleNamespace(buffer_ptr=256, line_size=width, width=width // n, height=height // n)
        for n in (1, 2)
    ]
    keys = "time", "pts", "color_range", "colorspace", "is_corrupt", "key_frame"
    kept = {key: getattr(picture, key) for key in keys}
    sizes = {"width": width, "height": height, "rotation": 0}
    return SimpleNamespace(planes=planes, format=SimpleNamespace(name="cuda"), **kept, **sizes)


def _open_segments(recording, camera, *_):
    yield _Source(recording, camera)


class _Source(Source):
    def __init__(self, recording, camera):
        self.live, self.codec, self._camera = False, "recorded", camera
        self.has_timing, self.uses_timestamps, self.track_count = True, True, 1
        self._demuxer = self._losses = None
        self._start_counting()
        self.period, self.duration = recording.period, recording.duration
        self._container = SimpleNamespace(demux=lambda _: iter(recording.pictures), close=_nothing)
        self._decoder = SimpleNamespace(decode=lambda packet: [packet])
        self._stream, self._scout, self._traits = None, None, Traits()


class _Handle:
    """A stream, an event or an allocation."""

    def __init__(self, *_):
        pass

    def record(self, *_):
        return self

    def __int__(self):
        return 256

    synchronize = wait_for_event = free = _nothing


class _Gpu:
    name, index, count = "a recording", 0, 1
    trt = SimpleNamespace(__version__="stand-in")
    cuda = SimpleNamespace(
        Stream=_Handle,
        Event=_Handle,
        mem_alloc=_Handle,
        pagelocked_empty=np.zeros,
        memcpy_htod_async=_nothing,
        memcpy_dtoh_async=lambda host, *_: host[:4].fill(0),  # no candidates
        memset_d8_async=_nothing,
        event_flags=SimpleNamespace(DISABLE_TIMING=0, BLOCKING_SYNC=0),
    )

    def __init__(self, _index):
        pass

    @contextmanager
    def current(self):
        yield


class _Executor:
    def __init__(self, profile):
        self.profile = profile

    def resize(self, shape):
        count, height, width, _ = shape
        anchors = height * width * 21 // 1024
        return [(count, 128)] if height == 112 else [(count, anchors), (count, anchors, 14)]

    enqueue = _nothing
