"""Compile on two cores in a first run. Numba's threads take turns, so that needs a process."""

import logging
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from glob import glob

from gpufacade.backend import processes, threads
from gpufacade.backend.caches import none_writable

_NO_CACHE = none_writable("NUMBA_CACHE_DIR")
_at_first_compile: list[Callable[[], None]] = []


@contextmanager
def ahead(rehearsal: Callable[[], None]) -> Iterator[None]:
    """If anything has to be compiled inside the block, run the rehearsal in a second process.

    It is a module's function that takes tiny arrays through the loops that the block needs last.
    By the time the block gets to those, they are in the cache.
    """
    with ExitStack() as cleanup:

        def start() -> None:
            quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            with suppress(OSError):  # the block then compiles everything itself
                process = processes.start(rehearsal, {}, **quiet)
                cleanup.enter_context(process)
                cleanup.callback(process.kill)

        if threads.count() > 1:
            _at_first_compile.append(start)
            cleanup.callback(_at_first_compile.remove, start)
        yield


def describe_cache() -> str:
    """Where compiled code is kept, for `gpufacade info`."""
    from gpufacade.backend.numpy._cache import LoopCache

    loop = LoopCache(describe_cache)
    folders = [place.cache_path for place in loop.caches]
    last = folders.pop() if loop.is_writable else _NO_CACHE
    filled = [f"{folder} (read-only)" for folder in folders if glob("*.nbi", root_dir=folder)]  # noqa: PTH207
    return "; ".join([*filled, last])


@cache
def _note_first_compile(is_kept: bool) -> None:
    log = logging.getLogger(__name__)
    if not is_kept:  # nor could a second process hand over what it compiles
        log.warning("compiling for this machine, which every run will repeat, as %s", _NO_CACHE)
        return
    log.info("Compiling for this machine: it takes a while, and later runs skip it")
    for start in _at_first_compile:
        start()
