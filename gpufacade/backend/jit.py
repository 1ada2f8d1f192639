"""The one way in which the CPU loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from gpufacade.backend.numpy.compiling import _note_first_compile

Loop = TypeVar("Loop", bound=Callable[..., Any])


class _Notice(event.Listener):  # type: ignore[misc]
    """Notices when one of the package's loops is not found in the cache."""

    def on_start(self, started: event.Event) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("gpufacade."):
            _note_first_compile()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def jit(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, and keep the result on disk.

    The cache only notices changes to the loop's own file: keep its helpers and constants there.
    """
    return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy")(loop))


def helper(function: Loop) -> Loop:
    """For what only other loops call. With no way in from Python it compiles in half the time."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Loop, numba.njit(error_model="numpy", **options)(function))
