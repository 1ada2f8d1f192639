"""The one launcher. CuPy checks no argument of a raw kernel, so this does."""

import logging
import math
import operator
import time
from functools import cache
from typing import Any

import numpy as np

from gpufacade.backend.cuda import _sources
from gpufacade.backend.cuda._runtime import cp, start

THREADS = 256
WARP = 32
STEPS = 8  # as in kernels/rows.cuh
STRETCH = STEPS * WARP

_MAX_GRID = (2**31 - 1, 65_535, 65_535)
_MAX_THREADS = 1024
_MAX_SHARED = 48 * 1024  # what every GPU grants without being asked
_CACHED_SECONDS = 0.2  # CuPy does not say whether its disk cache had a kernel, but the time does


def blocks(items: int, per_block: int = THREADS) -> int:
    """How many blocks cover that many items."""
    return -(-items // per_block)


def warp_blocks(items: int) -> int:
    """How many blocks of THREADS give each item a warp."""
    return blocks(items, THREADS // WARP)


def launch(
    kernel: str,
    grid: int | tuple[int, ...],
    block: int | tuple[int, ...],
    *arguments: Any,
    shared: int = 0,
) -> None:
    """Queue `"stage.name"` from kernels/stage.cu on the current stream, unless the grid is empty.

    Python numbers take the types of their parameters, and None is a null pointer. `shared` is
    the size of dynamic shared memory in bytes.
    """
    start()
    function, parameters = _load(kernel)
    grid, block = _dimensions(grid), _dimensions(block)
    if any(not 0 <= size <= limit for size, limit in zip(grid, _MAX_GRID, strict=False)):
        raise ValueError(f"{kernel}: the grid {grid} is past the limits {_MAX_GRID}")
    if not 0 < math.prod(block) <= _MAX_THREADS or shared > _MAX_SHARED:
        raise ValueError(f"{kernel}: no block has {block} threads and {shared} shared bytes")
    if len(arguments) != len(parameters):
        raise TypeError(f"{kernel} takes {len(parameters)} arguments, not {len(arguments)}")
    device = cp.cuda.runtime.getDevice()
    checked = tuple(
        _array(kernel, parameter, value, device)
        if parameter.is_array
        else _scalar(kernel, parameter, value)
        for parameter, value in zip(parameters, arguments, strict=True)
    )
    if 0 not in grid:  # CuPy would run it as a grid of 1
        function(grid, block, checked, shared_mem=shared)


@cache
def _load(kernel: str) -> tuple[Any, list[_sources.Parameter]]:
    stage, name = kernel.split(".")
    code = _sources.source(stage)
    function, started = cp.RawKernel(code, name, options=_sources.OPTIONS), time.monotonic()
    function.compile()  # for this device; CuPy does another on its first launch there
    if time.monotonic() - started > _CACHED_SECONDS:
        _announce_compiling()
    return function, _sources.signatures(code)[name]


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).info("Compiling kernels for this GPU: later runs skip it")


def _dimensions(sizes: int | tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(operator.index, sizes if isinstance(sizes, tuple) else (sizes,)))


def _array(kernel: str, parameter: _sources.Parameter, value: Any, device: int) -> Any:
    if value is None:
        return np.uint64(0)  # a null pointer's bytes
    if not isinstance(value, cp.ndarray):
        problem = f"a device array, not {type(value).__module__}.{type(value).__name__}"
    elif value.dtype != parameter.dtype:
        problem = f"{parameter.dtype}, not {value.dtype}"
    elif not value.flags.c_contiguous:
        problem = "C-contiguous"
    elif value.size and value.data.device_id != device:
        problem = f"on GPU {device}, not on GPU {value.data.device_id}"
    else:
        return value
    raise TypeError(f"{kernel}: `{parameter.name}` must be {problem}")


def _scalar(kernel: str, parameter: _sources.Parameter, value: Any) -> Any:
    if isinstance(value, cp.ndarray):
        raise TypeError(f"{kernel}: `{parameter.name}` must be a host number, not a device array")
    # As a Python int, a value that does not fit raises, where a NumPy integer would wrap.
    return parameter.dtype.type(operator.index(value) if parameter.dtype.kind in "iu" else value)
