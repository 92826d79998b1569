"""Bound the memory of the photos in progress, however many jobs run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Room:
    """First come, first served. What is larger than the room has it to itself."""

    def __init__(self, size: int) -> None:
        self._size, self._taken = size, 0
        self._door, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def taking(self, amount: int) -> AsyncIterator[None]:
        async with self._door:
            while self._taken and self._taken + amount > self._size:
                self._freed.clear()
                await self._freed.wait()
            self._taken += amount
        try:
            yield
        finally:
            self._taken -= amount
            self._freed.set()
