"""Helper processes, each with a socket for pickles as its stdin."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe

# A helper imports what this process does, and nothing from the working folder. Unlike
# multiprocessing, this does not run the caller's script again.
PROGRAM = """
import importlib, sys
module, *sys.path[:] = sys.argv[1:]
importlib.import_module(module).main()
"""
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
"""Our own threads fill the cores, and idle BLAS and OpenMP workers would spin against them."""


@contextmanager
def spawn(
    module: str, cores: int, only_on: int | None = None
) -> Iterator[tuple["subprocess.Popen[bytes]", Connection]]:
    """Run the module's `main`, if given `only_on` that core.

    Leaving the block closes the socket, and waits for its end.
    """
    ours, theirs = Pipe()
    with (
        subprocess.Popen(
            [sys.executable, "-c", PROGRAM, module, *sys.path],
            stdin=theirs.fileno(),  # not the command line, where others could read passwords
            stdout=2,  # what a library prints is no result
            env=ONE_THREAD | os.environ | {"SIGHTLIST_CORES": str(cores)},
            start_new_session=True,  # Ctrl-C is for the parent
        ) as process,
        ours,
    ):
        theirs.close()
        if only_on is not None:
            os.sched_setaffinity(process.pid, {only_on})
        yield process, ours


def parent() -> Connection:
    return Connection(os.dup(0))


def ending(code: int) -> str:
    return f"signal {-code}" if code < 0 else f"exit code {code}"
