"""Compile on two cores in a first run. Numba's threads take turns, so that needs a process."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from gpufacade.backend import threads

_at_first_compile: list[Callable[[], None]] = []


@contextmanager
def ahead(rehearsal: Callable[[], None]) -> Iterator[None]:
    """If anything has to be compiled inside the block, run the rehearsal in a second process.

    It is a module's function that takes tiny arrays through the loops that the block needs last.
    By the time the block gets to those, they are in the cache.
    """
    with ExitStack() as cleanup:

        def start() -> None:
            script = f"from {rehearsal.__module__} import {rehearsal.__name__} as run; run()"
            with suppress(OSError):  # the block then compiles everything itself
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", script],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                cleanup.enter_context(process)
                cleanup.callback(process.kill)

        if threads.count() > 1:
            _at_first_compile.append(start)
            cleanup.callback(_at_first_compile.remove, start)
        yield


@cache
def _note_first_compile() -> None:
    log = logging.getLogger(__name__)
    log.info("Compiling for this machine: it takes a while, and later runs skip it")
    for start in _at_first_compile:
        start()
