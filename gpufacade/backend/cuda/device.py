"""Where arrays live and how much work to take on at once, when the device is a GPU.

All work is queued on the caller's current device and stream.
"""

import logging
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, groupby
from math import prod
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.arrays import on_device
from gpufacade.backend.choice import USE_THE_CPU
from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._runtime import cp, is_out_of_memory, refuse_forked, start
from gpufacade.errors import BackendError, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_log = logging.getLogger(__name__)

_PIXELS_AT_ONCE = 1 << 25
_BATCH_PIXELS = _PIXELS_AT_ONCE // 3  # so that three layers of a whole batch go at once
_BATCH_PHOTOS = 32  # a model takes about 35 MB for each, however small it is
_RUNS_HELD = 1 << 26
# Past this size a copy takes far longer than a wait, and pinning its memory would not pay.
_MAX_PINNED_BYTES = 1 << 26

_residents: dict[int, dict[tuple[int, int], Array]] = {}

if TYPE_CHECKING:
    xp: Any
else:

    def __getattr__(name: str) -> Any:
        if name != "xp":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        start()
        return cp


def adopt(array: Any) -> Array:
    refuse_forked()
    if isinstance(array, cp.ndarray):
        return array
    with holding(array):  # the producer orders its work before this device's current stream
        return cp.from_dlpack(array)


def upload(array: Array) -> Array:
    start()
    return cp.asarray(array, order="C")  # staged in pinned memory, then copied asynchronously


def resident(table: NDArray[Any]) -> Array:
    start()
    if id(table) not in _residents:
        weakref.finalize(table, _residents.pop, id(table), None).atexit = False
    copies = _residents.setdefault(id(table), {})
    # CuPy reuses freed memory in the order of the stream that allocated it: a copy for each.
    place = (cp.cuda.runtime.getDevice(), cp.cuda.get_current_stream().ptr)
    if place not in copies:
        # Waits for the device, once: threads' default streams all have the same handle.
        copies[place] = cp.asarray(table, order="C", blocking=True)
    return copies[place]


def download(*arrays: Array) -> list[NDArray[Any]]:
    remote = [array for array in arrays if isinstance(array, cp.ndarray)]
    if not remote:
        return list(arrays)
    with holding(*remote):
        start()
        staged = {
            id(array): array.get(out=_pinned_like(array), blocking=False)
            for array in remote
            if 0 < array.nbytes <= _MAX_PINNED_BYTES
        }
        cp.cuda.get_current_stream().synchronize()  # waits for the device
        # The copy hands the pinned memory back, however long the caller keeps the result.
        copies = {
            id(array): staged[id(array)].copy() if id(array) in staged else array.get()
            for array in remote
        }
    return [copies[id(array)] if isinstance(array, cp.ndarray) else array for array in arrays]


def _pinned_like(array: Array) -> NDArray[Any]:
    memory = cp.cuda.alloc_pinned_memory(array.nbytes)
    return np.frombuffer(memory, array.dtype, array.size).reshape(array.shape)


def holding(*arrays: Any) -> AbstractContextManager[None]:
    refuse_forked()
    devices = sorted({array.__dlpack_device__()[1] for array in arrays if on_device(array)})
    if len(devices) > 1:
        raise InputError(f"the arrays lie on different GPUs, {devices}: move them to one")
    context: AbstractContextManager[None] = cp.cuda.Device(*devices) if devices else nullcontext()
    return context


def layers_at_once(pixels: int) -> int:
    return max(1, _PIXELS_AT_ONCE // pixels)


def runs_to_hold() -> int:
    return _RUNS_HELD


def map_batches(
    work: Callable[[list[Item]], list[Result]],
    items: Iterable[Item],
    shape_of: Callable[[Item], tuple[int, ...]],
) -> Iterator[Result]:
    most_pixels = _BATCH_PIXELS
    for window in _windows(items, shape_of):
        for home, group in groupby(window, _home_of):
            waiting = list(group)
            while waiting:
                totals = list(accumulate(prod(shape_of(item)[:2]) for item in waiting))
                size = max(1, bisect_right(totals, most_pixels))
                with nullcontext() if home is None else cp.cuda.Device(home):
                    done = _unless_out_of_memory(work, waiting[:size])
                if done is not None:
                    del waiting[:size]
                    yield from done
                elif size > 1:
                    _log.info("out of GPU memory: going on in batches of %d", size // 2)
                    most_pixels = totals[size // 2 - 1]
                else:
                    height, width = shape_of(waiting[0])[:2]
                    raise BackendError(
                        f"the GPU has too little memory for a {width}×{height} photo: "
                        f"free some, {USE_THE_CPU}"
                    )


def raise_if_at_fault(error: Exception) -> None:
    if isinstance(error, MemoryError):
        return
    if is_out_of_memory(error):
        raise error  # for `map_batches`
    try:
        # CUDA's own errors have a status. After another library's, a broken GPU fails any work.
        if hasattr(error, "status") or type(error).__module__.startswith("cupy"):
            raise error
        cp.arange(1).get()  # waits for the device
    except Exception as fault:
        raise BackendError(f"the GPU has failed ({fault}): run again, {USE_THE_CPU}") from error


def _home_of(item: Any) -> int | None:
    """The GPU that holds an image, or the image that a tuple starts with."""
    image = item[0] if isinstance(item, tuple) else item
    return int(image.device.id) if isinstance(image, cp.ndarray) else None


def _unless_out_of_memory(
    work: Callable[[list[Item]], list[Result]], batch: list[Item]
) -> list[Result] | None:
    """Leaving this function drops the traceback, and with it the failed attempt's arrays."""
    try:
        return work(batch)
    except Exception as error:
        if is_out_of_memory(error):
            return None
        raise


def _windows(
    items: Iterable[Item], shape_of: Callable[[Item], tuple[int, ...]]
) -> Iterator[list[Item]]:
    """Consecutive items that hold up to a batch's worth of pixels, or one item that has more."""
    window: list[Item] = []
    total = 0
    try:
        for item in items:
            pixels = prod(shape_of(item)[:2])
            if window and total + pixels > _BATCH_PIXELS:
                yield window
                window, total = [], 0
            window.append(item)
            total += pixels
            if len(window) == _BATCH_PHOTOS:
                yield window
                window, total = [], 0
    except Exception:
        yield window  # the items before one that cannot be read still get their results
        raise
    yield window


def describe() -> dict[str, str]:
    start()
    facts = cp.cuda.runtime.getDeviceProperties(cp.cuda.runtime.getDevice())
    driver = cp.cuda.runtime.driverGetVersion()
    return {
        "gpu": facts["name"].decode(),
        "compute capability": f"{facts['major']}.{facts['minor']}",
        "gpu memory": f"{facts['totalGlobalMem'] / 2**30:.1f} GiB",
        "cuda driver": f"{driver // 1000}.{driver % 1000 // 10}",
        "cupy": cp.__version__,
    }
