"""Where arrays live and how much work to take on at once, when the device is a GPU.

All work is queued on the caller's current device and stream.
"""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from math import prod
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpufacade.backend.arrays import on_device
from gpufacade.backend.choice import USE_THE_CPU
from gpufacade.backend.contract import WHOLE_PHOTOS, Array, BatchSize
from gpufacade.backend.cuda._batches import Batcher
from gpufacade.backend.cuda._runtime import cp, is_out_of_memory, refuse_forked, start
from gpufacade.errors import BackendError, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

IS_THE_CPU = False

_PIXELS_AT_ONCE = 3 * WHOLE_PHOTOS.pixels  # so that three layers of a whole batch go at once
_RUNS_HELD = 1 << 26
# Past this size a copy takes far longer than a wait, and pinning its memory would not pay.
_MAX_PINNED_BYTES = 1 << 27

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


def staging(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = prod(shape) * np.dtype(dtype).itemsize
    if not 0 < size <= _MAX_PINNED_BYTES:
        return np.empty(shape, dtype)
    start()
    return np.frombuffer(cp.cuda.alloc_pinned_memory(size), dtype, prod(shape)).reshape(shape)


def download(*arrays: Array, borrowed: bool = False) -> list[NDArray[Any]]:
    remote = [array for array in arrays if isinstance(array, cp.ndarray)]
    if not remote:
        return list(arrays)
    with holding(*remote):
        start()
        staged = {
            id(array): array.get(out=staging(array.shape, array.dtype), blocking=False)
            for array in remote
        }
        cp.cuda.get_current_stream().synchronize()  # waits for the device
    if not borrowed:  # a copy hands the pinned memory back
        staged = {key: it if it.flags.owndata else it.copy() for key, it in staged.items()}
    return [staged[id(array)] if isinstance(array, cp.ndarray) else array for array in arrays]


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
    size: BatchSize = WHOLE_PHOTOS,
    too_large: Callable[[Item], Result] | None = None,
) -> Iterator[Result]:
    return Batcher(work, shape_of, size, too_large).results(items)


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
