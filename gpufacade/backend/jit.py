"""The one way in which the CPU loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from gpufacade.backend.numpy._cache import LoopCache

Loop = TypeVar("Loop", bound=Callable[..., Any])


def jit(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, and keep the result on disk.

    The cache only notices changes to the loop's own file: keep its helpers and constants there.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(loop)
    compiled._cache = LoopCache(loop)  # where `cache=True` would put Numba's own
    return cast(Loop, compiled)


def helper(function: Loop) -> Loop:
    """For what only other loops call. With no way in from Python it compiles in half the time."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Loop, numba.njit(error_model="numpy", **options)(function))
