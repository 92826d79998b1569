"""How a run and its streams are doing."""

from dataclasses import dataclass
from typing import Literal

type State = Literal[
    "waiting", "connecting", "running", "down", "finished", "stopped", "failed", "misconfigured"
]
"""A camera that is `down` is tried again for ever. Only a recording is `finished` or `failed`.
A `misconfigured` stream is read, but its `lists` match nobody."""


@dataclass(frozen=True)
class Health:
    """Of a camera's latest `tracks`, and of its traffic in up to a day."""

    tracks: int
    face_px: tuple[int, int, int]
    """The 10th, 50th and 90th percentile of each face's greatest width."""
    poor_share: float
    """Too small, blurred, turned or cut off to be judged well."""
    tracks_an_hour: float
    false_alerts_a_day: float
    """To be expected at that traffic, if all are strangers."""


@dataclass(frozen=True)
class UnreadRange:
    """A part of a recording that was not analysed. The bounds are offsets, in seconds."""

    start: float
    end: float | None
    """None if the part's length is unknown."""
    reason: str


@dataclass
class StreamStatus:
    name: str
    state: State = "waiting"
    error: str | None = None
    overloaded: bool = False
    """It has lately lost over a tenth of the frames that were due."""
    lossy: bool = False
    """Over a tenth of its frames have lately been damaged."""
    frames: int = 0
    """Received."""
    analysed: int = 0
    dropped: int = 0
    """Due for analysis, but given up to keep a live source current."""
    damaged: int = 0
    """Frames that could not be decoded, or were smeared by the loss of others."""
    reconnects: int = 0
    tracks: int = 0
    looks: int = 0
    hits: int = 0
    offset: float = 0.0
    duration: float | None = None
    frame_rate: float | None = None
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    decoder: str | None = None
    """`nvdec`, `software`, or the decoder that the camera names."""
    health: Health | None = None
    node: str | None = None
    """Where it runs, on a cluster."""
    unread: tuple[UnreadRange, ...] = ()
    """A recording with any ends as `failed`. The hits of its other parts stand."""
    output_error: str | None = None
    """Why its `tracks` or `annotate` file is missing or incomplete."""


@dataclass(frozen=True)
class Latency:
    """Milliseconds from a packet's arrival to the decisions on its frame."""

    p50: float
    p95: float
    p99: float


@dataclass(frozen=True)
class FilterError:
    """A `name` under a camera's or receiver's filter `key` that matches no list or stream."""

    stream: str | None
    receiver: str | None
    key: str
    name: str
    matches_nothing: bool
    """No other name in that filter matches either."""
    detail: str

    def __str__(self) -> str:
        return f"{self.stream or self.receiver}: {self.detail}"


@dataclass(frozen=True)
class Summary:
    frames: int
    analysed: int
    dropped: int
    hits: int
    unstored: int
    """Hits that were announced, and are not in the store."""
    undelivered: int
    """Messages that were still queued for receivers when the run ended."""
    store_error: str | None
    config_error: str | None
    """What is wrong with the changed `streams.yaml`, whose earlier settings are in use."""
    gpu_error: str | None
    """Why a GPU that is present is not in use, or the GPU failure that ended the run."""
    filter_errors: list[FilterError]
    watchlist_errors: list[str]
    """Each file of `watchlist` that was refused or only partly read, with the reason."""
    seconds: float
    cpu_seconds: float
    """Of the whole process, while the run lasted."""
    stage_seconds: dict[str, float]
    latency_ms: Latency | None
    streams: list[StreamStatus]

    @property
    def has_losses(self) -> bool:
        """Whether an input went unread, or a hit or output unwritten. The CLI then exits with 1."""
        return bool(self.unstored or self.watchlist_errors) or any(
            stream.state == "failed" or stream.unread or stream.output_error
            for stream in self.streams
        )
