"""Turn one camera's templates into sightings."""

import math
from dataclasses import dataclass

from sightlist.alerts.sightings import Sighting
from sightlist.camera import Camera
from sightlist.gallery.entries import grade_of
from sightlist.gallery.index import Match
from sightlist.gallery.watchlist import Watchlist
from sightlist.pipeline.follower import Step
from sightlist.tracking.template import Look, Template
from sightlist.tracking.tracker import Track
from sightlist_calibration.cohort import compute_score

TESTS_PER_TRACK = 2
"""The threshold budgets for so many independent searches of each passing stranger."""
_ALONE = 0.08  # a single look this far over the threshold needs no second
_OWN_MARGIN = 0.06  # the face in a hit may itself fall this far short of its template's threshold
_NEAR = 0.1
_SOMEONE_ELSE = 0.2
_WAIT = 0.3
_USUAL_LOOKS = 5
_MOST_TESTS = 20


@dataclass(frozen=True, slots=True)
class _Claim:
    """A match that has passed the threshold."""

    track: Track
    template: Template
    look: Look
    match: Match
    threshold: float


class Decider:
    def __init__(self, watchlist: Watchlist, camera: Camera) -> None:
        self._watchlist, self._lists = watchlist, camera.lists
        self._cooldown, self._rate = camera.cooldown, camera.false_alert_rate
        self._crowds = {night: watchlist.crowd(camera.stream, night) for night in (False, True)}
        self._waiting: list[_Claim] = []
        self._size = 1, 1
        self.open: list[Sighting] = []
        self.by_track: dict[Track, Sighting] = {}

    def decide(self, step: Step) -> list[Sighting]:
        """The sightings that begin with this step."""
        if step.sample:
            self._resize(step.sample.frame.width, step.sample.frame.height)
        for track in step.visible:
            if sighting := self.by_track.get(track):
                sighting.follow(track)
        for track in step.looked:
            self._recheck(track)
        self.open = [
            sighting
            for sighting in self.open
            if step.offset - sighting.seen.offset <= self._cooldown or self._followed(sighting)
        ]
        renewed = [track.template for track in step.looked]
        claims = [claim for claim in self._waiting if claim.template not in renewed]
        claims += [claim for track in step.looked if (claim := self._claim(track))]

        # A doubtful claim waits a moment for a look to settle it. If none comes, it stands.
        begun, self._waiting = [], []
        for claim in claims:
            early = step.offset - claim.look.moment.offset < _WAIT and claim.track not in step.ended
            if early and self._ask_for_more(claim):
                self._waiting.append(claim)
            elif sighting := self._accept(claim):
                begun.append(sighting)
        for track in step.ended:
            if self.by_track.pop(track, None) is None and track.template:
                self._crowds[grade_of(track.template.looks).night].add(track.template.vector)
        return begun

    def _resize(self, width: int, height: int) -> None:
        """Some cameras change size at dusk, with people still in view."""
        if self._size != (width, height):
            for sighting in self.open:
                sighting.rescale(width / self._size[0], height / self._size[1])
            self._size = width, height

    def _recheck(self, track: Track) -> None:
        """Take a sighting off its track if the newest look is of someone else."""
        if (sighting := self.by_track.get(track)) and track.template:
            gallery, look = self._watchlist.gallery, track.template.looks[-1]
            entry = gallery.get(sighting.entry.key)
            if (
                not entry
                or compute_score(gallery.cohort, entry.vector, look.vector) < _SOMEONE_ELSE
            ):
                del self.by_track[track]
                sighting.rewind()
                track.schedule.settled = False
            else:
                sighting.entry, sighting.verified = entry, look  # the person may have been renamed

    def _claim(self, track: Track) -> _Claim | None:
        template = track.template
        if not template:
            return None
        crowd = self._crowds[grade_of(template.looks).night]
        matches = self._watchlist.gallery.search(template.vector, crowd=crowd, lists=self._lists)
        if not matches:
            return None
        match, look = matches[0], template.looks[-1]
        threshold = self._watchlist.threshold(
            _tests(template), self._rate, crowd.stretch, self._lists
        )
        own = float(match.entry.vector @ look.vector) - match.margin
        if match.score >= threshold and own >= threshold - _OWN_MARGIN:
            return _Claim(track, template, look, match, threshold)
        if track in self.by_track:
            return None
        if match.score >= threshold:  # only a matching face is lacking: not limited as `hurry` is
            track.schedule.interrupt()
        elif max(match.score, own) >= threshold - _NEAR:
            track.schedule.hurry()
        return None

    def _ask_for_more(self, claim: _Claim) -> bool:
        """Ask for the looks that could still overturn a claim. False if there are none."""
        track, looks = claim.track, claim.template.looks
        if claim.template is not track.template or self._continued(claim):
            return False
        # The person cannot be here and there: has the other track changed hands unnoticed?
        since = min(look.moment.offset for look in looks)
        doubted = [
            other.track
            for other in self._sightings_of(claim)
            if self._followed(other) and other.verified.moment.offset < since
        ]
        if len(looks) == 1 and claim.match.score < claim.threshold + _ALONE:
            doubted.append(track)
        for other in doubted:
            other.schedule.interrupt()
        return bool(doubted)

    def _accept(self, claim: _Claim) -> Sighting | None:
        """Continue the person's sighting at this place, or begin one and return it."""
        track, look, score = claim.track, claim.look, claim.match.score
        if self._watchlist.gallery.get(claim.match.entry.key) is None:
            return None
        begun = None
        if (sighting := self._continued(claim)) is None:
            if any(s.is_echoed_by(score, look) for s in self._sightings_of(claim)):
                return None
            sighting = begun = Sighting(track, look, claim.match, claim.threshold)
            self.open.append(sighting)
        sighting.best_score = max(sighting.best_score, score)
        if claim.template is track.template:
            if self._followed(sighting):
                del self.by_track[sighting.track]
            sighting.follow(track)
            sighting.verified = look
            self.by_track[track] = sighting
            track.schedule.settled = True
        return begun

    def _continued(self, claim: _Claim) -> Sighting | None:
        distances = {s: s.distance_to(claim.track) for s in self._sightings_of(claim)}
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest and distances[nearest] < math.inf else None

    def _sightings_of(self, claim: _Claim) -> list[Sighting]:
        return [s for s in self.open if s.entry.key == claim.match.entry.key]

    def _followed(self, sighting: Sighting) -> bool:
        return self.by_track.get(sighting.track) is sighting


def _tests(template: Template) -> float:
    """A long stay is searched for again and again, though each time adds less that is new."""
    return min(TESTS_PER_TRACK * math.sqrt(max(template.tests / _USUAL_LOOKS, 1)), _MOST_TESTS)
