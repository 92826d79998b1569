"""Embed faces that are already aligned."""

from collections.abc import Iterable

from sightlist.arrays import Floats, Image
from sightlist.pipeline.engine import Engine
from sightlist.video.frame import Frame, View, zoom


async def embed_crops(engine: Engine, crops: Iterable[Image]) -> list[Floats]:
    """As enrolment would, whichever model's size they were cut for."""
    size = engine.embedder.size
    frames = map(Frame.of_image, crops)
    views = [View(frame, zoom(frame.width / size), size, size) for frame in frames]
    return await engine.embed(await engine.crop(views), mirrored=views)
