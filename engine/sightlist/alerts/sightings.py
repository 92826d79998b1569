"""One person's stay before one camera, across occlusions and broken tracks."""

import math

from sightlist.arrays import Box
from sightlist.gallery.index import Match
from sightlist.tracking.template import Look
from sightlist.tracking.tracker import Track

_SAME_PLACE = 2.0  # face widths
_NEARBY = 3.0
_WALKING = 8.0  # face widths a second
_STILL_SECONDS = 10.0
_MOVING_SECONDS = 1.0
_ECHO_SECONDS = 10.0
_ECHO_MARGIN = 0.05
_POSTER_SECONDS, _POSTER_SHARE = 30.0, 0.9
_UNMOVED = 0.05  # face widths


class Sighting:
    def __init__(self, track: Track, look: Look, match: Match, threshold: float) -> None:
        self.entry, self.score, self.threshold = match.entry, match.score, threshold
        self.look = look
        """The face that raised the hit."""
        self.verified = look
        """The latest look that matched."""
        self.track, self.box, self.seen = track, look.box, look.moment
        self.best_score = match.score
        self._resting, self._moved = look.box, -math.inf
        self.earlier = 0.0
        """Seconds from this pipeline's offsets to those of the one that raised its hit."""
        self._first: Box | None = None
        self._frames = self._unmoved = 0

    @property
    def poster(self) -> bool:
        """Nobody keeps so still for so long. A passer-by may shift the box for a moment."""
        stayed = self.seen.offset - self.look.moment.offset
        return stayed >= _POSTER_SECONDS and self._unmoved > _POSTER_SHARE * self._frames

    def follow(self, track: Track) -> None:
        self.track, self.box, self.seen = track, track.box, track.seen
        self._first, self._frames = self._first or self.box, self._frames + 1
        self._unmoved += math.dist(self.box.centre, self._first.centre) < _UNMOVED * self.box.size
        if math.dist(self.box.centre, self._resting.centre) > self._resting.size / 2:
            self._resting, self._moved = self.box, self.seen.offset

    def rescale(self, across: float, down: float) -> None:
        self.box, self._resting = self.box.scaled(across, down), self._resting.scaled(across, down)
        self._first = None

    def rewind(self) -> None:
        """The track has turned out to be someone else's: the person was last seen before that."""
        self.box, self.seen = self.verified.box, self.verified.moment

    def is_echoed_by(self, score: float, look: Look) -> bool:
        """Whether a second face of this person is a mere reflection, as in a glass door.

        That takes a fresh hit on someone who is walking at this moment, and a weaker match that
        is more like them than like their enrolment. A poster neither walks nor looks like today.
        """
        now, template = look.moment.offset, self.track.template
        return (
            now - self.look.moment.offset <= _ECHO_SECONDS
            and now - self._moved <= _MOVING_SECONDS
            and template is not None
            and score + _ECHO_MARGIN < min(self.best_score, template.compute_score(look))
        )

    def distance_to(self, track: Track) -> float:
        """How many face widths away `track` was when it could have taken this sighting up.

        Infinite if the person would have been in two places at once, or moved too fast. Something
        that has long stood still, such as a poster, reaches no further than its own place.
        """
        if track is self.track:
            return 0.0
        # An older track can be the person's too: people who cross may exchange tracks.
        newer = track.began > self.seen.offset
        box, when = (track.first_box, track.began) if newer else (track.box, track.seen.offset)
        unseen = when - self.seen.offset
        still = self.seen.offset - max(self._moved, self.look.moment.offset) >= _STILL_SECONDS
        return distance(self.box, box, unseen, still)


def distance(old: Box, new: Box, unseen: float, still: bool) -> float:
    """In face widths. Infinite if one face could not have got from there to here."""
    reach = _SAME_PLACE if unseen <= 0 else _NEARBY + (0 if still else _WALKING * unseen)
    widths = math.dist(new.centre, old.centre) / max(new.size, old.size)
    return widths if widths <= reach else math.inf
