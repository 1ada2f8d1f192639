"""Where arrays live and how much work to take on at once, when the device is a GPU.

All work is queued on the caller's current device and stream.
"""

import logging
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.arrays import on_device
from gpufacade.backend.choice import USE_THE_CPU
from gpufacade.backend.contract import MAX_SIDE, Array
from gpufacade.backend.cuda._runtime import cp, is_out_of_memory, refuse_forked, start
from gpufacade.errors import BackendError, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_log = logging.getLogger(__name__)

_PIXELS_AT_ONCE = 1 << 25
_BATCH_PIXELS = _PIXELS_AT_ONCE // 3  # so that three layers of a whole batch go at once
_BATCH_PHOTOS = 64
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


@cache
def imaging(module: str) -> ModuleType:
    if find_spec("cucim"):
        return import_module(f"cucim.skimage.{module}")
    _log.info("cuCIM is not installed (it is for Linux only): skimage.%s runs on the host", module)
    original = import_module(f"skimage.{module}")
    twin = ModuleType(original.__name__)
    vars(twin)["__getattr__"] = lambda name: partial(_through_host, getattr(original, name))
    return twin


def _through_host(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    named = dict(zip(kwargs, download(*kwargs.values()), strict=True))
    result = function(*download(*args), **named)
    return upload(result) if isinstance(result, np.ndarray) else result


def planes_at_once(pixels: int) -> int:
    return max(1, _PIXELS_AT_ONCE // pixels)


def map_batches(
    work: Callable[[list[Item]], list[Result]],
    items: Iterable[Item],
    shape_of: Callable[[Item], tuple[int, ...]],
) -> Iterator[Result]:
    budget = _BATCH_PIXELS
    for window in _windows(items, shape_of):
        # Grouped within a window, so that upright photos among wide ones do not cut batches short.
        groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for place, item in enumerate(window):
            home = item.device.id if isinstance(item, cp.ndarray) else -1
            groups[*shape_of(item), home].append(place)
        results: dict[int, Result] = {}
        for (height, width, *_, home), places in groups.items():
            pixels = max(1, height * width)
            while places:
                # A batch's photos are stacked top to bottom, and must stay within the limits.
                size = max(1, min(budget // pixels, MAX_SIDE // max(1, height), len(places)))
                with cp.cuda.Device(home) if home >= 0 else nullcontext():
                    done = _unless_out_of_memory(work, [window[place] for place in places[:size]])
                if done is not None:
                    results.update(zip(places[:size], done, strict=True))
                    del places[:size]
                elif size > 1:
                    _log.info("out of GPU memory: going on in batches of %d", size // 2)
                    budget = size // 2 * pixels
                else:
                    raise BackendError(
                        f"the GPU has too little memory for a {width}×{height} photo: "
                        f"free some, {USE_THE_CPU}"
                    )
        yield from (results.pop(place) for place in range(len(window)))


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
    """Consecutive items that hold about a batch's worth of pixels."""
    window: list[Item] = []
    total = 0
    try:
        for item in items:
            height, width = shape_of(item)[:2]
            window.append(item)
            total += height * width
            if total + height * width > _BATCH_PIXELS or len(window) == _BATCH_PHOTOS:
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
