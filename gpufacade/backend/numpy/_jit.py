"""The one way in which the CPU loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Loop = TypeVar("Loop", bound=Callable[..., Any])


class _Notice(event.Listener):  # type: ignore[misc]
    """Logs the first of the package's loops that is not found in the cache."""

    given = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.given and str(module).startswith("gpufacade."):
            self.given = True
            log = logging.getLogger(__name__)
            log.info("Compiling for this machine: it takes a while, and later runs skip it")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def jit(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, and keep the result on disk.

    The cache only notices changes to the loop's own file: keep its helpers and constants there.
    """
    return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy")(loop))
