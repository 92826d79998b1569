"""The batch of each step follows from the seed and the step alone, so a run can resume anywhere."""

import logging
from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from sightlist.errors import InputError
from sightlist_training.machine import Machine
from sightlist_training.recipes import Recipe
from sightlist_training.task import Example, Task

log = logging.getLogger("sightlist")

_TRIES = 20


def batches(
    task: Task, recipe: Recipe, machine: Machine, start: int, workers: int
) -> Iterator[list[Tensor]]:
    """This process's share of each step from `start` on."""
    loader = DataLoader(
        _Steps(task, recipe, machine.rank, machine.processes),
        batch_size=None,
        sampler=range(start, recipe.steps),
        num_workers=workers,
        pin_memory=machine.device.type == "cuda",
    )
    for batch in loader:
        if isinstance(batch, str):
            raise InputError(batch)
        yield [part.to(machine.device, non_blocking=True) for part in batch]


class _Steps(Dataset[list[Tensor] | str]):
    def __init__(self, task: Task, recipe: Recipe, rank: int, processes: int) -> None:
        self._task, self._seed, self._batch = task, recipe.seed, recipe.batch
        self._seats = range(rank, recipe.batch, processes)
        self._told: set[str] = set()

    def __getitem__(self, step: int) -> list[Tensor] | str:
        """An error comes as text: raised in a worker, it would gain a traceback."""
        cv2.setNumThreads(1)
        examples = []
        for seat in self._seats:
            number = step * self._batch + seat
            epoch, place = divmod(number, len(self._task))
            index = int(_order(self._seed, epoch, len(self._task))[place])
            random = np.random.default_rng([self._seed, 1, number])
            torch.default_generator.manual_seed(int(random.integers(2**63)))
            try:
                examples.append(self._example(index, random))
            except InputError as error:
                return str(error)
        return [torch.stack(parts) for parts in zip(*examples, strict=True)]

    def _example(self, index: int, random: np.random.Generator) -> Example:
        """Among millions of photos some are broken. Another takes the place of each."""
        for _ in range(_TRIES - 1):
            try:
                return self._task.example(index, random)
            except InputError as error:
                if str(error) not in self._told:
                    self._told.add(str(error))
                    log.warning("%s. It is passed over.", str(error).rstrip("."))
                index = int(random.integers(len(self._task)))
        return self._task.example(index, random)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, length: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, 0, epoch]).permutation(length)
