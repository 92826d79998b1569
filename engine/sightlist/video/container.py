"""Open a file or camera with FFmpeg, and read what its header declares."""

import errno
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
import av.error
import av.format
from av.container import InputContainer
from av.stream import Disposition

from sightlist.errors import InputError, LoginError
from sightlist.video import address

if TYPE_CHECKING:
    from sightlist.camera import Camera

    type Packet = av.Packet[Any]
else:
    Packet = av.Packet

TIMEOUT = 5
"""Seconds of silence after which FFmpeg gives a camera up. A stall takes up to twice this."""
PLAYLIST_SUFFIXES = frozenset({".concat", ".ffcat", ".ffconcat", ".m3u", ".m3u8", ".mpd"})

# Demuxers that open the files or hosts that their input names.
_PLAYLIST_FORMATS = frozenset({"concat", "dash", "hls", "imf", "sdp", "vobsub"})
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
_STILL_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails
_RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video", "fpsprobesize": "0"}
_DEMUXER_OPTIONS = {
    "merge_pmt_versions": "1",  # MPEG-TS: a changed PID continues the same track
    "pattern_type": "none",  # `%d` in an image's name is not a sequence of files
}
# MPEG-TS: FFmpeg's default gives up after 64 KiB without a sync byte, as in a preallocated file.
_FILE_OPTIONS = _DEMUXER_OPTIONS | {"resync_size": str(2**31 - 1)}
# With no decoder allowed, FFmpeg reads the headers and decodes no frame.
_HEADER_ONLY_OPTIONS = {"codec_whitelist": "none", "fpsprobesize": "0"}
_LOGIN_ERRORS = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError)


def open_container(camera: "Camera", byte_range: range | None = None) -> InputContainer:
    """Open `camera.url`, or `byte_range` of that file. Errors never quote the URL."""
    url = camera.url_with_login()
    try:
        if address.is_device(url):
            return av.open(url, "r", format="v4l2")
        if address.is_file(url):
            path = Path(url)
            is_playlist = path.suffix.lower() in PLAYLIST_SUFFIXES
            return open_file(path, byte_range, allow_playlist=is_playlist)
        # FFmpeg's own timeout: PyAV's takes the GIL on every read.
        options = {"timeout": str(TIMEOUT * 1_000_000), "analyzeduration": "500000"}
        if address.is_secure(url):
            options["tls_verify"] = str(int(camera.verify_tls))
        if url.startswith("rtsp"):
            return av.open(url, "r", container_options=options | _RTSP_OPTIONS)
        return av.open(url, "r", options=_DEMUXER_OPTIONS, container_options=options)
    except av.error.FFmpegError as error:
        raise convert_error(error, camera) from None


def open_file(
    path: Path,
    byte_range: range | None = None,
    *,
    allow_playlist: bool = False,
    header_only: bool = False,
) -> InputContainer:
    """Open a local file. Without `allow_playlist`, its content cannot make FFmpeg open another."""
    options = dict(_HEADER_ONLY_OPTIONS) if header_only else {}
    url = f"file:{path.absolute()}"  # so that a colon in a name is no protocol
    if byte_range:
        url = f"subfile,,start,{byte_range.start},end,{byte_range.stop},,:{url}"
        options["protocol_whitelist"] = "subfile,file"
    if not allow_playlist:
        options["format_whitelist"] = _get_format_whitelist()
    return av.open(url, "r", options=_FILE_OPTIONS, container_options=options)


@cache
def _get_format_whitelist() -> str:
    return ",".join(av.format.formats_available - _PLAYLIST_FORMATS)


def convert_error(error: av.error.FFmpegError, camera: "Camera") -> InputError:
    if isinstance(error, _LOGIN_ERRORS):
        return LoginError("the user name or password was refused")
    is_invalid = isinstance(error, av.error.InvalidDataError | av.error.EOFError)
    if address.is_file(camera.url) and (is_invalid or error.errno == errno.EINVAL):
        return InputError("not a video, or a damaged one")
    if is_invalid:
        return InputError("no video came")
    if isinstance(error, av.error.HTTPNotFoundError):
        return InputError("it has no stream at this path")
    if error.errno == errno.ETIMEDOUT:
        return InputError(f"no answer in {TIMEOUT} s")
    if error.errno == errno.EIO and address.is_secure(camera.url) and camera.verify_tls:
        return InputError(
            "TLS failed. For a self-signed certificate, set `verify_tls: false` in streams.yaml"
        )
    return InputError(str(error.strerror))


def list_video_tracks(container: InputContainer) -> list[av.VideoStream]:
    """The video streams in file order, without cover art and thumbnails."""
    if container.format.name in _TEXT_FORMATS:
        return []
    tracks = [s for s in container.streams.video if not s.disposition & _STILL_DISPOSITIONS]
    return [track for track in tracks if track.frames != 1] or tracks


def is_image_format(format_name: str) -> bool:
    return format_name == "image2" or format_name.endswith("_pipe")


def is_mp4(container: InputContainer) -> bool:
    return container.format.name.startswith("mov,")


def get_frame_rate(container: InputContainer, stream: av.VideoStream) -> float | None:
    """The frame rate that the source declares, or None."""
    is_raw = container.format.flags & av.format.Flags.no_timestamps.value
    if is_raw or is_image_format(container.format.name):
        # Only the bitstream can tell: the stream's rates are FFmpeg's default, or the field rate.
        rates = [stream.codec_context.framerate]
    else:
        rates = [stream.guessed_rate, stream.average_rate]
    # A camera that declares no rate gets that of RTP's clock.
    return next((float(rate) for rate in rates if rate and rate <= 1000), None)


def get_duration(container: InputContainer, stream: av.VideoStream) -> float | None:
    """Seconds from the first timestamp to the declared end, or None."""
    if is_mp4(container) and stream.duration:
        return float(stream.duration * stream.time_base)
    if container.format.name == "avi" and stream.frames:  # FFmpeg shortens a truncated file's
        return float(stream.frames * stream.time_base)
    duration, start_time = container.duration or 0, container.start_time or 0
    # These formats declare the last timestamp. Others declare the length.
    if container.format.name in ("matroska,webm", "asf", "nut") and 0 < start_time < duration:
        duration -= start_time
    return duration / av.time_base if duration > 0 else None
