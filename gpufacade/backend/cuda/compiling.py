"""Kernels compile as they are first launched, with no second process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpufacade.backend.caches import can_write
from gpufacade.backend.cuda._cache import FOLDER, NO_CACHE


@contextmanager
def ahead(rehearsal: Callable[[], None]) -> Iterator[None]:
    yield


def describe_cache() -> str:
    return str(FOLDER) if can_write(FOLDER) else NO_CACHE
