"""Limits on guessing passwords, and on work that competes with the cameras."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable

from fastapi import HTTPException

from sightlist import names

WINDOW = 600
ATTEMPTS = {"pair": 5, "address": 30, "name": 100}
"""Failures in a window. One address cannot lock a user out for everyone."""
_MOST_KEYS = 100_000
_SLOW_FRAME = 0.15
_LONGEST_PAUSE = 1.0


class LoginLimits:
    """Use it on the event loop."""

    def __init__(self) -> None:
        self.hashing = asyncio.Semaphore(2)  # each takes 64 MB
        self._attempts: dict[tuple[str, ...], list[float]] = {}

    def attempt(self, address: str, name: str) -> None:
        """Counted beforehand, so that attempts in parallel gain nothing."""
        now, keys = time.monotonic(), _keys(address, name)
        recent = {k: [t for t in self._attempts.get(k, []) if t > now - WINDOW] for k in keys}
        if full := [times[0] for key, times in recent.items() if len(times) >= ATTEMPTS[key[0]]]:
            wait = math.ceil(max(full) + WINDOW - now)
            detail = f"Too many failed logins. Try again in {math.ceil(wait / 60)} min."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})
        for key, times in recent.items():
            self._attempts.pop(key, None)
            self._attempts[key] = [*times, now]
        while len(self._attempts) > _MOST_KEYS:
            del self._attempts[next(iter(self._attempts))]

    def succeeded(self, address: str, name: str) -> None:
        pair, *others = _keys(address, name)
        self._attempts.pop(pair, None)
        for key in others:
            del self._attempts.get(key, [])[-1:]


def _keys(address: str, name: str) -> list[tuple[str, ...]]:
    name = names.fold(name)
    return [("pair", address, name), ("address", address), ("name", name)]


class Pace:
    """Uploaded photos are analysed one request at a time, with pauses while frames are slow."""

    def __init__(self, latencies: deque[float]) -> None:
        self._latencies, self._turn = latencies, asyncio.Lock()
        self._pause = 0.0
        self._newest: float | None = None

    async def run[Result](self, work: Callable[[], Result]) -> Result:
        async with self._turn:
            if self._latencies and (newest := self._latencies[-1]) is not self._newest:
                count, self._newest = min(len(self._latencies), 10), newest
                slow = max(self._latencies[-i - 1] for i in range(count)) > _SLOW_FRAME
                self._pause = min(2 * self._pause + 0.01, _LONGEST_PAUSE) if slow else self._pause
            await asyncio.sleep(self._pause)
            self._pause = 0.8 * self._pause
            return await asyncio.to_thread(work)
