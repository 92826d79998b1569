"""Link faces into tracks by motion and appearance. All rates are per second of source time."""

import math
from bisect import bisect
from dataclasses import dataclass, field, replace

from sightlist.arrays import Box
from sightlist.models.detection import Face
from sightlist.options import MIN_SCORE
from sightlist.tracking.schedule import LookSchedule
from sightlist.tracking.template import Look, Template
from sightlist.video.samples import Moment

PATIENCE = 1.0
"""Seconds for which a track outlives its last detection."""
_REACH = 0.6  # face widths between prediction and detection
_DRIFT = 2.5  # and so many more for each second unseen
_WALKING = 10.0  # or so many, while the track's speed is unknown
_MAX_REACH = 2.2
_GROWTH = 0.5  # the logarithm of the greatest change of size
_JUMP = 0.5
_COAST = 0.5
_MEMORY = 5.0  # seconds for which a hidden person can get their id back
_RELINK = 0.45
_CLEAR = 0.3
_OTHER = 0.2


@dataclass(eq=False)
class Track:
    id: int
    face: Face
    seen: Moment
    confirmed: bool = False
    """It is known to be a face. A scan of a reduced frame also reports doubtful ones."""
    velocity: tuple[float, float] | None = None
    template: Template | None = None
    schedule: LookSchedule = field(default_factory=LookSchedule)

    def __post_init__(self) -> None:
        self.began, self.first_box = self.seen.offset, self.face.box
        self.largest = self.face.box.size

    def predict(self, now: float) -> tuple[float, float]:
        (x, y), (dx, dy) = self.face.box.centre, self.velocity or (0, 0)
        ahead = min(now - self.seen.offset, _COAST)
        return x + dx * ahead, y + dy * ahead

    def move(self, face: Face, moment: Moment) -> None:
        elapsed = moment.offset - self.seen.offset
        (x, y), (old_x, old_y) = face.box.centre, self.face.box.centre
        dx, dy = (x - old_x) / elapsed, (y - old_y) / elapsed
        if self.velocity:
            keep = math.exp(-elapsed / 0.15)
            dx, dy = dx + keep * (self.velocity[0] - dx), dy + keep * (self.velocity[1] - dy)
        self.face, self.seen, self.velocity = face, moment, (dx, dy)
        self.largest = max(self.largest, face.box.size)

    @property
    def box(self) -> Box:
        return self.face.box


class Tracker:
    """The tracks of one camera."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._next_id = 1
        self._previous = -math.inf

    def __bool__(self) -> bool:
        return bool(self._tracks)

    def update(self, faces: list[Face], moment: Moment) -> tuple[list[Track], list[Track]]:
        """The tracks seen in this frame, and those that have ended."""
        now = moment.offset

        def alive(track: Track) -> bool:
            # However slow the analysis, a track gets the very next frame to show up in.
            unseen = now - track.seen.offset
            return unseen <= PATIENCE or (track.seen.offset == self._previous and unseen <= 3)

        ended = [track for track in self._tracks if not alive(track)]
        self._tracks = [track for track in self._tracks if alive(track)]
        self._lost = [t for t in (*self._lost, *ended) if now - t.seen.offset <= _MEMORY]
        visible = []
        pairs = self._associate(faces, now)
        for index, face in enumerate(faces):
            if index in pairs:
                track, miss = pairs[index]
                if miss > _JUMP or track.seen.offset < min(self._previous, now - 0.25):
                    track.schedule.interrupt()
                track.move(face, moment)
            else:
                track = Track(self._new_id(), face, moment)
                self._tracks.append(track)
            track.confirmed |= face.score >= MIN_SCORE
            visible.append(track)
        self._previous = now
        return visible, ended

    def recognise(self, track: Track, look: Look) -> None:
        """Fuse a look into its track's template, or start another if it shows someone else.

        A face that is new to its track takes the id of a hidden person whom it matches. Only the
        id carries over, so a wrong link cannot mix two people in a template.
        """
        old = track.template
        if old and old.agrees(look):
            old.add(look)
            return
        track.template = Template(look)
        if old:
            track.schedule.changed_hands()
            poorer = min(look.quality, max(earlier.quality for earlier in old.looks))
            if poorer < _CLEAR or old.compute_score(look) >= _OTHER:
                return  # too doubtful to fuse, and too doubtful to call someone else
            self._lost.append(replace(track, template=old))
            track.id = self._new_id()
        unseen = (t for t in self._tracks if t.seen.offset < look.moment.offset)
        likeness = {
            other: other.template.compute_score(look)
            for other in (*self._lost, *unseen)
            if other.template
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best and likeness[best] >= _RELINK:
            track.id = best.id
            if best in self._lost:
                self._lost.remove(best)
            else:
                best.id = self._new_id()

    def hidden(self, now: float) -> list[Box]:
        """Where the faces probably are that the detector has just missed."""
        boxes = []
        for track in self._tracks:
            if track.seen.offset < now:
                (x, y), (_, _, w, h) = track.predict(now), track.box
                boxes.append(Box(x - w / 2, y - h / 2, w, h))
        return boxes

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def end_all(self) -> list[Track]:
        ended, self._tracks, self._lost = self._tracks, [], []
        return ended

    def _associate(self, faces: list[Face], now: float) -> dict[int, tuple[Track, float]]:
        """Closest pairs first: by face, its track and how many widths off the prediction was."""
        if not faces or not self._tracks:
            return {}
        places = sorted((*face.box.centre, face.box.size, i) for i, face in enumerate(faces))
        options = []
        for row, track in enumerate(self._tracks):
            (x, y), size, unseen = track.predict(now), track.box.size, now - track.seen.offset
            reach = min(_REACH + (_DRIFT if track.velocity else _WALKING) * unseen, _MAX_REACH)
            span = reach * size * (1 + math.exp(_GROWTH)) / 2
            near = slice(bisect(places, (x - span,)), bisect(places, (x + span,)))
            for face_x, face_y, face_size, column in places[near]:
                miss = math.hypot(x - face_x, y - face_y) * 2 / (size + face_size)
                if miss < reach and (growth := abs(math.log(size / face_size))) < _GROWTH:
                    options.append((miss + growth + 0.5 * unseen, row, column, miss))
        pairs: dict[int, tuple[Track, float]] = {}
        taken = set()
        for _, row, column, miss in sorted(options):
            if row not in taken and column not in pairs:
                taken.add(row)
                pairs[column] = self._tracks[row], miss
        return pairs
