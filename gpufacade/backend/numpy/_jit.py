"""The one way in which the CPU loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def jit(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, and keep the result on disk.

    The cache only notices changes to the loop's own file: keep its helpers and constants there.
    """
    return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy")(loop))
