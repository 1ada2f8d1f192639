"""Kernels compile as they are first launched, with no second process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def ahead(rehearsal: Callable[[], None]) -> Iterator[None]:
    yield
