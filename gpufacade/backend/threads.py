"""The one thread pool that runs the serial, GIL-free loops and the per-photo work."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Generic, Self, TypeVar

from gpufacade.errors import BackendError

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


def count() -> int:
    """Threads that the calling code may use: one inside the pool, so that work never nests."""
    if getattr(_local, "in_pool", False):
        return 1
    asked = os.environ.get("GPUFACADE_THREADS", "").strip()
    if not asked:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not asked.isdecimal() or int(asked) < 1:
        raise BackendError(f"GPUFACADE_THREADS must be a whole number from 1, not {asked!r}")
    return int(asked)


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "gpufacade", lambda: setattr(_local, "in_pool", True))


if hasattr(os, "register_at_fork"):  # a child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Backlog(Generic[Result]):
    """Work under way, oldest first. Leaving its `with` block cancels what has not yet started."""

    def __init__(self) -> None:
        self._futures: deque[Future[Result]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._futures:
            future.cancel()

    def __len__(self) -> int:
        return len(self._futures)

    def add(self, future: Future[Result]) -> None:
        self._futures.append(future)

    def wait(self) -> None:
        """Until all of it is done. The results stay."""
        wait(self._futures)

    def beyond(self, most: int) -> Iterator[Result]:
        """Wait for the oldest results, until at most that many are under way."""
        while len(self) > most:
            yield self._futures.popleft().result()

    def ready_or_beyond(self, most: int) -> Iterator[Result]:
        """As `beyond`, and also the oldest results that need no waiting."""
        while self._futures and (self._futures[0].done() or len(self) > most):
            yield self._futures.popleft().result()


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Future[Result]]:
    """A future for each item. An error of the source waits its turn, behind finished work."""
    try:
        for item in items:
            yield pool.submit(work, item)
    except Exception as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        yield failed


def submit(work: Callable[[Item], Result], item: Item) -> Future[Result]:
    """Start `work(item)` on the pool. Call it only where `count()` is above one."""
    return _pool(count()).submit(work, item)


def stream(
    work: Callable[[Item], Result], items: Iterable[Item], depth: int = 2
) -> Iterator[Result]:
    """Lazily yield `work(item)` in order, with `depth` items under way for each thread."""
    size = count()
    if size == 1:
        yield from map(work, items)
        return
    with Backlog[Result]() as pending:
        for future in _submitted(_pool(size), work, items):
            pending.add(future)
            yield from pending.beyond(depth * size - 1)
        yield from pending.beyond(0)


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `work(item)` for every item, computed side by side."""
    items = list(items)
    size = count()
    if size == 1 or len(items) < 2:
        return [work(item) for item in items]
    return list(_pool(size).map(work, items))


def split(work: Callable[[int, int], Result], total: int, grain: int = 1) -> list[Result]:
    """Call `work(start, stop)` on a slice of `range(total)` per thread, of `grain` or more."""
    parts = max(1, min(count(), total // grain))
    bounds = [total * part // parts for part in range(parts + 1)]
    return each(lambda span: work(*span), pairwise(bounds))
