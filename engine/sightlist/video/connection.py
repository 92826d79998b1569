"""One attempt to read a source. Its thread does nothing else, so it never falls behind."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from queue import SimpleQueue
from typing import NamedTuple

from sightlist.errors import InputError
from sightlist.timing import StageClock
from sightlist.video.container import Packet
from sightlist.video.source import Source, UnreadableSegment
from sightlist.video.timeline import Timeline

SILENCE = 2.0
_TELLING = 4  # packets
_MOST_WAITING = 1000  # packets

type SegmentOpener = Callable[[], Generator[Source | UnreadableSegment]]


class Arrival(NamedTuple):
    connection: "Connection"
    source: Source | None
    item: Packet | Source | UnreadableSegment | Exception | None
    """A packet; a recording, to be read at any speed; a fault; or None at the end."""
    time: float


class Connection:
    def __init__(
        self,
        connect: SegmentOpener,
        realtime: bool,
        clock: StageClock,
        inbox: SimpleQueue[Arrival | None],
    ) -> None:
        self.source: Source | None = None
        self.dropped = threading.Event()
        """Set it to be rid of this connection. If it is silent, it ends at FFmpeg's timeout."""
        self._began = self._heard = time.perf_counter()
        self._packets = 0
        self._connect, self._realtime, self._clock, self._inbox = connect, realtime, clock, inbox
        self.thread = threading.Thread(target=self._run, name="sightlist-camera", daemon=True)
        self.thread.start()

    @property
    def new(self) -> bool:
        """Its frame rate cannot be told yet."""
        return self._packets < _TELLING

    def silent(self, while_new: float) -> bool:
        """For longer than its frame rate explains."""
        pause = (self._heard - self._began) / max(self._packets, 1)
        patience = max(while_new if self.new else SILENCE, 3 * pause)
        return time.perf_counter() - self._heard > patience

    def _run(self) -> None:
        try:
            with closing(self._connect()) as segments:
                for segment in segments:
                    if isinstance(segment, UnreadableSegment):
                        self._send(segment)
                        continue
                    self.source = segment
                    if segment.live or self._realtime:
                        self._read(segment)
                    else:
                        self._send(segment)
                        self.dropped.wait()
                    if self.dropped.is_set():
                        break
            self._send(None)
        except InputError as error:
            self._send(type(error)(str(error)))  # a traceback would keep the decoder in memory
        except Exception as error:  # raised again by the reader
            self._send(error)

    def _read(self, source: Source) -> None:
        packets = source.packets(self._clock)
        if source.in_segments or not source.live:
            packets = self._paced(packets, source)
        for packet in packets:
            while self._inbox.qsize() > _MOST_WAITING and not self.dropped.wait(0.01):
                pass
            if self.dropped.is_set():
                return
            self._heard, self._packets = time.perf_counter(), self._packets + 1
            self._send(packet)

    def _paced(self, packets: Iterator[Packet], source: Source) -> Iterator[Packet]:
        timeline, start = Timeline(), time.perf_counter()
        for packet in packets:
            stamp = None if packet.dts is None else float(packet.dts * packet.time_base)
            stamp = stamp if source.uses_timestamps else None
            due = start + timeline.advance(stamp, 0, source.period, live=False)
            self.dropped.wait(due - time.perf_counter())
            yield packet

    def _send(self, item: Packet | Source | UnreadableSegment | Exception | None) -> None:
        self._inbox.put(Arrival(self, self.source, item, time.perf_counter()))
