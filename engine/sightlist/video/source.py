"""Decode one video track of an opened file or camera."""

import errno
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.error
from av.container import InputContainer

from sightlist.camera import DECODERS, Camera
from sightlist.errors import InputError
from sightlist.timing import StageClock
from sightlist.video import address, container, nvdec
from sightlist.video.container import Packet
from sightlist.video.content import split_recording
from sightlist.video.decoded import Decoded, Traits
from sightlist.video.demuxer import RecordingDemuxer
from sightlist.video.losses import MIN_FRAME_BYTES, LossDetector
from sightlist.video.skipping import Skipper
from sightlist_export.cuda import Gpu

MAX_PIXELS = 8192 * 8192
ASSUMED_FRAME_RATE = 25

_LIMITS = {"max_pixels": str(MAX_PIXELS)}
_DISTRUST = 4.0  # the most seconds after damage that are passed over while no key frame comes
_BARREN_SECONDS, _BARREN_PACKETS = 2.0, 20
_FIRST_PICTURE = 60.0  # seconds: some cameras send few key frames
_SQUARE = 0.12  # faces are found well enough in pixels that are this close to square
_ENDLESS = 2**31 - 1  # what some cameras give as the length of a stream


class MissingTrackError(InputError):
    """The source has fewer video tracks than `Camera.video_track`."""


class UnreadableSegment(NamedTuple):
    reason: str


def open_segments(
    camera: Camera, threads: int = 1, gpu: Gpu | None = None
) -> Generator["Source | UnreadableSegment"]:
    """Open a camera, or each segment of a file in turn, and close it when the next is requested.

    Raises `InputError` if the source is a single segment that cannot be opened.
    """
    is_file = address.is_file(camera.url)
    for byte_range in split_recording(Path(camera.url)) if is_file else [None]:
        try:
            source = Source(camera, threads, gpu, byte_range)
        except InputError as error:
            if not byte_range:
                raise
            if not (byte_range.start and isinstance(error, MissingTrackError)):
                yield UnreadableSegment(f"bytes {byte_range.start} to {byte_range.stop}: {error}")
            continue
        with closing(source):
            yield source


class Source:
    def __init__(
        self,
        camera: Camera,
        threads: int = 1,
        gpu: Gpu | None = None,
        byte_range: range | None = None,
    ) -> None:
        """With a `gpu`, NVDEC decodes if it can, and the frames stay there."""
        self._camera, self._gpu = camera, _decoding_gpu(camera, gpu)
        self._container = container.open_container(camera, byte_range)
        try:
            self._stream = _select_track(self._container, camera.video_track)
            self._read_properties(byte_range.start if byte_range else 0)
            self._create_decoder(threads)
        except (InputError, av.error.FFmpegError) as error:
            self.close()
            raise error if isinstance(error, InputError) else InputError(error.strerror) from None
        self._start_counting()

    def _read_properties(self, file_offset: int) -> None:
        camera, opened, stream = self._camera, self._container, self._stream
        self.codec = stream.codec_context.codec.canonical_name
        self.track_count = len(container.list_video_tracks(opened))
        self.duration = container.get_duration(opened, stream)
        # An HTTP address with a length is a recording: it waits for us, and it ends.
        kind, web = opened.format.name, camera.url.startswith(("http://", "https://"))
        self.in_segments = kind in ("hls", "dash")
        sized = not self.in_segments and 0 < (opened.size or 0) < _ENDLESS
        recording = web and kind != "mpjpeg" and bool(self.duration or sized)
        self.live = not address.is_file(camera.url) and not recording
        if recording and container.is_image_format(kind):
            raise InputError("it sent a still picture. Use the camera's RTSP or MJPEG address")
        self._tick = float(stream.time_base or 0)
        frame_rate = container.get_frame_rate(opened, stream)
        self.has_timing = bool(self.live or camera.fps or frame_rate or self.duration)
        """False for a raw stream whose `period` is only `ASSUMED_FRAME_RATE`'s."""
        self.uses_timestamps = self.live or not camera.fps
        self.period = 1 / (camera.fps or frame_rate or ASSUMED_FRAME_RATE)
        declared_period = 1 / (frame_rate or ASSUMED_FRAME_RATE)
        if self.duration and not self.uses_timestamps:
            self.duration *= self.period / declared_period
        self._demuxer: RecordingDemuxer | None = None
        self._losses: LossDetector | None = None
        if not self.live:
            path = None if web or not Path(camera.url).is_file() else Path(camera.url)
            self._demuxer = RecordingDemuxer(opened, stream, declared_period, path, file_offset)
            self._losses = LossDetector(self._demuxer, declared_period, self._tick)

    def _create_decoder(self, threads: int) -> None:
        probed = self._stream.codec_context
        decoder = self._decoder = _decoder(self._camera, probed, self._gpu)
        # Only the stream's own decoder knows its rotation tag, and a GPU's frames hide their depth.
        self._traits = Traits(aspect=_aspect(self._stream))
        self.on_gpu = bool(self._gpu and decoder.is_hwaccel)
        self._scout = None if decoder is probed else probed
        if self._scout:
            self._scout.thread_count, self._scout.options = 1, dict(_LIMITS)
        decoder.options = dict(_LIMITS)
        # NVDEC has few surfaces, and each thread takes one.
        decoder.thread_count = 1 if self.on_gpu else threads
        decoder.thread_type = "SLICE" if self.live or self._camera.realtime else "AUTO"

    def _start_counting(self) -> None:
        self._arrivals: dict[int | None, float] = {}
        self._damaged, self._is_skipping = 0, False
        self._since_damage: int | None = None
        self._barren, self._barren_since, self._patience = 0, 0.0, _FIRST_PICTURE

    def decoded_by(self, decoded: Decoded) -> str:
        """What `StreamStatus.decoder` says."""
        if decoded.picture.format.name == "cuda":
            return "nvdec"
        if self._camera.decoder == "nvdec":
            raise InputError(f"NVDEC cannot decode this {self._decoder.name} video")
        return "software" if self._camera.decoder in DECODERS else self._camera.decoder

    def pictures(self, clock: StageClock, rate: float | None = None) -> Iterator[Decoded]:
        """In display order. Given the `rate` of analysis, some that it passes over are left out."""
        # In H.265, FFmpeg would also skip pictures on which higher temporal layers are built.
        sparing = self.codec == "h264" and self._stream.codec_context.has_b_frames
        skipper = Skipper(rate) if rate and sparing and self.uses_timestamps else None
        for packet in self.packets(clock):
            if skipper:
                shown = packet.size and not packet.is_discard
                spare = shown and skipper.can_spare(self._at(packet)) and self._since_damage is None
                self._is_skipping = bool(spare)
                self._decoder.skip_frame = "NONREF" if spare else "DEFAULT"
            yield from self.decode(packet, time.perf_counter(), clock, skipper)

    def _at(self, item: Packet | av.VideoFrame) -> float | None:
        return None if item.pts is None else item.pts * self._tick

    def packets(self, clock: StageClock) -> Iterator[Packet]:
        """One thread may read them while another decodes."""
        demuxer = self._demuxer
        packets = demuxer.read_packets() if demuxer else self._container.demux(self._stream)
        while True:
            try:
                with clock.stage("decode"):
                    packet = next(packets, None)
            except av.error.FFmpegError as error:
                raise container.convert_error(error, self._camera) from None
            if packet is None:
                return
            yield packet

    def decode(
        self, packet: Packet, arrived: float, clock: StageClock, skipper: Skipper | None = None
    ) -> list[Decoded]:
        """The pictures that this packet completes. A damaged one is counted and passed over."""
        arrivals, losses, pictures = self._arrivals, self._losses, []
        arrivals[packet.pts] = arrived
        if len(arrivals) > 64:
            del arrivals[next(iter(arrivals))]
        if losses and not self._is_skipping:
            losses.add_packet(packet)
        try:
            with clock.stage("decode"):
                if self._scout:
                    self._learn(self._scout, packet)
                pictures = self._decoder.decode(packet)
        except av.error.FFmpegError as error:
            if self._gpu and error.errno == errno.ENOMEM:
                raise self._gpu.out_of_memory() from None
            self._damaged += 1
            if losses:
                losses.add_error(packet)
            if packet.size > MIN_FRAME_BYTES:
                self._since_damage = self._since_damage or 0
        if self.live:
            self._expect_pictures(bool(pictures), packet.is_keyframe, arrived)
        decoded = []
        for picture in pictures:
            skipped = skipper.skipped_before(self._at(picture)) if skipper else 0
            arrival, smeared = arrivals.pop(picture.pts, arrived), self._judge(picture, skipped)
            loss = losses.add_frame(picture, skipped) if losses else None
            decoded.append(Decoded(picture, arrival, self._traits, smeared, skipped, loss))
        return decoded

    def get_tail_loss(self) -> tuple[float, str | None]:
        """At the end of a recording: the seconds lost after its last decoded frame, and why."""
        if not self._losses:
            return 0.0, None
        seconds, reason = self._losses.get_tail_loss()
        return seconds, reason if self._losses.has_decoded_frame else self.undecodable()

    def forget(self) -> None:
        """The next packet does not follow the last."""
        self._decoder.flush_buffers()
        if self._losses:
            self._losses.reset()

    def take_damaged(self) -> int:
        """How many frames were damaged since the last call."""
        damaged, self._damaged = self._damaged, 0
        return damaged

    def undecodable(self) -> str:
        return f"no frame of its {self.codec} video could be decoded"

    def _judge(self, picture: av.VideoFrame, skipped: int) -> bool:
        """A decoder hides damage with old pixels, and does not flag the pictures that follow."""
        if self._since_damage:
            self._since_damage += skipped
        if picture.is_corrupt:
            self._since_damage = self._since_damage or 0
        elif picture.key_frame:
            self._since_damage = None
        if self._since_damage is None:
            return False
        self._since_damage += 1
        smeared = self._since_damage * self.period <= _DISTRUST
        self._damaged += smeared
        return smeared

    def _expect_pictures(self, came: bool, key: bool, now: float) -> None:
        """A camera that has changed its codec is understood only on a new connection."""
        if came or (key and self._patience == _FIRST_PICTURE):
            self._barren, self._patience = 0, _BARREN_SECONDS
            return
        self._barren_since = self._barren_since if self._barren else now
        self._barren += 1
        if self._barren > _BARREN_PACKETS and now - self._barren_since > self._patience:
            raise InputError(f"its {self.codec} video cannot be decoded")

    def _learn(self, scout: av.VideoCodecContext, packet: Any) -> None:
        for picture in scout.decode(packet):
            deep = picture.format.components[0].bits > 8
            self._traits = Traits(picture.rotation, 2 if deep else 1, self._traits.aspect)
            self._scout = None

    def seek(self, seconds: float) -> None:
        """To the last key frame before that timestamp. Where that fails, reading just goes on."""
        with suppress(av.error.FFmpegError):
            self._container.seek(int(seconds * av.time_base))
            self.forget()

    def close(self) -> None:
        self._container.close()


def _select_track(opened: InputContainer, track_number: int | None) -> av.VideoStream:
    if not (tracks := container.list_video_tracks(opened)):
        raise InputError("not a video")
    if track_number and track_number > len(tracks):
        raise MissingTrackError(f"`video_track` is {track_number}, but it has only {len(tracks)}")
    best = opened.streams.best("video")
    stream = (
        tracks[track_number - 1]
        if track_number
        else next((t for t in tracks if t is best), tracks[0])
    )
    if stream.codec_context is None:
        raise InputError("FFmpeg has no decoder for its video codec")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise InputError(f"its frames have more than {MAX_PIXELS // 10**6} megapixels")
    return stream


def _aspect(stream: av.VideoStream) -> float:
    aspect = float(stream.sample_aspect_ratio or 1)
    return aspect if abs(aspect - 1) > _SQUARE and 1 / 3 <= aspect <= 3 else 1.0


def _decoding_gpu(camera: Camera, gpu: Gpu | None) -> Gpu | None:
    if camera.decoder not in ("auto", "nvdec"):
        return None
    problem = nvdec.problem(gpu) if gpu else "it needs --device cuda"
    if problem and camera.decoder == "nvdec":
        raise InputError(f"NVDEC is not available: {problem}")
    return None if problem else gpu


def _decoder(camera: Camera, probed: av.VideoCodecContext, gpu: Gpu | None) -> av.VideoCodecContext:
    """The stream's usual decoder, NVDEC, or the one that the camera names, such as Jetson's."""
    if camera.decoder in DECODERS:
        return (
            nvdec.decoder_like(probed, probed.codec, gpu)
            if gpu and nvdec.decodes(probed.codec)
            else probed
        )
    codec = av.Codec(camera.decoder, "r")
    if codec.id != probed.codec.id:
        raise InputError(
            f"the video is {probed.codec.canonical_name}, which {codec.name} cannot decode"
        )
    return nvdec.decoder_like(probed, codec)
