"""The settings of one source."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import av
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from sightlist import names
from sightlist.alerts import links
from sightlist.errors import InputError, SettingsError, explain
from sightlist.fields import Names
from sightlist.options import MIN_FACE, RATE, PathLike
from sightlist.video import address
from sightlist.video.content import count_video_tracks
from sightlist.video.files import find_media

MAX_STREAMS = 10_000
_MAX_LOGIN = 127
DECODERS = ("auto", "software", "nvdec")


def _polygon(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if not all(0 <= value <= 1 for point in points for value in point):
        raise ValueError("points are [x, y] as fractions of the picture, from 0 to 1, not pixels")
    if any(len(set(values)) < 2 for values in zip(*points, strict=True)):
        raise ValueError("this zone has no area")
    if len(points) > 2:
        return points
    (left, top), (right, bottom) = points
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Zone = Annotated[
    list[tuple[float, float]], Field(min_length=2, max_length=1000), AfterValidator(_polygon)
]
"""A polygon, or two opposite corners of a rectangle."""


class Camera(BaseModel):
    """A camera or video file. The fields are the keys of a stream in `streams.yaml`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )

    url: Annotated[str, BeforeValidator(_text), AfterValidator(address.check)] = Field(
        min_length=1, repr=False
    )
    name: Annotated[str, AfterValidator(names.clean)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    verify_tls: bool = True
    rate: float = Field(default=RATE, ge=1, le=240)
    """Frames analysed a second."""
    min_face: float = Field(default=MIN_FACE, ge=10, le=1000)
    """The smallest face wanted, in pixels across. Halving it makes detection 4 times dearer."""
    zones: list[Zone] = Field(default=[], max_length=100)
    ignore: list[Zone] = Field(default=[], max_length=100)
    rotation: int = 0
    """The clockwise turn, in degrees, that brings faces upright."""
    cooldown: float = Field(default=10, ge=0, le=86_400)
    """Seconds that a person can be out of sight within one sighting."""
    thorough: bool = False
    """Also search at twice the usual size, and at coarser ones. It is 5 times dearer."""
    false_alert_rate: float | None = Field(default=None, ge=1e-9, le=0.5)
    realtime: bool = False
    """Play a file at its own speed, and drop frames under overload as a camera does."""
    fps: float | None = Field(default=None, ge=0.01, le=1000)
    """A recording's true frame rate. It replaces the timestamps, which a raw stream lacks."""
    video_track: int | None = Field(default=None, ge=1)
    """Which video track to read, from 1. Without it, each track of a file becomes a stream."""

    lists: Names = Field(default=[])
    """Search only these lists here. With none, all are searched."""
    recorder: Annotated[str, AfterValidator(links.check)] | None = Field(
        default=None, max_length=2000
    )
    """The template of a hit's `link`."""
    scene: bool = False
    """Keep a picture of the whole view with each hit, with everyone else blurred."""

    decoder: str = "auto"
    """One of `DECODERS`, or the name of one of FFmpeg's, such as `h264_nvmpi`."""

    @field_validator("decoder")
    @classmethod
    def _present(cls, name: str) -> str:
        if (name := name.lower()) not in DECODERS:
            try:
                av.Codec(name, "r")
            except ValueError:
                raise ValueError(
                    f"this FFmpeg has no decoder '{name}'. Use {', '.join(DECODERS)}, or build "
                    "PyAV against an FFmpeg that has it"
                ) from None
        return name

    def in_software(self) -> "Camera":
        return self.model_copy(update={"decoder": "software"})

    @field_validator("rotation")
    @classmethod
    def _quarter_turns(cls, degrees: int) -> int:
        if degrees % 90:
            raise ValueError("use 0, 90, 180 or 270")
        return degrees % 360

    @model_validator(mode="after")
    def _login_fits(self) -> Self:
        """FFmpeg would cut it short, and the camera would refuse a password that is right."""
        url = self.url_with_login()
        login = url.partition("://")[2].rpartition("@")[0]
        if url.startswith(("rtsp://", "rtsps://")) and len(login) > _MAX_LOGIN:
            raise ValueError(
                f"the user name and password can have {_MAX_LOGIN - 1} characters together, in "
                "which most symbols count as three"
            )
        return self

    @property
    def stream(self) -> str:
        return self.name or _name_track(address.default_name(self.url), self.video_track)

    @property
    def repeatable(self) -> bool:
        """Whether every run reads the same frames."""
        return address.is_file(self.url) and not self.realtime

    def url_with_login(self) -> str:
        if not address.is_network(self.url) or (self.username, self.password) == (None, None):
            return self.url
        scheme, rest = self.url.split("://", 1)
        login, _, rest = rest.rpartition("@")
        user, _, password = login.partition(":")
        if self.username is not None:
            user = address.escape(self.username)
        if self.password is not None:
            password = address.escape(self.password.get_secret_value())
        return f"{scheme}://{user}:{password}@{rest}"


def cameras_of(sources: Iterable[Camera | PathLike], **settings: Any) -> list[Camera]:
    """One uniquely named camera a source. A directory stands for the videos in it, and a file
    for its video tracks.

    `settings` apply to the sources that are not `Camera`s already.
    """
    cameras = []
    for source in sources:
        camera = source if isinstance(source, Camera) else _camera(os.fspath(source), settings)
        if address.is_file(camera.url):
            cameras += [
                track for file in _expand_directory(camera) for track in expand_tracks(file)
            ]
        else:
            cameras.append(camera)
    if len(cameras) > MAX_STREAMS:
        raise SettingsError(f"The most sources are {MAX_STREAMS:,}; got {len(cameras):,}.")
    return assign_unique_names(cameras)


def _expand_directory(camera: Camera) -> list[Camera]:
    if not os.path.isdir(directory := Path(camera.url)):  # noqa: PTH112
        return [camera]
    if not (paths := find_media(directory, images=False, videos=True)):
        raise InputError(f"{camera.url}: no video file in this folder")
    if paths == [directory]:  # it cannot be listed, and fails as a stream
        return [camera]
    cameras = []
    for path in paths:
        name = camera.name and f"{camera.name}/{path.relative_to(directory)}"
        cameras.append(camera.model_copy(update={"url": str(path), "name": name}))
    return cameras


def expand_tracks(camera: Camera) -> list[Camera]:
    """One camera for each video track of a file, unless `camera.video_track` selects one."""
    if camera.video_track or (track_count := count_video_tracks(Path(camera.url))) < 2:
        return [camera]
    return [
        camera.model_copy(
            update={"video_track": number, "name": camera.name and _name_track(camera.name, number)}
        )
        for number in range(1, track_count + 1)
    ]


def _name_track(name: str, track_number: int | None) -> str:
    return f"{name}-track{track_number}" if track_number and track_number > 1 else name


def _camera(url: str, settings: dict[str, Any]) -> Camera:
    try:
        return Camera(url=url, **settings)
    except ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"{(*problem['loc'], 'url')[0]}: {explain(problem)}") from None


def assign_unique_names(cameras: Sequence[Camera]) -> list[Camera]:
    """Give each unnamed camera a unique name that does not depend on the order of `cameras`.

    Unnamed cameras on one `host:port` get a digest of their URL as a suffix. Names that still
    collide, such as equal file stems, are numbered in the order of their paths.
    """
    explicit_counts = Counter(camera.name.casefold() for camera in cameras if camera.name)
    for name, count in explicit_counts.items():
        if count > 1:
            raise SettingsError(f"{count} streams are named '{name}'. Each needs its own name.")
    stems = {i: names.printable(c.stream) for i, c in enumerate(cameras) if not c.name}
    stem_counts = Counter(stem.casefold() for stem in stems.values())
    for index, stem in stems.items():
        if stem_counts[stem.casefold()] > 1 and address.is_network(url := cameras[index].url):
            stems[index] = f"{stem}-{address.compute_path_digest(url)}"
    reserved = {*explicit_counts, *(stem.casefold() for stem in stems.values())}
    copy_counts = explicit_counts.copy()
    named = [c.model_copy(update={"name": names.printable(c.stream)}) for c in cameras]
    for index in sorted(stems, key=lambda i: (cameras[i].url.split("/"), repr(cameras[i]))):
        name = stem = stems[index]
        copy_counts[key := stem.casefold()] += 1
        while (
            copy_counts[key] > 1 and (name := f"{stem}-{copy_counts[key]}").casefold() in reserved
        ):
            copy_counts[key] += 1
        named[index] = cameras[index].model_copy(update={"name": name})
    return named
