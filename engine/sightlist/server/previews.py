"""Cameras' live pictures, which are made only while someone keeps asking."""

import asyncio
import time
from typing import TYPE_CHECKING

from sightlist.pipeline.pictures import Preview

if TYPE_CHECKING:
    from sightlist.pipeline.run import Watch

_FRESH = 1.5
_WAIT = 2.5


class Previews:
    def __init__(self, watch: "Watch") -> None:
        self._watch = watch
        self._latest: dict[tuple[str, bool], tuple[float, Preview]] = {}
        watch.on_preview = self._keep

    async def latest(self, stream: str, blurred: bool) -> Preview | None:
        """None if the camera gives no picture."""
        await asyncio.to_thread(self._watch.glance, stream, blurred)
        deadline = time.monotonic() + _WAIT
        while (now := time.monotonic()) < deadline:
            made, picture = self._latest.get((stream, blurred), (0, None))
            if now - made < _FRESH:
                return picture
            await asyncio.sleep(0.05)
        return None

    def _keep(self, picture: Preview) -> None:
        now = time.monotonic()
        fresh = {key: item for key, item in self._latest.items() if now - item[0] < _FRESH}
        self._latest = fresh | {(picture.stream, picture.blurred): (now, picture)}
