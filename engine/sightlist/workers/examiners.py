"""Examine many files for enrolment in several processes, as one has too much Python to do."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

from sightlist import processes
from sightlist.errors import SightlistError
from sightlist.pipeline.enrolment import Applicant, Examined, examine
from sightlist.runtime import Runtime
from sightlist.timing import cores

FILES_A_PROCESS = 400  # fewer do not repay its start
_CORES_A_GPU_PROCESS = 4


def examined(runtime: Runtime, files: Sequence[Applicant]) -> Generator[Examined, None, None]:
    """In their order."""
    count = min(
        cores() // (_CORES_A_GPU_PROCESS if runtime.gpu else 1), len(files) // FILES_A_PROCESS
    )
    if count < 2:
        yield from _here(runtime, files)
        return
    backend = runtime.engine.backend  # fail here, and fill the caches once
    if runtime.gpu:
        backend.warm_up()
    gpus = runtime.gpu.count if runtime.gpu else 0
    with ExitStack() as stack:
        helpers = []
        for _ in range(count):
            process, pipe = stack.enter_context(processes.spawn(__name__, cores() // count))
            stack.callback(process.kill)
            helpers.append((process, pipe))
        try:
            for number in range(count):
                process, pipe = helpers[number]
                pipe.send((runtime.settings.for_worker(number, gpus), files[number::count]))
            for index in range(len(files)):
                process, pipe = helpers[index % count]
                if isinstance(result := pipe.recv(), str):
                    raise SightlistError(result)
                yield result
        except (EOFError, ConnectionError):
            cause = processes.ending(process.wait())
            raise SightlistError(f"A helper ended with {cause}. Run this again to go on.") from None


def _here(runtime: Runtime, files: Sequence[Applicant]) -> Iterator[Examined]:
    return runtime.each(partial(examine, runtime.engine, runtime.people), files)


def main() -> None:
    parent = processes.parent()
    with suppress(EOFError, ConnectionError):
        settings, files = parent.recv()
        with closing(Runtime(settings)) as runtime:
            try:
                for result in _here(runtime, files):
                    parent.send(result)
            except SightlistError as error:
                parent.send(str(error))
