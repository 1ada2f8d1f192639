"""Gather photos into batches, keep the GPU's queue full, and cope with too little memory."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import accumulate
from math import prod
from typing import Any, Generic, TypeVar

from gpufacade.backend import pools, threads
from gpufacade.backend.choice import USE_THE_CPU
from gpufacade.backend.contract import BatchSize
from gpufacade.backend.cuda._runtime import cp, is_out_of_memory, start
from gpufacade.backend.threads import Backlog
from gpufacade.errors import BackendError

Item = TypeVar("Item")
Result = TypeVar("Result")

_log = logging.getLogger(__name__)

_BATCHES_AT_ONCE = 2


class _FullGpuError(BackendError, MemoryError):
    """As a MemoryError it lets a batch around this one, such as a panorama's, be tried again."""


class Batcher(Generic[Item, Result]):
    """One call of `map_batches`.

    Two threads take the batches in turn, and queue their work on the caller's stream. While one
    waits for the device or sorts out its results, the other's kernels run.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], list[Result]],
        shape_of: Callable[[Item], tuple[int, ...]],
        size: BatchSize,
        too_large: Callable[[Item], Result] | None,
    ) -> None:
        self._work, self._shape_of, self._too_large = work, shape_of, too_large
        self._size, self._most_pixels = size, size.pixels
        self._may_overlap = threads.count() > 1

    def results(self, items: Iterable[Item]) -> Iterator[Result]:
        under_way = Backlog[tuple[list[Item], list[Result] | None]]()

        def beyond(most: int) -> Iterator[Result]:
            for batch, done in under_way.beyond(most):
                if done is None:  # from now on, each batch has the memory to itself
                    self._may_overlap = False
                    under_way.wait()
                yield from done or self._alone(batch)

        with ThreadPoolExecutor(_BATCHES_AT_ONCE, "gpufacade-batch") as pair, under_way:
            for batch in self._batches(items):
                if isinstance(batch, Exception):
                    yield from beyond(0)  # the items before it still get their results
                    raise batch
                # Arrays on a GPU are ordered by their thread's stream, which may be its own.
                if self._may_overlap and _home_of(batch[0]) is None:
                    start()
                    place = cp.cuda.Device(), cp.cuda.get_current_stream()
                    under_way.add(pair.submit(self._try_at, *place, batch))
                    yield from beyond(_BATCHES_AT_ONCE - 1)
                else:
                    yield from beyond(0)
                    yield from self._alone(batch)
            yield from beyond(0)

    def _batches(self, items: Iterable[Item]) -> Iterator[list[Item] | Exception]:
        """Consecutive items with one home and up to a batch's pixels, or one item that has more.

        An error of the source comes last.
        """
        batch: list[Item] = []
        total, failure = 0, []
        try:
            for item in items:
                pixels = self._pixels(item)
                is_apart = batch and _home_of(item) != _home_of(batch[0])
                if is_apart or (batch and total + pixels > self._size.pixels):
                    yield batch
                    batch, total = [], 0
                batch.append(item)
                total += pixels
                if len(batch) == self._size.pictures:
                    yield batch
                    batch, total = [], 0
        except Exception as error:
            failure.append(error)
        yield from [batch] if batch else []
        yield from failure

    def _alone(self, waiting: list[Item]) -> Iterator[Result]:
        """In this thread, and in as many parts as the memory needs."""
        while waiting:
            totals = list(accumulate(map(self._pixels, waiting)))
            size = max(1, bisect_right(totals, self._most_pixels))
            home = _home_of(waiting[0])
            with nullcontext() if home is None else cp.cuda.Device(home):
                # A first failure empties the pools, which may be enough.
                done = self._try(waiting[:size]) or self._try(waiting[:size])
            if done:
                waiting = waiting[size:]
                yield from done
            elif size > 1:
                _log.info("out of GPU memory: going on in batches of %d", size // 2)
                self._most_pixels = totals[size // 2 - 1]
            elif self._too_large:
                yield self._too_large(waiting[0])
                waiting = waiting[1:]
            else:
                height, width = self._shape_of(waiting[0])[:2]
                raise _FullGpuError(
                    f"the GPU has too little memory for a {width}×{height} photo: "
                    f"free some, {USE_THE_CPU}"
                )

    def _try_at(
        self, device: Any, stream: Any, batch: list[Item]
    ) -> tuple[list[Item], list[Result] | None]:
        with device, stream:
            return batch, self._try(batch)

    def _try(self, batch: list[Item]) -> list[Result] | None:
        """None if the memory runs out."""
        try:
            return self._work(batch)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Only now is the traceback gone, and with it the failed attempt's arrays.
        cp.get_default_memory_pool().free_all_blocks()
        pools.empty_all()
        return None

    def _pixels(self, item: Item) -> int:
        return prod(self._shape_of(item)[:2])


def _home_of(item: Any) -> int | None:
    """The GPU that holds an image, or the image that a tuple starts with."""
    image = item[0] if isinstance(item, tuple) else item
    return int(image.device.id) if isinstance(image, cp.ndarray) else None
