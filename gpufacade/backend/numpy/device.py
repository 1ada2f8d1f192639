"""Where arrays live and how much work to take on at once, when the device is the CPU."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpufacade.backend import threads
from gpufacade.backend.contract import WHOLE_PHOTOS, Array, BatchSize
from gpufacade.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

xp = np

IS_THE_CPU = True  # so the work on a photo may be done in any process

# Layers worked on side by side may hold this many pixels in all, which bounds memory.
_PIXELS_AT_ONCE = 1 << 24
_LAYERS_AT_ONCE = 6  # which threads share out
_PIXELS_IN_CACHE = 1 << 19  # of layers that go through all stages together, on one thread
_RUNS_HELD = 1 << 23


def adopt(array: Any) -> Array:
    """Another library's device array as an array of this back end, without a copy."""
    raise InputError(
        "the array is on a GPU but the numpy back end is running: move it to the host "
        "(.cpu() or .get()), or see `gpufacade info` for why CUDA is not in use"
    )


def upload(array: Array) -> Array:
    """A host or device array as a C-contiguous array of this back end. It never waits."""
    # Numba compiles a second version of every loop for read-only arrays.
    return np.require(array, requirements=("C", "A", "W", "E"))


def resident(table: NDArray[Any]) -> Array:
    """`upload` for a host table that never changes: each device gets it once."""
    return table


def staging(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty host array that `upload` takes without a copy. Do not change it after that."""
    return np.empty(shape, dtype)


def download(*arrays: Array, borrowed: bool = False) -> list[NDArray[Any]]:
    """The arrays on the host, after one wait for the device.

    `borrowed` saves a copy, but leaves them in pinned memory. That is scarce, and a forked process
    lacks it, so such arrays must never reach a caller.
    """
    return list(arrays)


def holding(*arrays: Any) -> AbstractContextManager[None]:
    """A context in which work runs on the device that holds the arrays, else the current one."""
    return nullcontext()


def layers_at_once(pixels: int) -> int:
    """How many layers of that many pixels to blur and label in one call."""
    if threads.count() == 1:
        return max(1, _PIXELS_IN_CACHE // pixels)
    return max(1, min(max(threads.count(), _LAYERS_AT_ONCE), _PIXELS_AT_ONCE // pixels))


def runs_to_hold() -> int:
    """How many runs of finished layers may wait until their stability is judged."""
    return _RUNS_HELD


def map_batches(
    work: Callable[[list[Item]], list[Result]],
    items: Iterable[Item],
    shape_of: Callable[[Item], tuple[int, ...]],
    size: BatchSize = WHOLE_PHOTOS,
    too_large: Callable[[Item], Result] | None = None,
) -> Iterator[Result]:
    """Lazily yield a result for each item, in order; `work` gets batches of any mix of shapes.

    The CPU gives each thread a photo. A GPU batches them, on the caller's stream, and halves a
    batch that runs out of memory. For an item that does so alone, `too_large` gives the result;
    without it, that is a MemoryError.
    """

    def alone(item: Item) -> Result:
        try:
            return work([item])[0]
        except MemoryError:
            if too_large is None:
                raise
        return too_large(item)

    return threads.stream(alone, items)


def raise_if_at_fault(error: Exception) -> None:
    """After work has failed with that error: raise if the device is to blame, not the input."""


def describe() -> dict[str, str]:
    """Facts about the hardware, for `gpufacade info` and the benchmark."""
    return {"threads": str(threads.count())}
