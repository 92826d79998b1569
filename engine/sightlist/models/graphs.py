"""The models in use."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from sightlist.errors import ModelError
from sightlist.models.cards import find_card, find_placer, read_json
from sightlist.models.files import locate, sha256
from sightlist.options import DETECTOR, EMBEDDER, Choice, PathLike, cache_folder
from sightlist_calibration.tail import ImpostorTail
from sightlist_export.card import AnyCard, DetectorCard, EmbedderCard, FaceCard, LandmarkCard
from sightlist_export.ensemble import MAX_MEMBERS, together
from sightlist_export.model import Model
from sightlist_export.ranges_file import RangesFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    detector: Model[DetectorCard]
    embedder: Model[EmbedderCard]
    landmarks: Model[FaceCard]
    """What searches close-ups: the detector, unless another is chosen."""

    @classmethod
    def open(
        cls,
        folder: Path | None,
        detector: Choice = DETECTOR,
        embedder: Choice = EMBEDDER,
        landmarks: Choice | None = None,
        ranges: PathLike | None = None,
    ) -> "Models":
        """`ranges` names an export's `ranges.json`, to use in place of the cards' own."""
        detectors = [find_card(DetectorCard, choice) for choice in _several(detector)]
        embedders = [find_card(EmbedderCard, choice) for choice in _several(embedder)]
        placers = [find_placer(choice) for choice in _several(landmarks)] if landmarks else []
        if not placers and (bare := [card.name for card in detectors if not card.has_landmarks]):
            raise ModelError(
                f"The detector {bare[0]} places no landmarks. Add --landmarks, with the card of a "
                f"landmark network or with another detector, such as {DETECTOR}."
            )
        if len(placers) > 1 and any(isinstance(card, LandmarkCard) for card in placers):
            raise ModelError("A landmark network works alone. Name one model for --landmarks.")
        files = iter(locate([*detectors, *embedders, *placers], folder))

        def model[Kind: AnyCard](cards: list[Kind]) -> Model[Kind]:
            return together(
                [
                    Model(
                        cast(Kind, card.model_copy(update={"sha256": card.sha256 or sha256(file)})),
                        file,
                        cache_folder(),
                    )
                    for card, file in zip(cards, files, strict=False)
                ]
            )

        scanner = model(detectors)
        models = cls(scanner, model(embedders), model(placers) if placers else scanner)
        return models.calibrated(read_json(RangesFile, Path(ranges)), ranges) if ranges else models

    def calibrated(self, ranges: RangesFile, label: object = "") -> "Models":
        def apply[Kind: AnyCard](model: Model[Kind]) -> Model[Kind]:
            if model.card.identity not in ranges.models:
                others = " and ".join(calibration.name for calibration in ranges.models.values())
                raise ModelError(f"{label} was made for {others}, not for this {model.card.name}.")
            return model.with_ranges(ranges.models[model.card.identity].ranges)

        return Models(apply(self.detector), apply(self.embedder), apply(self.landmarks))

    @property
    def distinct(self) -> list[Model[AnyCard]]:
        """The detector, the embedder, and the landmarks' model if it is another."""
        return [self.detector, self.embedder, *[self.landmarks] * (self.landmarks != self.detector)]

    @cached_property
    def tail(self) -> ImpostorTail:
        card = self.embedder.card
        if card.impostor_tail is None:
            raise ModelError(
                f"The card of {card.name} does not say how high strangers score, so there is no "
                "threshold. Run `sightlist measure FOLDER` with this --embedder, on photos of "
                "many people, and use the card that it writes."
            )
        if names := [member.name for member in card.members if not member.cohort]:
            log.warning(
                "The card of %s has no `cohort`, so the false-alert rate can be exceeded for some "
                "groups of people. Run `sightlist measure --cohort DIR` with this --embedder.",
                names[0],
            )
        return card.impostor_tail


def _several(choice: Choice) -> list[PathLike]:
    """Several are a list, or text with commas."""
    if isinstance(choice, str) and not Path(choice).is_file():
        choice = [part.strip() for part in choice.split(",")]
    choices = [choice] if isinstance(choice, str | os.PathLike) else choice
    if not 0 < len(choices) <= MAX_MEMBERS:
        raise ModelError(f"Name 1 to {MAX_MEMBERS} models for one job.")
    return list(choices)
