"""Device and pinned memory, allocated once and lent out again and again."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST = 4096


class Block[Buffer]:
    """It goes back to its pool when nothing refers to it, so hold it while a stream uses it."""

    __slots__ = ("_home", "buffer")

    def __init__(self, buffer: Buffer, home: list[Buffer]) -> None:
        self.buffer, self._home = buffer, home

    def __del__(self) -> None:
        self._home.append(self.buffer)


class Pool[Buffer]:
    """Sizes are powers of two. Any thread may drop a block: unlike with pycuda's pools, that
    makes no driver call and needs no context."""

    def __init__(self, allocate: Callable[[int], Buffer]) -> None:
        self._allocate = allocate
        self._free: dict[int, list[Buffer]] = defaultdict(list)

    def take(self, size: int) -> Block[Buffer]:
        size = max(1 << (size - 1).bit_length(), _SMALLEST)
        free = self._free[size]
        try:
            return Block(free.pop(), free)
        except IndexError:
            return Block(self._allocate(size), free)


class Memory:
    """The GPU's context must be current to take a block, and to close."""

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self._allocations: list[Any] = []
        self.device = Pool(self._address)
        self.pinned: Pool[NDArray[np.uint8]] = Pool(lambda n: cuda.pagelocked_empty(n, np.uint8))

    def close(self) -> None:
        while self._allocations:
            self._allocations.pop().free()
        del self.pinned

    def _address(self, size: int) -> int:
        self._allocations.append(allocation := self._cuda.mem_alloc(size))
        return int(allocation)
