"""The one launcher. CuPy checks no argument of a raw kernel, so this does."""

import logging
import math
import operator
import time
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from gpufacade.backend.caches import can_write
from gpufacade.backend.cuda import _cache, _sources
from gpufacade.backend.cuda._runtime import cp, start

THREADS = 256
WARP = 32
STEPS = 8  # as in kernels/rows.cuh
STRETCH = STEPS * WARP

_MAX_GRID = (2**31 - 1, 65_535, 65_535)
_MAX_THREADS = 1024
_UNASKED_SHARED = 48 * 1024  # bytes that every GPU grants a block without being asked
_NULL = np.uint64(0)  # a null pointer's bytes
_CACHED_SECONDS = 0.2  # CuPy does not say whether its disk cache had a kernel, but the time does

_Sizes = tuple[int, ...]
# Takes an argument and the current device, and gives what CuPy must get for it.
_Check = Callable[[Any, int], Any]


def blocks(items: int, per_block: int = THREADS) -> int:
    """How many blocks cover that many items."""
    return -(-items // per_block)


def warp_blocks(items: int) -> int:
    """How many blocks of THREADS give each item a warp."""
    return blocks(items, THREADS // WARP)


def processors() -> int:
    """How many multiprocessors the current GPU has."""
    return _attribute("cudaDevAttrMultiProcessorCount", cp.cuda.runtime.getDevice())


def most_shared() -> int:
    """Bytes of shared memory that a block can have on the current GPU: 48 KB or more."""
    asked = _attribute("cudaDevAttrMaxSharedMemoryPerBlockOptin", cp.cuda.runtime.getDevice())
    return max(asked, _UNASKED_SHARED)


@cache
def _attribute(name: str, device: int) -> int:
    return int(cp.cuda.runtime.deviceGetAttribute(getattr(cp.cuda.runtime, name), device))


def launch(
    kernel: str,
    grid: int | tuple[int, ...],
    block: int | tuple[int, ...],
    *arguments: Any,
    shared: int = 0,
) -> None:
    """Queue `"stage.name"` from kernels/stage.cu on the current stream, unless the grid is empty.

    Python numbers take the types of their parameters, and None is a null pointer. `shared` is
    the size of dynamic shared memory in bytes, up to `most_shared()` less the kernel's static.
    """
    start()
    function, checks = _load(kernel)
    device = cp.cuda.runtime.getDevice()
    grid = _grid(kernel, *grid) if isinstance(grid, tuple) else _grid(kernel, grid)
    block = _block(kernel, *block) if isinstance(block, tuple) else _block(kernel, block)
    if shared and not 0 < shared <= _grant_shared(function, device):
        raise ValueError(f"{kernel}: no block has {shared} bytes of dynamic shared memory")
    if len(arguments) != len(checks):
        raise TypeError(f"{kernel} takes {len(checks)} arguments, not {len(arguments)}")
    checked = [check(value, device) for check, value in zip(checks, arguments, strict=False)]
    if 0 not in grid:  # CuPy would run it as a grid of 1
        _queue(function, grid, block, tuple(checked), shared)


def _queue(function: Any, grid: _Sizes, block: _Sizes, arguments: Any, shared: int) -> None:
    """Apart from the checks, so that the benchmark can put events right around it."""
    function(grid, block, arguments, shared_mem=shared)


@cache
def _load(kernel: str) -> tuple[Any, list[_Check]]:
    """The compiled kernel, and a check for each of its parameters."""
    stage, name = kernel.split(".")
    code = _sources.source(stage)
    function, started = cp.RawKernel(code, name, options=_sources.OPTIONS), time.monotonic()
    function.compile()  # for this device; CuPy does another on its first launch there
    if time.monotonic() - started > _CACHED_SECONDS and can_write(_cache.FOLDER):
        _announce_compiling()
    return function, [
        (_array_check if parameter.is_array else _number_check)(kernel, parameter)
        for parameter in _sources.signatures(code)[name]
    ]


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).info("Compiling kernels for this GPU: later runs skip it")


@cache
def _grant_shared(function: Any, device: int) -> int:
    """Allow a kernel all the dynamic shared memory of the current device, and say how much."""
    granted = most_shared() - int(function.shared_size_bytes)
    if most_shared() > _UNASKED_SHARED:
        function.max_dynamic_shared_size_bytes = granted
    return granted


# These caches are typed, so that 4.0 is refused even after 4 was accepted.
@lru_cache(maxsize=4096, typed=True)
def _grid(kernel: str, *sizes: int) -> _Sizes:
    grid = tuple(map(operator.index, sizes))
    if any(not 0 <= size <= limit for size, limit in zip(grid, _MAX_GRID, strict=False)):
        raise ValueError(f"{kernel}: the grid {grid} is past the limits {_MAX_GRID}")
    return grid


@lru_cache(maxsize=4096, typed=True)
def _block(kernel: str, *sizes: int) -> _Sizes:
    block = tuple(map(operator.index, sizes))
    if not 0 < math.prod(block) <= _MAX_THREADS:
        raise ValueError(f"{kernel}: no block has {block} threads")
    return block


def _array_check(kernel: str, parameter: _sources.Parameter) -> _Check:
    """Arrays come and go, so their check is never cached."""
    dtype, device_array = parameter.dtype, cp.ndarray

    def check(value: Any, device: int) -> Any:
        if value is None:
            return _NULL
        if not isinstance(value, device_array):
            problem = f"a device array, not {type(value).__module__}.{type(value).__name__}"
        elif value.dtype != dtype:
            problem = f"{dtype}, not {value.dtype}"
        elif not value._c_contiguous:  # `flags` would build an object for each look
            problem = "C-contiguous"
        elif value.data.device_id != device and value.size:
            problem = f"on GPU {device}, not on GPU {value.data.device_id}"
        else:
            return value
        raise TypeError(f"{kernel}: `{parameter.name}` must be {problem}")

    return check


def _number_check(kernel: str, parameter: _sources.Parameter) -> _Check:
    typed, is_whole = parameter.dtype.type, parameter.dtype.kind in "iu"
    remembered = lru_cache(maxsize=64)(typed)  # sizes repeat, and NumPy's scalars are slow to make

    def check(value: Any, device: int) -> Any:
        if type(value) is int:
            return remembered(value)
        if isinstance(value, cp.ndarray):
            raise TypeError(
                f"{kernel}: `{parameter.name}` must be a host number, not a device array"
            )
        # As a Python int, a value that does not fit raises, where a NumPy integer would wrap.
        return typed(operator.index(value) if is_whole else value)

    return check
